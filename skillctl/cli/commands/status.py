from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.cli.options import Check, NamesOrAll
from skillctl.cli.output import Span
from skillctl.cli.render import origin_text, render_diffs
from skillctl.cli.session import Session

if TYPE_CHECKING:
    from skillctl.operations.status import Status

_STYLES = {"clean": "green", "modified": "yellow", "stale": "red", "missing": "red", "local": "dim"}


def status(
    session: Session,
    names: NamesOrAll = None,
    check: Check = False,
    allow_modified: Annotated[
        bool, typer.Option("--allow-modified", help="With --check, accept edited skills.")
    ] = False,
) -> None:
    """Show which skills differ from the lock file.

    Run it to see what you or a pull changed; CI runs `check`, which does more.

    A skill is clean, modified (you edited it), stale (unedited, but not the locked version),
    missing, or local (your own, with no source). --check fails on modified, stale and missing.

    Examples:
        skillctl status
        skillctl status --check --allow-modified
    """
    from skillctl.operations import status as operation

    session.warn_of_unused({"--allow-modified": allow_modified and not check}, "without --check")
    result = operation.status(
        session.store, names or (), check=check, allow_modified=allow_modified
    )
    session.present(result, partial(_render, session))
    if not (names or check):
        session.mention_global_skills()


def _render(session: Session, result: "Status") -> None:
    out = session.out
    skills = result.skills
    if out.is_terminal:
        # Those that differ come last, next to the prompt.
        skills = sorted(skills, key=lambda each: each.state not in ("clean", "local"))
    rows: list[list[Span]] = []
    for each in skills:
        state: str = each.state
        if each.behind:
            state += ", behind"
        if not each.enabled:
            state += ", disabled"
        shown = ("revoked", "red") if each.revoked else (state, _STYLES[each.state])
        origin = origin_text(each.entry) if each.entry else ""
        rows.append([(each.name, "bold"), shown, (origin, "dim")])
    out.table(rows, heading=("Skill", "State", "Source"))
    if not result.skills:
        out.note(f"No skills in {short_path(session.store.root)}.")
    for each in result.skills:
        if each.revoked:
            from skillctl.store.revoked import consequence

            out.wrapped(
                f"{each.name} is revoked ({consequence(session.store)}): {each.revoked}",
                style="red",
            )
    if any(each.behind for each in result.skills):
        out.hint(f"{command('update')} merges the lock's version into what is behind.")
    if any(each.state in ("stale", "missing") for each in result.skills):
        out.hint(f"{command('sync')} restores what is stale or missing.")


def diff(
    session: Session,
    names: NamesOrAll = None,
    upstream: Annotated[
        bool, typer.Option("--upstream", help="Instead, show what an update would bring.")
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
    from skillctl.operations import diff as operation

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
