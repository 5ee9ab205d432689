"""Sparing a watched store its rescans, by asking Linux whether any file was touched.

The watcher's own events come some milliseconds late, and every call must see the disk as it is.
The kernel queues an inotify event before the write returns, so an empty queue is proof.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from skillctl.base.filetree.symlinks import is_link
from skillctl.base.stamps import Stamp, stamps_below
from skillctl.store.scan import Scanner

# A write, new attributes, an entry made, moved or deleted, and the thing itself moved or deleted.
_EVENTS = 0xFC6
# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. Another machine's writes send no event.
_LOCAL_DISKS = (0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x1021994, 0x794C7630)


class Sentry:
    """Stands in for `stamps_below`, and repeats its last answer while nothing was touched."""

    _libc: ctypes.CDLL

    def __init__(self) -> None:
        self._guard, self._process = threading.Lock(), os.getpid()
        self._queue = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._last: tuple[list[str], list[Stamp]] | None = None
        self._known: dict[str, Stamp] = {}
        # These are stamped at every call: the root, and what lies behind a link or on another disk.
        self._unguarded: dict[str, Stamp] = {}

    def __call__(self, root: str, paths: list[str]) -> list[Stamp] | None:
        # A forked child shares the queue, and must not take its parent's events.
        if os.getpid() != self._process:
            return stamps_below(root, paths)
        with self._guard:
            if self._queue < 0:
                return stamps_below(root, paths)
            last, loose = self._last, self._unguarded
            is_calm = not self._take_events() and last is not None and last[0] is paths
            if last and is_calm and stamps_below(root, list(loose)) == list(loose.values()):
                return last[1]
            self._last, stamps = None, stamps_below(root, paths)
            with suppress(OSError):
                if stamps and self._watch(root, dict(zip(paths, stamps, strict=True))):
                    self._last = (paths, stamps)
            return stamps

    def _take_events(self) -> bool:
        found = False
        with suppress(BlockingIOError):
            while os.read(self._queue, 1 << 16):
                found = True
        return found

    def _watch(self, root: str, now: dict[str, Stamp]) -> bool:
        """Watch the paths that are new or changed. False if one changed before its watch began."""
        known, self._known = self._known, {}
        if known.get(".") != now["."]:
            known = {}
        new = [path for path, mark in now.items() if known.get(path) != mark]
        loose = {".", *(path for path in self._unguarded if known.get(path) == now.get(path, ()))}
        disk = os.stat(root).st_dev if self._is_local(root) else None
        for path in new:
            status = os.lstat(root + path)
            is_inside_link = "/" in path and path.partition("/")[0] in loose
            if is_inside_link or is_link(status) or status.st_dev != disk:
                loose.add(path)
            elif self._libc.inotify_add_watch(self._queue, os.fsencode(root + path), _EVENTS) < 0:
                # The system has few watches left, and the watcher needs them more.
                self._stop()
                return False
        if stamps_below(root, new) != [now[path] for path in new]:
            return False
        self._known, self._unguarded = now, {path: now[path] for path in loose}
        return True

    def _is_local(self, root: str) -> bool:
        # The kind of file system is the first field of `struct statfs`.
        answer = (ctypes.c_ulong * 64)()
        return self._libc.statfs(os.fsencode(root), answer) == 0 and answer[0] in _LOCAL_DISKS

    def _stop(self) -> None:
        if self._queue >= 0:
            os.close(self._queue)
            self._queue = -1

    def close(self) -> None:
        with self._guard:
            self._stop()


@contextmanager
def guarding(scanner: Scanner) -> Iterator[None]:
    """Give a scanner a sentry for the length of a block."""
    scanner.restamp = sentry = Sentry()
    try:
        yield
    finally:
        sentry.close()
