from datetime import datetime
from typing import Annotated

import typer

from skillctl.base import report
from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.engine.past import PastChange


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
    from skillctl.operations import undo as operation

    def render(result: operation.Undone) -> None:
        for archive in result.archived:
            session.out.did("Archived", "archive", f"your edits as {archive.id}")
        session.out.did("Undid", "undo", f"{result.undone.action} {_subject(result.undone)}")

    session.present(operation.undo(session.store, force=force, dry_run=dry_run), render)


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
    from skillctl.operations import history as operation

    def render(result: operation.History) -> None:
        session.out.table(
            [
                [
                    (str(change.number), "dim"),
                    (f"{datetime.fromisoformat(change.time).astimezone():%Y-%m-%d %H:%M}", "dim"),
                    (change.action, "bold"),
                    _subject(change),
                ]
                for change in result.changes
            ]
        )
        if not result.changes:
            session.out.note("No changes yet.")

    session.present(operation.history(session.store, limit=limit), render)


def _subject(change: PastChange) -> str:
    if change.action in ("rename", "unarchive"):
        return " to ".join(change.names)
    return report.some(change.names, 3)
