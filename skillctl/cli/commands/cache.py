from typing import Annotated, Literal

import typer

from skillctl.base.userdirs import cache_dir
from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.cli.terminal import human_size
from skillctl.operations.cache import clean_cache


def cache(
    session: Session,
    action: Annotated[
        Literal["dir", "clean"],
        typer.Argument(metavar="dir|clean", help="Print where it is, or empty it."),
    ],
    dry_run: DryRun = False,
) -> None:
    """Find or empty the per-user cache.

    Examples:
        skillctl cache dir
        skillctl cache clean
    """
    session.out.data(path=cache_dir())
    if action == "dir":
        session.out.line(str(cache_dir()))
    else:
        freed = clean_cache(dry_run=dry_run)
        session.out.data(freed=freed)
        session.out.did("Freed", "free", human_size(freed))
