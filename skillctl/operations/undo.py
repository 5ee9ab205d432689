"""undo and redo: take back the last change, or the last undo."""

from skillctl.base.results import Result
from skillctl.engine.undo import ArchiveId, PastChange, take_back
from skillctl.store.store import Store


class Undone(Result):
    undone: PastChange
    # The archives that hold edits which `force` moved out of the way.
    archived: list[ArchiveId]


def undo(store: Store, *, force: bool = False, dry_run: bool = False) -> Undone:
    """Take back the last change. With `force`, edits in the way are archived first."""
    change, archived = take_back(store, "undo", force, dry_run)
    return Undone(undone=change, archived=archived)


class Redone(Result):
    redone: PastChange
    # The archives that hold edits which `force` moved out of the way.
    archived: list[ArchiveId]


def redo(store: Store, *, force: bool = False, dry_run: bool = False) -> Redone:
    """Take back the last undo. With `force`, edits in the way are archived first."""
    change, archived = take_back(store, "redo", force, dry_run)
    return Redone(redone=change, archived=archived)
