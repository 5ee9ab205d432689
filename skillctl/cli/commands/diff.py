from typing import Annotated

import typer

from skillctl.cli.options import NamesOrAll
from skillctl.cli.render import render_diffs
from skillctl.cli.session import Session
from skillctl.operations import diff as operation


def diff(
    session: Session,
    names: NamesOrAll = None,
    upstream: Annotated[
        bool, typer.Option("--upstream", help="Show what an update would bring instead.")
    ] = False,
    to: Annotated[
        str | None,
        typer.Option(
            "--to", metavar="REF", help="Show what this branch, tag or commit would bring."
        ),
    ] = None,
    from_: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="GIT_REF", help="Show what changed since this commit of the project."
        ),
    ] = None,
    patch: Annotated[
        bool, typer.Option("--patch", help="Print your edits for `git apply` in the source.")
    ] = False,
) -> None:
    """Show your edits, or what an update would bring.

    Examples:
        skillctl diff pdf
        skillctl diff pdf --upstream
        skillctl diff pdf --to v2.0
        skillctl diff --from main
        skillctl diff pdf --patch
    """

    def render(result: operation.Diff) -> None:
        if not result.files:
            if from_:
                session.out.note(f"No skill has changed since {from_}.")
            elif upstream or to:
                session.out.note("An update would change nothing.")
            else:
                session.out.note("No local edits.")
        if not result.patch:
            render_diffs(session.out, result.files)
        elif session.out.is_terminal:
            session.out.text(result.patch)
        else:
            session.out.raw(result.patch.encode(errors="surrogateescape"))

    result = operation.diff(
        session.store, names or (), upstream=upstream, to=to, from_=from_, patch=patch
    )
    session.present(result, render)
