"""history: the changes that undo and redo can take back, their size, and freeing it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_tree
from skillctl.base.results import Result
from skillctl.engine.undo import DAMAGED, PastChange, described
from skillctl.store.consistency import reading
from skillctl.store.store import Store
from skillctl.store.transaction import journal, packs
from skillctl.store.transaction.history import HISTORY, UNDONE, change_ids, read_change
from skillctl.store.transaction.rescue import clear_away


class History(Result):
    # Both are newest first.
    changes: list[PastChange]
    undone: list[PastChange]
    # In bytes.
    size: int
    # With `prune`: the changes that went, and the bytes that this gave back.
    pruned: Sequence[PastChange] = ()
    freed: int | None = None


def history(
    store: Store,
    *,
    limit: int | None = None,
    prune: bool = False,
    keep: int = 0,
    dry_run: bool = False,
    _announce: Callable[[list[PastChange], int], object] = lambda *_: None,
) -> History:
    """List the changes, without those that concern only hidden skills.

    `prune` first deletes the changes for good, but for the newest `keep` and as many undone ones.
    """
    pruning = _prune(store, keep, dry_run, _announce) if prune else None

    def read() -> History:
        changes = _listed(store, _folders(store, HISTORY)[:limit])
        undone = _listed(store, _folders(store, UNDONE)[:limit])
        size = _size(store.path_of(each) for each in (HISTORY, UNDONE, packs.PACKS))
        return History(changes=changes, undone=undone, size=size)

    result = reading(store, read)
    if pruning is not None:
        result.pruned, result.freed = pruning
    return result


def _folders(store: Store, stack: str) -> list[str]:
    return [f"{stack}/{each}" for each in reversed(change_ids(store, stack))]


def _listed(store: Store, folders: list[str]) -> list[PastChange]:
    past = []
    for folder in folders:
        try:
            record = read_change(store, folder)
        except SkillError as error:
            if error.code != "invalid-history":
                raise
            record = DAMAGED
        visible = store.whitelist.keep(record.names)
        if visible or not record.names:
            past.append(described(folder.rpartition("/")[2], record._replace(names=visible)))
    return past


def _size(paths: Iterable[Path]) -> int:
    return sum(node.size for path in paths if path.exists() for node in read_tree(path).values())


def _prune(
    store: Store, keep: int, dry_run: bool, announce: Callable[[list[PastChange], int], object]
) -> tuple[list[PastChange], int]:
    """Delete old changes. It writes nothing, so that it works on a full disk."""
    if store.whitelist.hides_any:
        message = "the history holds the changes of all skills, so a whitelist cannot prune it"
        raise SkillError("not-whitelisted", message, "Run it without the whitelist.")

    def survey() -> tuple[list[str], list[PastChange], int]:
        folders = [each for stack in (HISTORY, UNDONE) for each in _folders(store, stack)[keep:]]
        paths = list(map(store.path_of, folders))
        return folders, _listed(store, folders), _size(paths + packs.unneeded_packs(store, paths))

    if dry_run or not store.state.is_dir():
        _, going, size = reading(store, survey)
        announce(going, size)
        return going, size
    with journal.writing(store):
        folders, going, size = survey()
        announce(going, size)
        for folder in reversed(folders):
            clear_away(store, folder)
        packs.drop_unneeded_packs(store)
        with suppress(OSError):
            journal.next_generation(store)
    return going, size
