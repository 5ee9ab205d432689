"""redo: take back the last undo."""

from skillctl.base.results import Result
from skillctl.engine.undo import ArchiveId, PastChange, take_back
from skillctl.store.layout import Store


class Redone(Result):
    redone: PastChange
    # The archives that hold edits which `force` moved out of the way.
    archived: list[ArchiveId]


def redo(store: Store, *, force: bool = False, dry_run: bool = False) -> Redone:
    """Take back the last undo. With `force`, edits in the way are archived first."""
    change, archived = take_back(store, "redo", force, dry_run)
    return Redone(redone=change, archived=archived)
