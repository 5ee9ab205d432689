from typing import Annotated

import typer

from skillctl.cli.describe import render_diffs
from skillctl.cli.options import NamesOrAll, To
from skillctl.cli.session import Session
from skillctl.operations import diff as diffing


def diff(
    session: Session,
    names: NamesOrAll = None,
    upstream: Annotated[
        bool, typer.Option("--upstream", help="Show what an update would bring instead.")
    ] = False,
    to: To = None,
) -> None:
    """Show your edits, or what an update would bring.

    Examples:
        skillctl diff pdf
        skillctl diff pdf --upstream
        skillctl diff pdf --to v2.0
    """
    out = session.out
    files = diffing.diff(session.store, names or (), upstream=upstream, to=to)
    out.data(files=[each._asdict() for each in files])
    if out.as_json:
        return
    if not files:
        out.note("Nothing new upstream." if upstream or to else "No local edits.")
    render_diffs(out, files)
