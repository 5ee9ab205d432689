from typing import Annotated, Literal

import typer

from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.cli.terminal import human_size
from skillctl.operations import cache as operation


def cache(
    session: Session,
    action: Annotated[
        Literal["dir", "clean"],
        typer.Argument(metavar="dir|clean", help="Print where it is, or empty it."),
    ],
    dry_run: DryRun = False,
) -> None:
    """Show where downloads are cached, or empty that cache.

    Examples:
        skillctl cache dir
        skillctl cache clean
    """

    def render(result: operation.Cache) -> None:
        if result.freed is None:
            session.out.line(result.path)
        else:
            session.out.did("Freed", "free", human_size(result.freed))

    session.present(operation.cache(session.store, action, dry_run=dry_run), render)
