"""The needs of skills that are in the store. It needs no network."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.nodes import Tree, join, without
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import plugin_of
from skillctl.base.stamps import take_stamps
from skillctl.base.userdirs import current_folder, key_for
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.needs.detect import SkillNeeds, find_needs, find_needs_among
from skillctl.engine.needs.reader import merged
from skillctl.engine.needs.requirements import is_binding
from skillctl.engine.needs.status import NeedChecker, NeedStatus, described
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.upstream.locked import locked_source, spec_of
from skillctl.formats.needs import paths
from skillctl.formats.needs.model import NameSet, Need
from skillctl.formats.plugin import is_plugin, skills_in_tree
from skillctl.formats.source.canonical import is_local
from skillctl.sources.fetcher import Fetcher
from skillctl.store.content_cache import ContentCache, Question
from skillctl.store.files import stored_tree
from skillctl.store.holdings import folder_of
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.store import Store


class StoredNeeds:
    """A skill's source tells names and paths from other words, so it is read if it is cached."""

    def __init__(self, store: Store, fetcher: Fetcher, cache: ContentCache | None = None) -> None:
        self._store, self._fetcher, self._cache = store, fetcher, cache
        self._entries = read_lock(store.root / LOCK).skills
        self._checker = NeedChecker(store, self._entries)
        self._siblings: dict[tuple[str, str | None], Siblings | None] = {}
        self._editions: dict[tuple[str, str | None], object] = {}

    @cached_property
    def _names(self) -> NameSet:
        return NameSet([*self._store.skill_names(self._entries), *self._checker.archived])

    def statuses(self, name: str) -> list[NeedStatus]:
        return self._checker.statuses(self.skill_needs(name))

    def unmet(self, chosen: list[str] | None = None) -> list[NeedStatus]:
        """List what is required and missing. While nothing changes, no git source is opened."""
        names = self._store.skill_names() if chosen is None else chosen
        from_git = [name for name in names if (e := self._entries.get(name)) and e.commit]
        work_out = partial(self._open_needs, from_git)
        if self._cache and chosen is None:
            rows = self._cache.recall_for_store(work_out, *self._inputs())
        else:
            rows = work_out()
        rows = rows + self._open_needs(sorted(set(names).difference(from_git)))
        unmet = []
        for name, fields, hint, can_bundle in sorted(rows, key=lambda row: row[0]):
            need = Need._make(fields)
            if hint is None:
                unmet += self._checker.unmet([SkillNeeds(name, [need])])
            else:
                unmet.append(described(name, need, hint))
                unmet[-1].can_bundle = can_bundle
        return unmet

    def _open_needs(self, names: list[str]) -> list[tuple[Any, ...]]:
        """List the missing skills and files with their hints, and what the machine must have."""
        rows = []
        for done, name in enumerate(names):
            report.progress("Reading needs", done, len(names))
            for each in self._checker.statuses(self._requirer(name)):
                is_of_store = each.kind in ("skill", "file")
                if not (each.met and is_of_store):
                    hint = each.hint if is_of_store else None
                    rows.append((name, tuple(each.need), hint, each.can_bundle))
        return rows

    def _requirer(self, name: str) -> SkillNeeds:
        """Give a skill with its required needs, cached if it and its source are unchanged."""
        entry, rows = self._entries.get(name), None
        location = self._location(entry) if entry else None
        if self._cache and (question := self._question(entry, location)):
            rows = self._cache.recall(name, question)
        if rows is None:
            rows = self._plain_needs(name)
        return SkillNeeds(name, list(map(Need._make, rows)), location)

    def _plain_needs(self, name: str, tree: Tree | None = None) -> list[tuple[Any, ...]]:
        shareable = without(tree, is_unshareable) if tree else None
        needs = self.skill_needs(name, shareable, brief=True).needs
        return [tuple(each) for each in needs if each.required]

    def questions(self, name: str) -> list[Question]:
        """What workers may find out about a skill. They cannot share git's pipe to a source."""
        entry = self._entries.get(name)
        if entry is None or (entry.commit and not self._packs[entry.source]):
            return [self._without_source]
        return []

    @cached_property
    def _without_source(self) -> Question:
        return Question.of("needs", self._plain_needs, sorted(self._names))

    def _question(self, entry: Entry | None, location: SkillLocation | None) -> Question | None:
        """Ask for needs as they are read against the source's present state, if that has a name."""
        if entry is None or location is None:
            return self._without_source
        key = (entry.source, entry.commit)
        if key not in self._editions:
            if entry.commit:
                self._editions[key] = (*key, self._packs[entry.source])
            else:
                self._editions[key] = _stamp_of_listing(location.siblings.source.nodes)
        edition = self._editions[key]
        return Question.of("needs", self._plain_needs, edition, entry.path) if edition else None

    @cached_property
    def _packs(self) -> dict[str, list[str]]:
        """What git has cached of each source, since a source is read only as far as it is here."""
        packs: dict[str, list[str]] = {}
        for entry in self._entries.values():
            if entry.commit and entry.source not in packs:
                packs[entry.source] = []
                with suppress(SkillError):
                    packs[entry.source] = self._fetcher.repository(
                        spec_of(self._store, entry)
                    ).packs
        return packs

    def _inputs(self) -> tuple[object, ...]:
        """Name all that the store's needs rest on, beside the skills' files."""
        store = self._store
        # A hint spells a local source from the current folder.
        folders = (store.root, current_folder()) if any(map(is_local, self._packs)) else None
        return (
            *((name, *entry._replace(unknown={})) for name, entry in self._entries.items()),
            self._packs,
            folders,
            store.whitelist.patterns,
            sorted(store.disabled()),
            store.flags,
            store.every_folder(archived=True),
        )

    def skill_needs(
        self, name: str, tree: Tree | None = None, *, brief: bool = False
    ) -> SkillNeeds:
        """Read a skill's needs, from its folder unless `tree` has its files."""
        entry = self._entries.get(name)
        location = self._location(entry) if entry else None
        try:
            tree = tree or stored_tree(self._store, folder_of(self._store, name), is_unshareable)
        except OSError:
            return SkillNeeds(name, [], location)
        if is_plugin(tree) or plugin_of(name):
            # Its other skills and its files are there, so only the machine can lack anything.
            needs = [
                need._replace(file=join(folder, need.file))
                for _, folder, files in skills_in_tree(name, tree)
                for need in find_needs_among(files, NameSet([]), brief=brief)
                if need.kind not in ("skill", "file")
            ]
            needs = merged(needs)
        elif location:
            needs = find_needs(tree, location, brief=brief)
        else:
            needs = find_needs_among(tree, self._names, brief=brief)
        return SkillNeeds(name, [each for each in needs if each[:2] != ("skill", name)], location)

    def doubts(self, name: str, statuses: list[NeedStatus]) -> list[str]:
        """List what a bundled skill may still lack, since bundling follows only written paths."""
        if name not in self._entries or not self._entries[name].bundled:
            return []
        tree = stored_tree(self._store, self._store.root / name, is_unshareable)
        scripts = [f for f, n in tree.items() if is_binding(f) and paths.computes_paths(f, n)]
        named = [each.name for each in statuses if each.kind == "file" and not each.met]
        return [*named, *(f"what {file} looks for" for file in sorted(scripts))]

    def required_skills(self, name: str, *, by_link: bool = True) -> set[str]:
        """The skills in the store that a skill requires, with or without those that it links to."""
        skill_needs = self.skill_needs(name, brief=True)
        required = [each for each in skill_needs.needs if each.kind == "skill" and each.required]
        required = [each for each in required if by_link or each.basis != "link"]
        statuses = self._checker.statuses(skill_needs._replace(needs=required))
        return {each.met_by for each in statuses if each.met_by}

    def _location(self, entry: Entry) -> SkillLocation | None:
        key = (entry.source, entry.commit)
        if key not in self._siblings:
            self._siblings[key] = None
            with suppress(SkillError, OSError):
                self._siblings[key] = Siblings(locked_source(self._store, self._fetcher, entry))
        siblings = self._siblings[key]
        return (
            SkillLocation(spec_of(self._store, entry), siblings, entry.folder) if siblings else None
        )


def _stamp_of_listing(nodes: Tree) -> str | None:
    """Stamp a source that is a folder. None for any other, or if a file has only just changed."""
    files = [node for node in nodes.values() if node.kind == "file"]
    on_disk = [node.location for node in files if isinstance(node, DiskFile)]
    if len(on_disk) < len(files) or not (stamps := take_stamps(on_disk)):
        return None
    others = {path: node.read() for path, node in nodes.items() if node.kind != "file"}
    return key_for(stamps, others)


@contextmanager
def stored_needs(store: Store, cache: ContentCache | None = None) -> Iterator[StoredNeeds]:
    with fetcher_for(store, offline=True) as fetcher:
        yield StoredNeeds(store, fetcher, cache)


def lacking_skills(store: Store, shipped: list[str]) -> list[str]:
    """List the store's skills that the shipped ones require, and that are not among them."""
    stored = set(store.skill_names())
    if stored <= {*shipped}:
        return []
    with stored_needs(store) as needs:
        required = {each for name in stored & {*shipped} for each in needs.required_skills(name)}
    return sorted(required.difference(shipped))
