from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from skillctl.base import report
from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.operations import undo as undoing
from skillctl.operations.undo import PastChange


def undo(
    session: Session,
    force: Annotated[
        bool, typer.Option("--force", "-f", help="Archive edits that are in the way, and go on.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Take back the last change; repeat to go further.

    It refuses if that would destroy edits made since.

    Examples:
        skillctl undo
        skillctl undo --dry-run
    """
    out = session.out
    change, archived = undoing.undo(session.store, force=force, dry_run=dry_run)
    out.data(undone=_as_json(change), archived=[{"id": each} for each in archived])
    for archive_id in archived:
        out.did("Archived", "archive", f"your edits as {archive_id}")
    out.did("Undid", "undo", f"{change.action} {_subject(change)}")


def history(
    session: Session,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", min=1, metavar="N", help="Show at most this many."),
    ] = None,
) -> None:
    """List the changes that undo can take back.

    Examples:
        skillctl history --limit 5
    """
    changes = undoing.list_history(session.store, limit)
    session.out.data(changes=[_as_json(change) for change in changes])
    session.out.table(
        [
            [
                (str(change.number), "dim"),
                (f"{datetime.fromtimestamp(change.time):%Y-%m-%d %H:%M}", "dim"),
                (change.action, "bold"),
                _subject(change),
            ]
            for change in changes
        ]
    )
    if not changes and not session.out.as_json:
        session.out.note("No changes yet.")


def _subject(change: PastChange) -> str:
    if change.action in ("rename", "unarchive"):
        return " to ".join(change.names)
    return report.some(change.names, 3)


def _as_json(change: PastChange) -> dict[str, Any]:
    return change._asdict() | {"time": datetime.fromtimestamp(change.time, UTC).isoformat()}
