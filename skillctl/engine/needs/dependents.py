"""Which skills of a store need which, for the verbs that take one away or rename it.

It is read from the folders, so it holds for hand-written and edited skills too.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress

from skillctl.base import limits, report
from skillctl.base.errors import ignoring
from skillctl.base.filetree.disk import read_regular
from skillctl.base.filetree.nodes import Tree
from skillctl.base.ignored import is_unshareable
from skillctl.engine.needs.installed import stored_needs
from skillctl.engine.needs.mentions import names_in
from skillctl.engine.needs.reader import APM_YML
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.needs import paths
from skillctl.formats.needs.model import NameSet
from skillctl.store.consistency import reading
from skillctl.store.content_cache import Question, open_content_cache
from skillctl.store.files import stored_tree
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.lookup import find_skills
from skillctl.store.store import Store

# Up to this many skills of a source are all read; more would be slow.
_READ_IN_FULL = 200
_REQUIRING = {*HEADER_FILES, APM_YML}


class Dependents:
    """For some skills of a store, the skills that require each."""

    def __init__(self, store: Store, entries: Mapping[str, Entry], names: Iterable[str]) -> None:
        self._store, self._entries = store, entries
        self.of: dict[str, list[str]] = {name: [] for name in names}
        self._names = NameSet(self.of)
        if not self.of:
            return
        sources = {entries[name].source for name in self.of if name in entries}
        skills = [each for each in store.every_folder() if len(self.of) > 1 or each not in self.of]
        siblings = {each for each in skills if each in entries and entries[each].source in sources}
        with stored_needs(store) as needs:
            for skill in skills:
                # A plugin's manifest may require a sibling that the skill's own files do not name.
                if (skill in siblings and len(siblings) <= _READ_IN_FULL) or self._names_any(skill):
                    for name in (needs.required_skills(skill) & self.of.keys()) - {skill}:
                        self.of[name].append(skill)

    def _names_any(self, skill: str) -> bool:
        """Whether a file that can require a skill names one of those in question."""
        with suppress(OSError):
            folder = f"{self._store.root}/{skill}"
            files = (
                f"{folder}/{each}" for each in os.listdir(folder) if each.lower() in _REQUIRING
            )
            with ignoring("limit", "not-a-file"):
                texts = (paths.searchable(read_regular(each, limits.HEADER_FILE)) for each in files)
                return any(names_in(text, self._names) for text in texts)
        return False

    def warn(self, leaving: Set[str], remedy: str, replaced: Set[str] = frozenset()) -> None:
        """Say which of the skills that stay as they are require one that leaves."""
        others = {*leaving, *replaced}
        for name in sorted(leaving & self.of.keys()):
            if staying := self._store.whitelist.keep(n for n in self.of[name] if n not in others):
                verb = "need" if len(staying) > 1 else "needs"
                report.warn("still-needed", f"{report.some(staying)} {verb} {name}; {remedy}")

    def unneeded(self, leaving: Set[str]) -> list[str]:
        """The skills that came as dependencies, and that nothing the user asked for leads to."""
        spare = {name for name, entry in self._entries.items() if entry.dependency} - leaving
        # What a skill that stays needs stays too, and so on.
        while kept := {name for name in spare if set(self.of.get(name, ())) - spare - leaving}:
            spare -= kept
        return self._store.whitelist.keep(sorted(spare))


def dependents_of(store: Store, names: Iterable[str], *, and_spare: bool = False) -> Dependents:
    """Look before a change. With `and_spare`, also at every skill that came as a dependency."""

    def read() -> Dependents:
        entries = read_lock(store.root / LOCK).skills
        chosen = [
            found.name for found in find_skills(store, names, or_locked=and_spare, inner=True)
        ]
        if and_spare:
            chosen += [name for name, entry in entries.items() if entry.dependency]
        return Dependents(store, entries, chosen)

    return reading(store, read)


def warn_of_links(store: Store, gone: Set[str]) -> None:
    """Say which skills have a path or a symbolic link into a folder that has left."""
    question, linkers = Question.of("neighbours", _neighbours), dict[str, list[str]]()
    others = sorted(set(store.skill_names()) - gone)
    with open_content_cache(store) as cache:
        cache.prepare(others, lambda _: [question])
        for name in others:
            with suppress(OSError):
                if (known := cache.recall(name, question)) is None:
                    known = _neighbours(name, stored_tree(store, store.root / name, is_unshareable))
                for each in gone & set(known):
                    linkers.setdefault(each, []).append(name)
    for old, names in linkers.items():
        verb = "link" if len(names) > 1 else "links"
        report.warn("link-broken", f"{report.some(names)} {verb} to ../{old}, which is gone")


def _neighbours(_: str, tree: Tree) -> list[str]:
    """Name the folders beside a skill's that its paths lead into."""
    return sorted({path.split("/")[1] for path in _outward_paths(tree) if path.startswith("../")})


def _outward_paths(tree: Tree) -> Iterator[str]:
    for file, node in tree.items():
        if node.kind == "link":
            yield posixpath.normpath(
                posixpath.join(posixpath.dirname(file), os.fsdecode(node.read()))
            )
        if not paths.may_hold_paths(file, node):
            continue
        content = paths.searchable(node.read())
        if b"../" in content:
            for reference in paths.references(content):
                yield from paths.relative_meanings(reference, file)[:1]
