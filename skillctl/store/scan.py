"""Reading the headers of the skills in a folder, parsing only what has changed."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import compress
from operator import ne
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.cache import CacheFile
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.disk import StrPath, is_within, node_at
from skillctl.base.filetree.nodes import Tree
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.hints import command
from skillctl.base.results import Problem
from skillctl.base.stamps import Stamp, is_settled, stamp, stamps_below
from skillctl.base.version import __version__
from skillctl.formats.model import HEADER_FILES, Finding, Header, unreadable
from skillctl.store.holdings import holdings, outline, why_no_skill
from skillctl.store.store import Store

_FORMAT = 4


class StoredSkill(NamedTuple):
    name: str
    folder: str
    header: Header


class Scan(NamedTuple):
    skills: list[StoredSkill]
    problems: list[Problem]


class Reading(NamedTuple):
    """What a skill's folder gave, and the state of the paths that it came from."""

    result: StoredSkill | Problem
    # By path from the skill's folder. Empty when the result cannot be trusted to hold.
    stamps: list[tuple[str, Stamp]]

    def still_holds(self, folder: str) -> bool:
        paths, marks = [path for path, _ in self.stamps], [mark for _, mark in self.stamps]
        return bool(marks) and stamps_below(folder, paths) == marks


def _header_files(folder: str) -> tuple[Tree, list[tuple[str, Stamp]]]:
    # The folder's own stamp changes when a header file is added or removed.
    stamps = [("", stamp(os.stat(folder)))]
    tree: Tree = {}
    for name in os.listdir(folder):
        if name.lower() in HEADER_FILES:
            path = f"{folder}/{name}"
            status = os.lstat(path)
            if is_link(status):
                if not is_within(path, folder):
                    message = f"{name} is a link to a file outside the skill"
                    raise unreadable(message, "Link the whole folder instead.")
                status = os.stat(path)
            tree[name] = node_at(path, status)
            stamps.append((f"/{name}", stamp(status)))
    return tree, stamps


def _unreadable(folder: str, message: str, hint: str) -> Problem:
    return Problem(code="unreadable", severity="error", path=folder, message=message, hint=hint)


def warn_of(problems: Iterable[Problem]) -> None:
    for problem in problems:
        report.warn("skipped", f"skipped {problem.path}: {problem.message}")


def read_skill(folder: str, name: str) -> Reading:
    # The parsers are slow to load, and a warm `list` needs none of them.
    from skillctl.formats.header import main_file, read_header

    now = time.time_ns()
    stamps: list[tuple[str, Stamp]] = []
    result: StoredSkill | Problem
    tree: Tree = {}
    try:
        tree, stamps = _header_files(folder)
        result = StoredSkill(name, folder, read_header(tree))
    except SkillError as error:
        cause = (None if main_file(tree) else why_no_skill(folder)) or error
        result = _unreadable(folder, cause.message, cause.hint)
    except OSError as error:
        stamps = []
        is_dangling = is_link(folder) and not os.path.isdir(folder)
        cause = dangling_link(folder) if is_dangling else from_os_error(error)
        result = _unreadable(folder, cause.message, cause.hint)
    return Reading(result, stamps if all(is_settled(mark, now) for _, mark in stamps) else [])


def read_among(skill: StoredSkill, files: Tree) -> StoredSkill | Problem:
    """Read a skill's header again, from only some of its files."""
    from skillctl.formats.header import read_header

    try:
        return skill._replace(header=read_header(files))
    except SkillError as error:
        return _unreadable(skill.folder, error.message, error.hint)


def skill_or_plugin(folder: str, name: str) -> StoredSkill | Problem:
    """Read a skill or else a plugin, whose manifest stands for the header."""
    from skillctl.formats.plugin import manifest_file, manifest_in, plugin_header

    result = read_skill(folder, name).result
    if isinstance(result, Problem) and (fields := manifest_in(tree := outline(folder))) is not None:
        return StoredSkill(name, folder, plugin_header(fields)._replace(file=manifest_file(tree)))
    return result


class _LastScan(NamedTuple):
    scan: Scan
    readings: dict[str, Reading]
    # Every path that it rests on, from the store's root, with its stamp and the skill that it is
    # of. One that is of no skill says which skills there are.
    paths: list[str]
    stamps: list[Stamp]
    owners: list[str | None]
    # The folders that no stamp vouches for.
    doubtful: list[str]
    whitelist: object


class Scanner:
    """Sees the disk as it is at each call. Threads may share one: it only swaps whole values."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.readings: dict[str, Reading] = {}
        self._root = os.path.join(store.root, "")
        self._last: _LastScan | None = None
        self._folders: dict[str, str] = {}
        self._structure: list[str] = []

    def scan(self) -> Scan:
        """Read the headers. It gives the very same object for as long as nothing has changed."""
        last, began = self._last, time.time_ns()
        whitelist = self.store.whitelist.revision()
        changes = self._changes_since(last) if last and whitelist == last.whitelist else None
        if last and changes == {}:
            return last.scan
        if last and changes:
            readings = last.readings | changes
        else:
            self._folders, _, inside = holdings(self.store)
            self._structure = [".", *inside]
            readings = {name: self.read(name) for name in self._folders}
        scan = sort_out([reading.result for reading in readings.values()])
        report.debug(
            f"scanned {self.store.root} in {(time.time_ns() - began) / 1e6:.1f} ms: "
            f"{report.count(len(scan.skills), 'skill')}, {len(scan.problems)} unreadable; "
            f"the whitelist is {', '.join(self.store.whitelist.patterns) or 'empty'}"
        )
        self.readings, self._last = readings, None
        stamps = stamps_below(self._root, self._structure)
        if stamps and all(is_settled(each, began) for each in stamps):
            own = [(n, path, mark) for n, each in readings.items() for path, mark in each.stamps]
            self._last = _LastScan(
                scan,
                readings,
                [*self._structure, *(self._folders[name] + path for name, path, _ in own)],
                [*stamps, *(mark for _, _, mark in own)],
                [*(None for _ in stamps), *(name for name, _, _ in own)],
                [name for name, each in readings.items() if not each.stamps],
                whitelist,
            )
        return scan

    def _changes_since(self, last: _LastScan) -> dict[str, Reading] | None:
        """Reread the skills whose stamps differ. None means that it may hold other skills."""
        if (stamps := stamps_below(self._root, last.paths)) is None:
            return None
        differing = (
            () if stamps == last.stamps else compress(last.owners, map(ne, stamps, last.stamps))
        )
        if None in (names := {*last.doubtful, *differing}):
            return None
        readings = {n: read_skill(self._folder_of(n), n) for n in names if n is not None}
        # A skill's body may have changed though its header has not; a problem has no body.
        return {
            name: each
            for name, each in readings.items()
            if isinstance(each.result, StoredSkill) or each != last.readings[name]
        }

    def find(self, name: str) -> StoredSkill | Problem:
        """Read the skill that a typed name means, or raise the reason why there is none."""
        from skillctl.store.lookup import find_skill

        found = find_skill(self.store, name)
        return self.read(found.name, str(found.folder)).result

    def read(self, name: str, folder: str = "") -> Reading:
        folder, known = folder or self._folder_of(name), self.readings.get(name)
        is_current = known and _folder_in(known) == folder and known.still_holds(folder)
        return known if known and is_current else read_skill(folder, name)

    def _folder_of(self, name: str) -> str:
        return self._root + self._folders.get(name, name).replace("/", os.sep)


def _folder_in(reading: Reading) -> str:
    return reading.result.path if isinstance(reading.result, Problem) else reading.result.folder


def sort_out(results: list[StoredSkill | Problem]) -> Scan:
    return Scan(
        [result for result in results if isinstance(result, StoredSkill)],
        [result for result in results if isinstance(result, Problem)],
    )


@contextmanager
def recalling(scanner: Scanner) -> Iterator[Scanner]:
    """Give a scanner the readings that an earlier command left, and keep those that it makes."""
    store = scanner.store
    file = CacheFile("headers", (store.root, store.whitelist.patterns), (_FORMAT, __version__))
    recalled = {
        name: Reading(StoredSkill(name, folder, header_from_plain(header)), stamps)
        for name, folder, header, stamps in file.load() or ()
    }
    scanner.readings = recalled or scanner.readings
    yield scanner
    kept = {
        name: (reading.result, reading.stamps)
        for name, reading in scanner.readings.items()
        if reading.stamps and isinstance(reading.result, StoredSkill)
    }
    if kept != recalled:
        file.save(
            [(*skill[:2], plain_header(skill.header), stamps) for skill, stamps in kept.values()]
        )


def plain_header(header: Header) -> tuple[Any, ...]:
    """Turn a header into values that a cache can keep."""
    return (*header[:-1], list(map(tuple, header.leniencies)))


def header_from_plain(values: tuple[Any, ...]) -> Header:
    return Header._make((*values[:-1], list(map(Finding._make, values[-1]))))


def lost_target(link: StrPath) -> str | None:
    """Find an editable skill's folder, if its link dangles only because the store was moved."""
    if not is_link(link) or os.path.exists(link):
        return None
    # From where the store seems to be, and not from where it is.
    target = os.path.normpath(os.path.join(os.path.dirname(link), read_link(link)))
    return target if os.path.isdir(target) else None


def dangling_link(link: StrPath) -> SkillError:
    """Say that a skill is a link to nothing, and how to repair it."""
    message, name = f"it links to {read_link(link)}, which is not a folder", os.path.basename(link)
    hint = "Restore that folder, or remove the link."
    if target := lost_target(link):
        install = command("install -e", target, as_=name, force=True)
        hint = f"The store has moved; {install} links it again."
    return SkillError("invalid-skill", message, hint)
