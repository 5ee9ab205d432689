"""Telling what really changed between two looks at the skills."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.hashes import exact_hash
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.ignored import is_editors_file, never_watched
from skillctl.base.stamps import Stamp, is_settled, stamp
from skillctl.runtime.library.library import Library
from skillctl.store.consistency import reading
from skillctl.store.layers import View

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


class Tracked(NamedTuple):
    folder: str
    files: dict[str, _File]

    def has_content_of(self, other: "Tracked") -> bool:
        mine, theirs = ({p: f.content for p, f in each.files.items()} for each in (self, other))
        return (self.folder, mine) == (other.folder, theirs)


class Look(NamedTuple):
    skills: dict[str, Tracked]
    # The names of the folders that are there but cannot be read.
    broken: set[str]
    view: View


def look(library: Library, before: Look | None, is_suspect: Callable[[str], bool]) -> Look:
    """Look at the skills. Only new ones, and those that `is_suspect` picks, are read whole."""

    def read() -> Look | None:
        view, skills = library.layers.view(), {}
        for skill in view.skills:
            name, folder, _ = skill
            known = before.skills.get(name) if before else None
            if known is None or known.folder != folder or is_suspect(folder):
                known = Tracked(folder, _files(folder, known.files if known else {}))
                # A header that went or was emptied meanwhile must not pass for an edit.
                if not library.layers.is_current(skill):
                    return None
            skills[name] = known
        return Look(skills, {os.path.basename(problem.path) for problem in view.problems}, view)

    while (result := reading(library.layers.store, read)) is None:
        pass
    return result


def _files(folder: str, known: dict[str, _File]) -> dict[str, _File]:
    files, now = {}, time.time_ns()
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if not (never_watched(n) or is_link(f"{parent}/{n}"))]
        for name in names:
            if never_watched(name) or is_editors_file(name):
                continue
            path = os.path.join(parent, name)
            try:
                files[path] = _file(path, known.get(path), now)
            except OSError:
                # It went while we looked, and that will be an event of its own.
                continue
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


def differences(before: Look, after: Look) -> list[Change]:
    changes = []
    for name in sorted({*before.skills, *after.skills}):
        old, new = before.skills.get(name), after.skills.get(name)
        if old is None or new is None:
            changes.append(Change("removed" if new is None else "added", name))
        elif old is not new and not old.has_content_of(new):
            changes.append(Change("changed", name))
    return changes
