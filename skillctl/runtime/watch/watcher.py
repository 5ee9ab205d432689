"""Hot reload: a thread that waits for events, looks again, and reports the differences."""

import os
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.hashes import exact_hash
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.ignored import is_editors_file, never_watched
from skillctl.base.stamps import Stamp, is_settled, stamp
from skillctl.runtime.events import Callback
from skillctl.runtime.library.library import Library
from skillctl.runtime.watch.notifier import Notifier
from skillctl.store.consistency import reading
from skillctl.store.layers import View

# A skill that is unreadable for less than this was only being saved.
_GRACE_SECONDS = 0.5
_RETRY_SECONDS = 0.25
# A larger file counts as changed when its stamp does.
_LARGEST_HASHED = 32_000_000


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "changed", "removed"]
    name: str


class _File(NamedTuple):
    # None while the file system's clock could still hide a second edit.
    stamp: Stamp | None
    content: object


class _Skill(NamedTuple):
    folder: str
    files: dict[str, _File]

    def contents(self) -> tuple[str, dict[str, object]]:
        return self.folder, {path: file.content for path, file in self.files.items()}


class _Snapshot(NamedTuple):
    skills: dict[str, _Skill]
    # The names of the folders that are there but cannot be read.
    broken: set[str]
    view: View


def _snapshot(
    library: Library, before: dict[str, _Skill], is_suspect: Callable[[str], bool]
) -> _Snapshot:
    """Scan the skills. Only new ones, and those that `is_suspect` picks, are read whole."""

    def read() -> _Snapshot | None:
        view = library.layers.view()
        skills = {}
        for skill in view.skills:
            name, folder, _ = skill
            known = before.get(name)
            if known is None or known.folder != folder or is_suspect(folder):
                known = _Skill(folder, _files(folder, known.files if known else {}))
                # A header that went or was emptied meanwhile must not pass for an edit.
                if not library.layers.is_current(skill):
                    return None
            skills[name] = known
        return _Snapshot(skills, {os.path.basename(each.path) for each in view.problems}, view)

    while True:
        if snapshot := reading(library.layers.store, read):
            return snapshot


def _files(folder: str, known: dict[str, _File]) -> dict[str, _File]:
    files = {}
    now = time.time_ns()
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if not (never_watched(n) or is_link(f"{parent}/{n}"))]
        for name in names:
            if never_watched(name) or is_editors_file(name):
                continue
            path = os.path.join(parent, name)
            # If it has just gone, that will be an event of its own.
            with suppress(OSError):
                files[path] = _file(path, known.get(path), now)
    return files


def _file(path: str, known: _File | None, now: int) -> _File:
    status = os.lstat(path)
    mark = stamp(status)
    if known is not None and known.stamp == mark:
        return known
    content: object = mark
    if is_link(path):
        content = read_link(path)
    elif os.path.isfile(path) and status.st_size <= _LARGEST_HASHED:
        node = DiskFile(path, status)
        content = (exact_hash(node), node.executable)
    return _File(mark if is_settled(mark, now) else None, content)


def _differences(before: _Snapshot, after: _Snapshot) -> list[Change]:
    changes = []
    for name in sorted({*before.skills, *after.skills}):
        old, new = before.skills.get(name), after.skills.get(name)
        if old is None or new is None:
            changes.append(Change("removed" if new is None else "added", name))
        elif old is not new and old.contents() != new.contents():
            changes.append(Change("changed", name))
    return changes


class Watcher:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._stop = threading.Event()
        self._notifier = Notifier(self._stop)
        self._seen = _snapshot(library, {}, lambda _: True)
        self._broken_since: dict[str, float] = {}

    @contextmanager
    def running(self, callback: Callable[[Change], object]) -> Iterator[None]:
        self._library.view()
        thread = threading.Thread(
            target=report.heard_here(self._run),
            args=(Callback("the watch callback", callback),),
            name="skillctl-watch",
            daemon=True,
        )
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            if thread is not threading.current_thread():
                thread.join()

    async def stream(self) -> AsyncIterator[Change]:
        import asyncio

        loop = asyncio.get_running_loop()
        changes: asyncio.Queue[Change] = asyncio.Queue()
        with self.running(lambda change: loop.call_soon_threadsafe(changes.put_nowait, change)):
            while True:
                yield await changes.get()

    def _run(self, callback: Callable[[Change], object]) -> None:
        last_error = ""
        while not self._stop.is_set():
            try:
                self._follow(callback)
            except (SkillError, OSError) as error:
                if str(error) != last_error:
                    report.warn("unreadable", f"cannot read the skills just now: {error}")
                last_error = str(error)
                self._stop.wait(_RETRY_SECONDS)

    def _follow(self, callback: Callable[[Change], object]) -> None:
        """Watch the stores and the linked skills, and return once that must begin afresh."""
        real_path = cache(os.path.realpath)
        places = self._places()
        folders = [real_path(path) for path in places if os.path.isdir(path)]
        roots = {real_path(store.root) for store in self._library.layers.stores}
        with closing(self._notifier.follow(folders)) as events:
            for paths in events:
                if paths is None or paths or self._broken_since:
                    for change in self._compare(paths, real_path):
                        callback(change)
                for loader in self._library.loaders:
                    loader.follow_trust()
                now = self._places() if paths is None else {path: _inode(path) for path in places}
                # A folder that is moved in, or deleted and made again, is not under its old watch.
                if now != places or any(p in folders or _is_entry(p, roots) for p in paths or ()):
                    return

    def _places(self) -> dict[str, int | None]:
        """Give the inode of each store and linked skill."""
        paths = []
        for store in self._library.layers.stores:
            folders = (os.path.join(store.root, name) for name in store.skill_names())
            paths += [str(store.root), *filter(is_link, folders)]
        return {path: _inode(path) for path in paths}

    def _compare(self, paths: set[str] | None, real_path: Callable[[str], str]) -> list[Change]:
        """Look again at the skills that hold any of `paths`, or with None at all."""
        touched = {each for path in paths or () for each in _with_parents(path)}

        def is_suspect(folder: str) -> bool:
            return real_path(folder) in touched or paths is None

        now = self._with_grace(_snapshot(self._library, self._seen.skills, is_suspect))
        changes = _differences(self._seen, now)
        if changes:
            for loader in self._library.loaders:
                loader.refresh()
        self._seen = now
        if not self._broken_since:
            # Logs what is broken, and tells the handlers of `tool_manual_updated`.
            self._library.notice(now.view)
        return changes

    def _with_grace(self, now: _Snapshot) -> _Snapshot:
        """Hold back, for a while, a skill that has just broken: it may only be half saved."""
        clock = time.monotonic()
        known = self._seen.skills
        lost = {
            name
            for name in now.broken & known.keys()
            if name not in now.skills or now.skills[name].folder != known[name].folder
        }
        since = dict.fromkeys(lost | (now.broken - self._seen.broken), clock) | self._broken_since
        self._broken_since = {
            name: start
            for name, start in since.items()
            if name in now.broken and clock - start < _GRACE_SECONDS
        }
        held = {name: known[name] for name in lost.intersection(self._broken_since)}
        return now._replace(skills=now.skills | held)


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _is_entry(path: str, roots: set[str]) -> bool:
    parent, name = os.path.split(path)
    return parent in roots and not name.startswith(".")


def _with_parents(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield path
        path = parent
