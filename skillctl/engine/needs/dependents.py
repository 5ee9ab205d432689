"""Which skills of a store need which, for the verbs that take one away or rename it.

It is read from the folders, so it holds for hand-written and edited skills too.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress

from skillctl.base import report
from skillctl.base.filetree.disk import read_folder
from skillctl.base.filetree.nodes import Node
from skillctl.base.ignored import is_unshareable
from skillctl.engine.needs.installed import stored_needs
from skillctl.engine.needs.mentions import names_in
from skillctl.engine.needs.reader import APM_YML
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.needs import paths
from skillctl.formats.needs.model import NameSet
from skillctl.store.consistency import reading
from skillctl.store.files import stored_tree
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.lookup import find_skills
from skillctl.store.store import Store

# Up to this many skills of a source are all read; more would be slow.
_READ_IN_FULL = 200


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
            tree = read_folder(
                self._store.root / skill,
                lambda path: path.lower() not in HEADER_FILES and path != APM_YML,
            )
            texts = (node.read() for node in tree.values() if paths.is_small_file(node))
            return any(names_in(paths.searchable(text), self._names) for text in texts)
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


def warn_of_links(
    store: Store, moves: Mapping[str, str], known: Mapping[str, Set[str]] = {}
) -> None:
    """Say which skills link to a folder by a name that it does not have in the store.

    `moves` maps such names to the real ones. `known` has the paths that some skills point to.
    """
    if not moves:
        return
    linkers: dict[str, set[str]] = {}
    for skill in store.skill_names(known):
        with suppress(OSError):
            targets = known[skill] if skill in known else _outward_paths(store, skill)
            for old in map(_neighbour_at, targets):
                if old is not None and old in moves:
                    linkers.setdefault(old, set()).add(moves.get(skill, skill))
    for old, skills in linkers.items():
        verb = "link" if len(skills) > 1 else "links"
        message = f"{report.some(sorted(skills))} {verb} to ../{old}"
        report.warn("link-broken", f"{message}, but that skill is called {moves[old]} here")


def _neighbour_at(path: str) -> str | None:
    """Name the folder beside a skill's that one of its paths leads into."""
    return path.split("/")[1] if path.startswith("../") else None


def _outward_paths(store: Store, skill: str) -> Iterator[str]:
    for file, node in stored_tree(store, store.root / skill, is_unshareable).items():
        if node.kind == "link":
            yield _link_target(file, node)
        if not paths.may_hold_paths(file, node):
            continue
        content = paths.searchable(node.read())
        if b"../" in content:
            for reference in paths.references(content):
                yield from paths.relative_meanings(reference, file)[:1]


def _link_target(file: str, link: Node) -> str:
    """Give where a symbolic link leads, from its skill's folder."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), os.fsdecode(link.read())))


def warn_of_symlinks(store: Store, gone: Set[str]) -> None:
    """Say which symbolic links in the other skills lead into skills that have left."""
    for skill in sorted(set(store.skill_names()) - gone):
        with suppress(OSError):
            for file, node in stored_tree(store, store.root / skill, is_unshareable).items():
                if (
                    node.kind == "link"
                    and (name := _neighbour_at(_link_target(file, node))) in gone
                ):
                    report.warn("link-broken", f"{skill}/{file} links into {name}, so it dangles")
