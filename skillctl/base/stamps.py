"""Telling by `stat` alone whether files have changed."""

import os
from collections.abc import Callable
from operator import attrgetter
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int, int, int]
# Two edits within one tick of the file system's clock leave the same stamp.
_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000
# From so many on, opening the folder first pays.
_MANY_PATHS = 20
stamp: Callable[[os.stat_result], Stamp] = attrgetter(
    "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns"
)


def is_settled(mark: Stamp, now: int) -> bool:
    latest = mark[2] if os.name == "nt" else mark[3]
    return now - latest > (_FINE_TICK_NS if latest % 10**9 else _COARSE_TICK_NS)


def stamps_below(root: str, paths: list[str], *, follows_links: bool = True) -> list[Stamp] | None:
    """Stamp the paths that follow `root`, or give None if one has gone.

    It is the hot loop of every call, so the kernel is given only short paths to walk.
    """
    look = os.stat if follows_links else os.lstat
    try:
        if os.stat not in os.supports_dir_fd or len(paths) < _MANY_PATHS:
            return [stamp(look(root + path)) for path in paths]
        opened = os.open(root, os.O_RDONLY)
        try:
            return [stamp(look(path, dir_fd=opened)) for path in paths]
        finally:
            os.close(opened)
    except OSError:
        return None
