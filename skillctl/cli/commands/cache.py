from pathlib import Path
from typing import Any, Literal

from skillctl.base.report import count, short_path
from skillctl.cli.options import DRY_RUN
from skillctl.cli.parameters import argument, flag, takes
from skillctl.cli.session import Session
from skillctl.cli.terminal import human_size
from skillctl.operations import cache as operation


@takes(
    argument("action", "dir|clean", "Print where it is, or empty it.", Literal["dir", "clean"]),
    flag("--workspaces", "Instead, delete the folders of old conversations."),
    flag("--yes -y", "Delete them without asking."),
    DRY_RUN,
)
def cache(session: Session, workspaces: bool, yes: bool, **flags: Any) -> None:
    """Show where downloads are cached, or empty that cache.

    A conversation's folder holds the files that a model's scripts made. --workspaces deletes those
    that are not open and have not been used for a day. It asks first, or needs --yes.

    Examples:
        skillctl cache dir
        skillctl cache clean
        skillctl cache clean --workspaces
    """
    out = session.out

    def announce(sizes: dict[Path, int]) -> None:
        if not sizes:
            return
        top = short_path(next(iter(sizes)).parent)
        out.line(f"These folders in {top} hold what scripts made:")
        out.table([[folder.name, human_size(size)] for folder, size in sizes.items()], indent="  ")
        if not (yes or out.dry_run):
            session.confirm("Delete them for good?", "nothing was deleted")

    result = operation.cache(session.store, workspaces=workspaces, _announce=announce, **flags)
    if session.shows(result):
        if result.freed is None:
            out.line(result.path)
        elif workspaces:
            what = count(len(result.workspaces), "workspace")
            out.did("Deleted", "delete", f"{what}, which frees {human_size(result.freed)}")
        else:
            out.did("Freed", "free", human_size(result.freed))
