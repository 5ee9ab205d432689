"""Telling by `stat` alone whether files have changed.

As with git's index, a file that changed within the clock's last tick is not believed: a second
edit in that tick would leave the same stamp.
"""

import os
import time
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int, int, int]
# By path. None stands for a path where there is nothing.
Stamps: TypeAlias = dict[str, Stamp | None]
_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000

stamp: Callable[[os.stat_result], Stamp] = attrgetter(
    "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns"
)


def is_settled(mark: Stamp, now: int) -> bool:
    latest = mark[2] if os.name == "nt" else mark[3]
    return now - latest > (_FINE_TICK_NS if latest % 10**9 else _COARSE_TICK_NS)


def stamp_of(path: str | os.PathLike[str]) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None


def take_stamps(paths: Iterable[str]) -> Stamps | None:
    """Stamp some paths, or give None if one has only just changed."""
    began = time.time_ns()
    stamps = {path: stamp_of(path) for path in paths}
    return stamps if all(is_settled(mark, began) for mark in stamps.values() if mark) else None


def are_current(stamps: Stamps | None) -> bool:
    return stamps is not None and all(stamp_of(path) == mark for path, mark in stamps.items())


def paths_below(folder: str, skip: Callable[[str], bool] = lambda _: False) -> Iterable[str]:
    """Yield a folder and all in it, less the folders whose inner paths `skip` picks.

    A folder's own stamp changes when an entry is added to it or removed.
    """
    yield folder
    for parent, folders, files in os.walk(folder):
        inner = parent[len(folder) + 1 :].replace(os.sep, "/")
        folders[:] = [name for name in folders if not skip(f"{inner}/{name}".lstrip("/"))]
        yield from (os.path.join(parent, name) for name in (*folders, *files))


def stamps_below(root: str, paths: list[str], *, follows_links: bool = True) -> list[Stamp] | None:
    """Stamp the paths that follow `root`, or give None if one has gone."""
    look = os.stat if follows_links else os.lstat
    try:
        return [stamp(look(root + path)) for path in paths]
    except OSError:
        return None
