from typing import Any

from skillctl.base.report import some
from skillctl.cli.options import DRY_RUN, FAIL_ON, NAMES, OFFLINE, RECURSIVE
from skillctl.cli.parameters import flag, takes
from skillctl.cli.session import Session


@takes(
    flag("--prune/--no-prune", "Remove unedited skills that have left the lock.", default=True),
    RECURSIVE,
    FAIL_ON,
    OFFLINE,
    DRY_RUN,
)
def sync(session: Session, recursive: bool = False, **flags: Any) -> None:
    """Install exactly the skills that the lock file lists.

    Run it after a clone or a pull. It restores missing skills, replaces unedited ones whose version
    differs, removes those that have left the lock, and makes the agents' links. It changes no skill
    that is edited, hand-written or tracked by git, and never the lock.

    Examples:
        skillctl sync
        skillctl sync --offline
    """
    from skillctl.operations import sync as operation

    def render(result: operation.Synced) -> None:
        for verb, would, skills in (
            ("Restored", "restore", result.restored),
            ("Updated", "update", result.updated),
            ("Removed", "remove", [e for e in result.pruned if e.name not in result.archived]),
            ("Archived", "archive", [e for e in result.pruned if e.name in result.archived]),
        ):
            if skills:
                session.out.did(verb, would, some([each.name for each in skills], 20))
        if recursive and result.path is None:
            session.out.line("No store has a lock, so there is nothing to restore")
        elif not (result.restored or result.updated or result.pruned or result.failed):
            total = session.count_skills((each.name for each in result.unchanged), result.path)
            session.out.line(f"Already installed: {total}")

    result = operation.sync(session.store, recursive=recursive, **flags)
    session.show_stores(result, render)


@takes(NAMES, OFFLINE, DRY_RUN)
def revert(session: Session, names: list[str], offline: bool, dry_run: bool) -> None:
    """Drop local edits; undo brings them back.

    Examples:
        skillctl revert pdf
    """
    from skillctl.operations import revert as operation

    result = operation.revert(session.store, names, offline=offline, dry_run=dry_run)
    if session.shows(result):
        for each in result.reverted:
            session.out.did("Reverted", "revert", each.name)
        if not result.reverted:
            session.out.line("No edits to drop")
