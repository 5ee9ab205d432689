"""Caching what was worked out from a skill's files, for as long as their stamps stay the same.

This only saves reading. It is never the proof for deleting, overwriting, trusting or approving.
"""

import marshal
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from skillctl.base.cache import CacheFile
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.stamps import paths_below, stamp, stamps_below, take_stamps
from skillctl.base.userdirs import key_for
from skillctl.store.store import Store

T = TypeVar("T")
# Each topic has the other things that its fact rests on, and the fact.
_Facts = dict[str, tuple[object, Any]]
# A skill's paths joined by NULs, the hash of their stamps, and its facts as marshal wrote them.
# Unpacked, a large store's would take several times the room.
_Folder = tuple[str, int, bytes]


class StatCache:
    """One command's facts, which must be values that marshal can write."""

    def __init__(self, store: Store, command: str) -> None:
        self._store, self._root = store, os.path.join(store.root, "")
        self._file = CacheFile("memory", (command, store.root), _program_stamp())
        folders, whole = self._file.load() or ({}, {})
        self._folders: dict[str, _Folder] = folders
        self._whole: _Facts = whole
        # Each folder is stamped once.
        self._stamped: set[str] = set()
        self._has_news = False

    def of_skill(self, name: str, topic: str, rests_on: object, work_out: Callable[[], T]) -> T:
        """Recall a fact about one skill, or work it out. `rests_on` is all else that it needs."""
        if not (folder := self._folder(name)):
            return work_out()
        facts: _Facts = marshal.loads(folder[2])
        if self._learn(facts, topic, rests_on, work_out):
            self._folders[name] = (*folder[:2], marshal.dumps(facts))
        fact: T = facts[topic][1]
        return fact

    def knows(self, name: str, topic: str, rests_on: object) -> bool:
        folder = self._folder(name)
        return folder is not None and _holds(marshal.loads(folder[2]), topic, rests_on)

    def of_store(self, topic: str, rests_on: object, work_out: Callable[[], T]) -> T:
        """Recall a fact that rests on every skill's files."""
        names = self._store.skill_names()
        if None in list(map(self._folder, names)):
            return work_out()
        self._learn(self._whole, topic, key_for(*names, rests_on), work_out)
        fact: T = self._whole[topic][1]
        return fact

    def _learn(
        self, facts: _Facts, topic: str, rests_on: object, work_out: Callable[[], object]
    ) -> bool:
        """Work a fact out if it is not known, and say whether that was needed."""
        if _holds(facts, topic, rests_on):
            return False
        facts[topic], self._has_news = (rests_on, work_out()), True
        return True

    def _folder(self, name: str) -> _Folder | None:
        """Stamp a folder before any fact is worked out, so that a later edit always shows."""
        if name not in self._stamped:
            self._stamped.add(name)
            known = self._folders.get(name)
            now = known and stamps_below(self._root, known[0].split("\0"), follows_links=False)
            if not (known and now and hash(tuple(now)) == known[1]):
                self._whole.clear()
                self._has_news |= self._folders.pop(name, None) is not None
                if fresh := self._stamp_afresh(name):
                    self._folders[name] = fresh
        return self._folders.get(name)

    def _stamp_afresh(self, name: str) -> _Folder | None:
        """Stamp a whole folder, or give None if it has just changed or holds a link."""
        stamps = take_stamps(paths_below(self._root + name))
        if stamps is None or any(map(is_link, stamps)):
            return None
        paths = (path.removeprefix(self._root) for path in stamps)
        return "\0".join(paths), hash(tuple(stamps.values())), marshal.dumps({})

    def save(self) -> None:
        if self._has_news:
            present = self._folders.keys() & self._store.every_folder()
            self._file.save(({name: self._folders[name] for name in present}, self._whole))


def _holds(facts: _Facts, topic: str, rests_on: object) -> bool:
    return topic in facts and facts[topic][0] == rests_on


@contextmanager
def open_stat_cache(store: Store, command: str) -> Iterator[StatCache]:
    stat_cache = StatCache(store, command)
    yield stat_cache
    stat_cache.save()


@cache
def _program_stamp() -> int:
    """Tell this copy of skillctl from one with other code or other rules."""
    marks = []
    for folder, inner, files in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(each for each in inner if each not in ("__pycache__", "cli", "runtime"))
        marks += [stamp(os.stat(f"{folder}/{name}")) for name in sorted(files)]
    return hash(tuple(marks))
