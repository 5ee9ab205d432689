"""Reading the headers of the skills in a folder, parsing only what has changed."""

import os
import stat
import time
from typing import NamedTuple, TypeAlias

from skillctl.errors import SkillError, from_os_error
from skillctl.filetree.disk import is_within, node_at
from skillctl.filetree.nodes import Tree
from skillctl.formats.header import HEADER_FILES, read_header
from skillctl.formats.model import Header, unreadable
from skillctl.store.layout import Store

Stamp: TypeAlias = tuple[int, int, int, int]
# Two edits within one tick of the file system's clock leave the same stamp.
_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000


class StoredSkill(NamedTuple):
    name: str
    folder: str
    header: Header


class Problem(NamedTuple):
    path: str
    message: str
    hint: str = ""


class Scan(NamedTuple):
    skills: list[StoredSkill]
    problems: list[Problem]


class Reading(NamedTuple):
    """What a skill's folder gave, and the state of the paths that it came from."""

    result: StoredSkill | Problem
    # Empty when the result cannot be trusted to hold.
    stamps: list[tuple[str, Stamp]]


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_settled(mark: Stamp, now: int) -> bool:
    latest = mark[2] if os.name == "nt" else mark[3]
    return now - latest > (_FINE_TICK_NS if latest % 10**9 else _COARSE_TICK_NS)


def header_files(folder: str) -> tuple[Tree, list[tuple[str, Stamp]]]:
    # The folder's own stamp changes when a header file is added or removed.
    stamps = [(folder, stamp(os.stat(folder)))]
    tree: Tree = {}
    for name in os.listdir(folder):
        if name.lower() in HEADER_FILES:
            path = f"{folder}/{name}"
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                if not is_within(path, folder):
                    message = f"{name} is a link to a file outside the skill"
                    raise unreadable(message, "Link the whole folder instead.")
                status = os.stat(path)
            tree[name] = node_at(path, status)
            stamps.append((path, stamp(status)))
    return tree, stamps


def read_skill(folder: str, name: str) -> Reading:
    now = time.time_ns()
    stamps: list[tuple[str, Stamp]] = []
    result: StoredSkill | Problem
    try:
        tree, stamps = header_files(folder)
        result = StoredSkill(name, folder, read_header(tree))
    except SkillError as error:
        result = Problem(folder, error.message, error.hint)
    except OSError as error:
        stamps = []
        if os.path.islink(folder) and not os.path.isdir(folder):
            message = f"it links to {os.readlink(folder)}, which is not a folder"
            result = Problem(folder, message, "Restore that folder, or remove the link.")
        else:
            result = Problem(folder, from_os_error(error).message, from_os_error(error).hint)
    return Reading(result, stamps if all(is_settled(mark, now) for _, mark in stamps) else [])


class Scanner:
    """Sees the disk as it is at each call. Threads may share one: it only swaps whole dicts."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.readings: dict[str, Reading] = {}

    def scan(self) -> Scan:
        readings = {
            name: self.read(name) for name in self.store.folder_names() if self.store.allows(name)
        }
        self.readings = readings
        results = [reading.result for reading in readings.values()]
        return Scan(
            [result for result in results if isinstance(result, StoredSkill)],
            [result for result in results if isinstance(result, Problem)],
        )

    def read(self, name: str) -> Reading:
        known = self.readings.get(name)
        if known is not None and known.stamps:
            try:
                if all(stamp(os.stat(path)) == mark for path, mark in known.stamps):
                    return known
            except OSError:
                pass
        return read_skill(os.path.join(self.store.root, name), name)
