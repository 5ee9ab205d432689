from datetime import datetime
from functools import partial
from typing import Any

from skillctl.base.hints import command
from skillctl.base.report import count, some
from skillctl.cli.options import DRY_RUN, LIMIT
from skillctl.cli.output import Output, Span
from skillctl.cli.parameters import flag, option, takes
from skillctl.cli.session import Session
from skillctl.cli.terminal import human_size
from skillctl.engine.undo import ArchiveId, PastChange

_HEADING = ("#", "When", "Command", "Skills")
_FORCE = flag("--force -f", "If later edits are in the way, archive them first.")


@takes(_FORCE, DRY_RUN)
def undo(session: Session, force: bool, dry_run: bool) -> None:
    """Take back the last change; repeat to go further back.

    It refuses if that would destroy edits made since. `skillctl redo` takes an undo back.

    Examples:
        skillctl undo
        skillctl undo --dry-run
    """
    from skillctl.operations import undo as operation

    result = operation.undo(session.store, force=force, dry_run=dry_run)
    if session.shows(result):
        _render(session.out, "undo", result.undone, result.archived)


@takes(_FORCE, DRY_RUN)
def redo(session: Session, force: bool, dry_run: bool) -> None:
    """Take back the last undo; repeat to go further.

    It also works after other changes, and refuses if it would destroy edits made since.

    Examples:
        skillctl redo
    """
    from skillctl.operations import undo as operation

    result = operation.redo(session.store, force=force, dry_run=dry_run)
    if session.shows(result):
        _render(session.out, "redo", result.redone, result.archived)


def _render(out: Output, verb: str, change: PastChange, archived: list[ArchiveId]) -> None:
    for archive in archived:
        out.did("Archived", "archive", f"your edits as {archive.id}")
    what = f"{change.action} {_subject(change)}"
    if change.is_skipped:
        out.did("Skipped", "skip", what)
    else:
        out.did("Undid" if verb == "undo" else "Redid", verb, what)


@takes(
    LIMIT,
    flag("--prune", "Delete the history for good, to free its space."),
    option("--keep N", "With --prune, keep the newest N changes.", int, 0, min=0),
    flag("--yes -y", "Prune without asking."),
    DRY_RUN,
)
def history(session: Session, prune: bool, yes: bool, **flags: Any) -> None:
    """List the changes that undo and redo can take back.

    `skillctl undo` takes back the top one. --prune says what will go, and asks first or
    needs --yes. Skills and archives stay.

    Examples:
        skillctl history --limit 5
        skillctl history --prune --keep 10
    """
    from skillctl.operations import history as operation

    out = session.out
    if not prune:
        session.warn_of_unused("--keep", "without --prune")
    announce = partial(_announce, session, asks=not (yes or out.dry_run))
    result = operation.history(session.store, prune=prune, _announce=announce, **flags)
    if session.shows(result):
        if result.freed is not None:
            what = f"{count(len(result.pruned), 'change')}, which frees {human_size(result.freed)}"
            out.did("Pruned", "prune", what)
        elif result.changes or result.undone:
            out.table([_row(each) for each in result.changes], heading=_HEADING)
            if result.undone:
                out.note(f"{command('redo')} brings these back, the top one first:")
                out.table([_row(each, is_undone=True) for each in result.undone])
            out.note((f"The history takes {human_size(result.size)}.", "dim"))
        else:
            out.note("No changes yet.")


def _announce(session: Session, going: list[PastChange], size: int, asks: bool) -> None:
    if not going:
        return
    session.out.line("After pruning, these changes cannot be undone, nor their old files restored:")
    session.out.table([_row(each) for each in going], indent="  ")
    if asks:
        session.confirm(f"Delete them, and free {human_size(size)}?", "nothing was pruned")


def _row(change: PastChange, is_undone: bool = False) -> list[Span]:
    time = (f"{datetime.fromisoformat(change.time).astimezone():%Y-%m-%d %H:%M}", "dim")
    if is_undone:
        return ["", time, (change.action, "dim"), f"{_subject(change)} (undone)"]
    return [(str(change.number), "dim"), time, (change.action, "bold"), _subject(change)]


def _subject(change: PastChange) -> str:
    if change.action in ("rename", "unarchive"):
        return " to ".join(change.names)
    return some(change.names, 3)
