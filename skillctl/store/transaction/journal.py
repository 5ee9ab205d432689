"""The journal of a change under way, and recovery from it.

A change is a list of renames. Each has the work folder at one end or a vacant name at the
other, so whether it happened can be seen on the disk, and recovery needs no other state.
"""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from skillctl.base import filelock, report
from skillctl.base.errors import SkillError, changed_meanwhile
from skillctl.base.filetree.delete import (
    DRAFT,
    clear_leftovers,
    discard,
    move,
    own_place,
    remove_if_empty,
    replacing,
    unchanged,
)
from skillctl.base.filetree.disk import read_regular, read_tree
from skillctl.base.filetree.hashes import contents, exact_hash, fingerprint
from skillctl.base.filetree.nodes import Tree, parents
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import flush, write_tree
from skillctl.base.names import fold
from skillctl.store import versions
from skillctl.store.layout import ARCHIVED, CONFIG, GENERATION, LOCK, STATE, WORK, is_bookkeeping
from skillctl.store.store import Store
from skillctl.store.transaction.rescue import clear_away, rescue

# Renamed into the history to commit, which also takes the journal out of force.
CHANGE = f"{WORK}/change"
JOURNAL_NAME = "journal.json"
_JOURNAL = f"{CHANGE}/{JOURNAL_NAME}"
_REVERSED = f"{WORK}/reversed.json"
# Names the rename across devices that is under way, so that recovery can take it back.
_CROSSING = f"{WORK}/crossing.json"
_MUTEX = f"{STATE}/mutex"


class Rename(NamedTuple):
    source: str
    destination: str
    # Of what is new in staged content, to notice edits made between a crash and its recovery.
    fingerprint: str | None = None


@contextmanager
def writing(store: Store) -> Iterator[None]:
    """Be the store's only writer, with no unfinished change in it."""
    mutex = store.path_of(_MUTEX)
    mutex.parent.mkdir(parents=True, exist_ok=True)
    with filelock.locked(mutex):
        recover(store)
        if not os.path.lexists(store.state / ".gitignore"):
            with replacing(store.state / ".gitignore", own_place, durable=False) as file:
                file.write(b"*\n")
        yield


def begin(store: Store, renames: list[Rename]) -> None:
    with replacing(store.path_of(_JOURNAL), own_place) as file:
        file.write(versions.dump(versions.JOURNAL, renames=renames))
    flush(store.path_of(CHANGE))
    # After the journal and before any swap: a reader sees one or the other change.
    next_generation(store)


def next_generation(store: Store) -> None:
    with replacing(store.path_of(GENERATION), own_place, durable=False) as file:
        file.write(os.urandom(8).hex().encode())


def swap(store: Store, rename: Rename) -> None:
    destination = store.path_of(rename.destination)
    if _exists(destination, rename):
        raise changed_meanwhile(destination)
    if not os.path.isdir(destination.parent):
        destination.parent.mkdir(parents=True)
    _rename(store, rename.source, rename.destination)


def _rename(store: Store, source: str, destination: str) -> None:
    try:
        move(store.path_of(source), store.path_of(destination))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_across_devices(store, source, destination)


def _move_across_devices(store: Store, source_key: str, destination_key: str) -> None:
    """Copy, then delete. A rename out of a container image's layer needs that too."""
    source, note = store.path_of(source_key), store.path_of(_CROSSING)
    with replacing(note, own_place) as file:
        file.write(json.dumps([source_key, destination_key]).encode())
    copy = _copy(read_tree(source), store.path_of(destination_key))
    if not discard(source, unchanged(fingerprint(copy))):
        message = f"{source} changed while skillctl was moving it, or has a folder mounted in it"
        raise SkillError("changed-meanwhile", message, "Retry.")
    discard(note, own_place)


def _copy(tree: Tree, destination: Path, beside: Path | None = None) -> Tree:
    """Write a tree whole, and durably, since it is about to be the only copy."""
    draft = (beside or destination).with_name(DRAFT)
    written = write_tree(tree, draft, exact=True)
    for path, node in written.items():
        if node.kind == "file" and node.mode & 0o200:
            flush(draft / path)
    move(draft, destination)
    return written


def _take_back_crossing(store: Store) -> None:
    """If a crossing was cut short, make its source whole again."""
    note = store.path_of(_CROSSING)
    if not note.exists():
        return
    try:
        source, destination = map(store.path_of, json.loads(read_regular(note)))
    except versions.DAMAGE:
        return
    for end in (source, destination):
        clear_leftovers(end.parent)
    if os.path.lexists(source) and os.path.lexists(destination):
        copy = read_tree(destination)
        _refill(source, copy)
        held = {path: node for path, node in contents(read_tree(source)).items() if path in copy}
        discard(destination, unchanged(fingerprint(held)))
    discard(note, own_place)


def _refill(source: Path, copy: Tree) -> None:
    """Put back what a folder lacks. The header comes last, so half of it is no skill."""
    for path in sorted(copy, key=lambda path: (path.lower() == "skill.md", path)):
        node, place = copy[path], source / path
        is_behind_link = any(is_link(source / each) for each in ("", *parents(path)))
        if node.kind != "special" and not is_behind_link and not os.path.lexists(place):
            _copy({"": node}, place, beside=source)


def news_in(staged: Tree, replaced: Tree) -> str:
    """Take the fingerprint of the staged files that the version they replace does not hold."""
    old = contents(replaced)
    return fingerprint(
        {
            path: node
            for path, node in contents(staged).items()
            if path not in old or exact_hash(old[path]) != exact_hash(node)
        }
    )


def _exists(path: Path, rename: Rename) -> bool:
    if fold(rename.source) == fold(rename.destination):
        # On macOS and Windows either spelling would answer for the other.
        return path.name in os.listdir(path.parent)
    return os.path.lexists(path)


def recover(store: Store) -> None:
    """Undo whatever was not committed. Safe to be killed in, and to run again."""
    work = store.path_of(WORK)
    if not os.path.lexists(work):
        return
    if not is_link(work):
        _take_back_crossing(store)
        journal, reversed_journal = store.path_of(_JOURNAL), store.path_of(_REVERSED)
        if journal.exists():
            for rename in reversed(_read(journal)):
                _reverse(store, rename)
            discard(reversed_journal, own_place, replacement=journal)
        if reversed_journal.exists():
            for rename in _read(reversed_journal):
                _rescue(store, rename)
            discard(reversed_journal, own_place)
    remove_if_empty(store.root / ARCHIVED)
    clear_away(store, WORK)


def _read(path: Path) -> list[Rename]:
    with suppress(*versions.DAMAGE):
        renames = [Rename(*each) for each in json.loads(read_regular(path))["renames"]]
        if all(isinstance(e.source, str) and isinstance(e.destination, str) for e in renames):
            return renames
    raise SkillError(
        "invalid-journal",
        f"{path} is damaged, so an unfinished change cannot be rolled back",
        f"Take any skill that you miss from {WORK}/old, then delete {WORK}.",
    )


def _reverse(store: Store, rename: Rename) -> None:
    try:
        source, destination = store.path_of(rename.source), store.path_of(rename.destination)
    except SkillError:
        # A path below a link was never renamed.
        return
    if _exists(destination, rename) and not _exists(source, rename):
        is_shared = rename.destination in (LOCK, CONFIG)
        if is_shared and fingerprint(read_tree(destination)) != rename.fingerprint:
            # A pull has brought another since, and that one stays.
            return
        source.parent.mkdir(parents=True, exist_ok=True)
        _rename(store, rename.destination, rename.source)


def _rescue(store: Store, rename: Rename) -> None:
    """Archive what the user touched after a crash, rather than delete it with the work folder."""
    is_staged = rename.source.startswith(f"{WORK}/")
    if is_staged:
        private, public = rename.source, rename.destination
    else:
        private, public = rename.destination, rename.source
    if not private.startswith(f"{WORK}/") or is_bookkeeping(public):
        return
    path = store.path_of(private)
    if not os.path.lexists(path) or (is_staged and _is_as_staged(store, path, rename)):
        return
    kept = rescue(store, private, public)
    version = "the earlier one" if public in (LOCK, CONFIG) else "one version"
    message = f"{public} changed during an unfinished command; {version} is kept as {kept}"
    report.warn("unfinished-change", message)


def _is_as_staged(store: Store, path: Path, rename: Rename) -> bool:
    staged = read_tree(path)
    if fingerprint(staged) == rename.fingerprint:
        return True
    try:
        return news_in(staged, read_tree(store.path_of(rename.destination))) == rename.fingerprint
    except (OSError, SkillError):
        return False


def paths_on_the_move(store: Store) -> set[str]:
    """List the paths that the change under way moves, if there is one. It does not wait."""
    try:
        return {rename.source for rename in _read(store.root / _JOURNAL)}
    except (OSError, SkillError):
        return set()


def is_being_written(store: Store) -> bool:
    with filelock.locked(store.path_of(_MUTEX), wait=False) as held:
        return not held


def settle(store: Store) -> None:
    """Wait for a live writer's swap, or recover from a dead one, so that a reader can go on."""
    # Without a journal a live writer is only staging, and need not be waited for.
    unfinished = os.path.exists(store.root / _JOURNAL)
    mutex = store.path_of(_MUTEX)
    try:
        with filelock.locked(mutex, wait=unfinished, create=not mutex.exists()) as held:
            if held:
                recover(store)
    except OSError as error:
        if unfinished:
            message = f"{store.root} holds an unfinished change that cannot be undone: {error}"
            report.warn("unfinished-change", message)
