"""A skill's place in its source, and the other skills and files there."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.nodes import is_below, join, parents
from skillctl.base.userdirs import current_folder
from skillctl.formats.header import SKILL_MD
from skillctl.formats.needs.model import LARGEST_MANIFEST, PLUGIN_JSON, NameSet, Need
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import SourceSpec
from skillctl.formats.source.syntax import parse
from skillctl.sources import skill_folders
from skillctl.sources.discovery import Candidate, describe, discover, rank
from skillctl.sources.source import Source


class Siblings:
    """Skills are known by their folders' names. Headers are only fetched when that will not do."""

    def __init__(self, source: Source, arriving: Iterable[Candidate] = ()) -> None:
        """Skills that are `arriving` meet any need for them, so no text is searched for them."""
        self.source = source
        self._described = {each.folder: each for each in arriving}
        self._arriving = set(self._described)
        self.come_in_bulk = len(self._arriving) > limits.SKILLS_WITHOUT_ASKING
        self._manifests: dict[str, bytes] = {}
        self._knows_declared_names = False

    @cached_property
    def _folders(self) -> skill_folders.Folders:
        if (advertised := self.source.advertised()) is not None:
            self._described = {f: describe(self.source, f, h) for f, h in advertised.items()}
            return {folder: [] for folder in advertised}
        found = skill_folders.skill_folders(self.source, "")
        outermost = (f for f in found if f and found.keys().isdisjoint(parents(f)))
        return {folder: found[folder] for folder in outermost}

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        named: dict[str, list[str]] = {}
        for folder in self._folders:
            named.setdefault(folder.rpartition("/")[2], []).append(folder)
        return named

    @cached_property
    def sought(self) -> NameSet:
        return NameSet(n for n, each in self.by_name.items() if self._arriving.isdisjoint(each))

    @cached_property
    def modules(self) -> dict[str, list[str]]:
        """The source's Python files, and the folders that hold some, by their module names."""
        files = [path for path in self.source.nodes if path.endswith(".py")]
        folders = {posixpath.dirname(path) for path in files} - {"", *self._folders}
        found: dict[str, list[str]] = {}
        for path in (*files, *sorted(folders)):
            found.setdefault(posixpath.basename(path).removesuffix(".py"), []).append(path)
        return found

    def learn_declared_names(self) -> None:
        """Also know each skill by the name in its header, which costs a fetch of them all."""
        if self._knows_declared_names:
            return
        self._knows_declared_names = True
        with suppress(OSError), ignoring("limit", "offline"):
            # The namesakes of arriving skills are mostly mirrors, and there may be thousands.
            self._describe(folder for name in self.sought for folder in self.by_name[name])
        learnt = []
        for folder, candidate in self._described.items():
            if folder in self._folders and folder not in self.by_name.get(candidate.name, ()):
                self.by_name.setdefault(candidate.name, []).append(folder)
                if folder not in self._arriving:
                    learnt.append(candidate.name)
        self.sought = NameSet([*self.sought, *learnt])

    def _describe(self, folders: Iterable[str]) -> None:
        unread = {f: self._folders[f] for f in folders if f not in self._described}
        for folder, header in skill_folders.read_headers(self.source, unread).items():
            self._described[folder] = describe(self.source, folder, header)

    def candidate(self, folder: str) -> Candidate:
        self._describe([folder])
        return self._described[folder]

    def folder_of(self, name: str, near: str) -> str | None:
        """Of the skills with this name, the one that lies nearest to the folder `near`."""

        def distance(folder: str) -> tuple[int, int, str]:
            shared = posixpath.commonpath([folder, near])
            return -len(shared), rank(Candidate(folder, name, name)), folder

        folders = [
            each
            for each in self.by_name.get(name, ())
            if not is_below(each, near)
            and (skill_folders.is_fixture(near) or not skill_folders.is_fixture(each))
        ]
        return min(folders, key=distance, default=None)

    def holder_of(self, path: str) -> str | None:
        return next((each for each in (path, *parents(path)) if each in self._folders), None)

    def in_plugin(self, plugin: str) -> list[str]:
        """The folders of a plugin's skills."""
        return [each.folder for each in self.offered if each.plugin == plugin]

    @cached_property
    def offered(self) -> list[Candidate]:
        # What is wrong with plugins that nobody asked for is no news.
        with suppress(OSError), ignoring("limit", "offline"), report.listening(_IgnoreWarnings()):
            return [each for each in discover(self.source) if each.folder in self._folders]
        return []

    def manifest(self, path: str) -> bytes:
        """Read a small file, or nothing if it cannot be had."""
        if path not in self._manifests:
            node = self.source.nodes[path]
            self._manifests[path] = b""
            with suppress(OSError), ignoring("limit", "offline"):
                self.source.fetch([node])
                if node.kind == "file" and node.size <= LARGEST_MANIFEST:
                    self._manifests[path] = node.read()
        return self._manifests[path]


class _IgnoreWarnings(report.Listener):
    def warn(self, code: Any, message: str) -> None:
        pass


class SourcePlace(NamedTuple):
    """A folder of a source."""

    siblings: Siblings
    folder: str
    # False for a bundle of the first rules, by which `{baseDir}` never meant the plugin.
    sees_plugin: bool = True

    @property
    def plugin(self) -> str | None:
        if not (self.folder and self.sees_plugin):
            return None
        above = (*parents(self.folder), "")
        return next((each for each in above if self.is_file(join(each, PLUGIN_JSON))), None)

    def module_file(self, module: str) -> str | None:
        found = self.siblings.modules.get(module, [])
        return max(found, key=lambda p: len(posixpath.commonpath([p, self.folder])), default=None)

    def has(self, path: str) -> bool:
        if path.startswith("../"):
            return False
        try:
            return self.siblings.source.resolve(path) is not None
        except SkillError:
            return False

    def is_file(self, path: str) -> bool:
        node = self.siblings.source.nodes.get(path)
        return node is not None and node.kind in ("file", "link")

    def skill_holding(self, path: str) -> str | None:
        return self.siblings.holder_of(path)


def place_in(siblings: Siblings, folder: str) -> SourcePlace:
    """Give the place from which a skill's paths start: where it really is, if it is a link."""
    if f"{folder}/{SKILL_MD}" not in siblings.source.nodes:
        with ignoring("limit"):
            folder = siblings.source.resolve(folder) or folder
    return SourcePlace(siblings, folder)


class SkillLocation(NamedTuple):
    """Where a skill comes from."""

    spec: SourceSpec
    siblings: Siblings
    folder: str

    def folder_of(self, need: Need) -> str | None:
        """The sibling that would meet a need for a skill."""
        if need.kind != "skill" or need.basis == "plugin":
            return None
        if need.spelling and not same_source(location_of(need.spelling), self.spec.location):
            return None
        if need.target is not None:
            return self.siblings.holder_of(need.target)
        return self.siblings.folder_of(need.name, self.folder)


def location_of(spelling: str) -> str:
    with ignoring("invalid-source", "source-not-found"):
        return parse(spelling, current_folder()).location
    return spelling
