"""Remembering what was worked out from a skill's files, for as long as their stamps stay the same.

As with git's index, a file that changed within the clock's last tick is not believed. This only
saves reading: it is never the proof for deleting, overwriting, trusting or approving anything.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from stat import S_ISDIR
from typing import Any, NamedTuple, TypeVar

from skillctl.base.cachefile import CacheFile
from skillctl.base.filetree.linking import is_link
from skillctl.store.layout import Store
from skillctl.store.scan import Stamp, is_settled, stamp, stamps_below

T = TypeVar("T")
# Each topic has the other things that its fact rests on, and the fact.
_Facts = dict[str, tuple[object, Any]]


class _Folder(NamedTuple):
    # From the store's root. A folder's stamp changes when an entry is added to it or removed.
    paths: list[str]
    stamps: list[Stamp]
    facts: _Facts


class Memory:
    """Facts must be values that marshal can write. Each folder is looked at once."""

    def __init__(self, store: Store, command: str) -> None:
        self._store, self._root = store, os.path.join(store.root, "")
        self._file = CacheFile("memory", (command, store.root), _program_stamp())
        folders, whole = self._file.load() or ({}, {})
        self._recalled: dict[str, Any] = folders
        self._whole: _Facts = whole
        self._folders: dict[str, _Folder | None] = {}
        self._has_news = False

    def of_skill(self, name: str, topic: str, rests_on: object, work_out: Callable[[], T]) -> T:
        folder = self._folder(name)
        return self._fact(folder.facts, topic, rests_on, work_out) if folder else work_out()

    def knows(self, name: str, topic: str, rests_on: object) -> bool:
        folder = self._folder(name)
        return bool(folder and topic in folder.facts and folder.facts[topic][0] == rests_on)

    def of_store(self, topic: str, rests_on: object, work_out: Callable[[], T]) -> T:
        """Recall a fact that rests on every skill's files."""
        names = self._store.skill_names()
        if None in list(map(self._folder, names)):
            return work_out()
        return self._fact(self._whole, topic, (names, rests_on), work_out)

    def _fact(self, facts: _Facts, topic: str, rests_on: object, work_out: Callable[[], T]) -> T:
        if topic not in facts or facts[topic][0] != rests_on:
            facts[topic], self._has_news = (rests_on, work_out()), True
        fact: T = facts[topic][1]
        return fact

    def _folder(self, name: str) -> _Folder | None:
        """Stamp a folder before any fact is worked out, so that a later edit always shows."""
        if name not in self._folders:
            known = self._recalled.get(name)
            if known and stamps_below(self._root, known[0], follows_links=False) == known[1]:
                self._folders[name] = _Folder(*known)
            else:
                self._folders[name] = self._stamp_afresh(name)
                self._whole.clear()
                self._has_news |= bool(known)
        return self._folders[name]

    def _stamp_afresh(self, name: str) -> _Folder | None:
        """Stamp a whole folder, or give None if it has just changed or holds a link."""
        now, folder = time.time_ns(), _Folder([name], [], {})
        with suppress(OSError):
            for path in folder.paths:
                status = os.lstat(self._root + path)
                if is_link(status) or not is_settled(stamp(status), now):
                    return None
                folder.stamps.append(stamp(status))
                if S_ISDIR(status.st_mode):
                    folder.paths.extend(f"{path}/{each}" for each in os.listdir(self._root + path))
            return folder
        return None

    def save(self) -> None:
        if self._has_news:
            present = set(self._store.every_folder()) - self._folders.keys()
            unseen = {name: known for name, known in self._recalled.items() if name in present}
            seen = {name: tuple(each) for name, each in self._folders.items() if each}
            self._file.save((unseen | seen, self._whole))


@contextmanager
def remembering(store: Store, command: str) -> Iterator[Memory]:
    memory = Memory(store, command)
    yield memory
    memory.save()


@cache
def _program_stamp() -> int:
    """Tell this copy of skillctl from one with other code or other rules."""
    marks = []
    for folder, inner, files in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(each for each in inner if each not in ("__pycache__", "cli", "runtime"))
        marks += [stamp(os.stat(f"{folder}/{name}")) for name in sorted(files)]
    return hash(tuple(marks))
