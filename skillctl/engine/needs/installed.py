"""The needs of skills that are in the store. It needs no network."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache as memoize
from functools import cached_property, partial
from typing import Any

from skillctl.base import report
from skillctl.base.errors import UNAVAILABLE, ignoring
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.nodes import Tree, join, without
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import plugin_of, top_of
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
from skillctl.sources.source import Source
from skillctl.store.content_cache import ContentCache, Question, open_content_cache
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
        self._stamp_of = memoize(_stamp_of_listing)

    @cached_property
    def _names(self) -> NameSet:
        return NameSet([*self._store.skill_names(self._entries), *self._checker.archived])

    def statuses(self, chosen: list[str] | None = None, *, brief: bool = False) -> list[NeedStatus]:
        """Give the needs of some skills, or of all; if `brief`, only the required ones.

        While nothing changes, no git source is opened.
        """
        names = self._store.skill_names() if chosen is None else chosen
        from_git = [name for name in names if (e := self._entries.get(name)) and e.commit]
        work_out = partial(self._rows, from_git, brief)
        if self._cache and chosen is None:
            rows = self._cache.recall_for_store(work_out, brief, *self._inputs())
        else:
            rows = work_out()
        rows = rows + self._rows(sorted(set(names).difference(from_git)), brief)
        statuses = []
        for name, fields, in_store in sorted(rows, key=lambda row: row[0]):
            need = Need._make(fields)
            if in_store:
                statuses.append(described(name, need, *in_store))
            else:
                statuses += self._checker.statuses(SkillNeeds(name, [need]))
        return statuses

    def _rows(self, names: list[str], brief: bool) -> list[tuple[Any, ...]]:
        """List the needs, each with how the store meets it. What the machine has is never kept."""
        rows = []
        for done, name in enumerate(names):
            report.progress("Reading needs", done, len(names))
            for each in self._checker.statuses(self._recalled(name, brief)):
                is_of_store = each.kind in ("skill", "file") and not each.name.startswith(
                    ("~", "$")
                )
                in_store = (each.hint, each.met_by, each.can_bundle, each.pick)
                rows.append((name, tuple(each.need), in_store if is_of_store else None))
        return rows

    def _recalled(self, name: str, brief: bool) -> SkillNeeds:
        """Give a skill with its needs, from the cache if it and its source are unchanged."""
        entry, rows = self._entries.get(top_of(name)), None
        location = self._location(entry) if entry and not entry.plugin else None
        if self._cache and (question := self._question(entry, location, brief)):
            rows = self._cache.recall(name, question)
        if rows is None:
            rows = self._plain_needs(brief, name)
        return SkillNeeds(name, list(map(Need._make, rows)), location)

    def _plain_needs(
        self, brief: bool, name: str, tree: Tree | None = None
    ) -> list[tuple[Any, ...]]:
        shareable = without(tree, is_unshareable) if tree else None
        needs = self.skill_needs(name, shareable, brief=brief).needs
        return [tuple(each) for each in needs if each.required or not brief]

    def questions(self, name: str) -> list[Question]:
        """What workers may find out about a skill. They cannot share git's pipe to a source."""
        entry = self._entries.get(name)
        if entry is None or (entry.commit and not self._packs[entry.source]):
            return list(filter(None, [self._question(entry, None, brief=True)]))
        return []

    def _question(
        self, entry: Entry | None, location: SkillLocation | None, brief: bool
    ) -> Question | None:
        """Ask for needs as they are read against the source's present state, if that has a name."""
        edition: object = self._key_of_names
        if entry and location and entry.commit:
            edition = (entry.source, entry.commit, entry.path, self._packs[entry.source])
        elif entry and location:
            stamp = self._stamp_of(location.siblings.source)
            edition = stamp and (stamp, entry.path)
        return (
            Question.of("needs", partial(self._plain_needs, brief), brief, edition)
            if edition
            else None
        )

    @cached_property
    def _key_of_names(self) -> str:
        return key_for(*sorted(self._names))

    @cached_property
    def _packs(self) -> dict[str, list[str]]:
        """What git has cached of each source, since a source is read only as far as it is here."""
        packs: dict[str, list[str]] = {}
        for entry in self._entries.values():
            if entry.commit and entry.source not in packs:
                packs[entry.source] = []
                with ignoring(*UNAVAILABLE, "policy"):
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
            # Its other skills and its files are there, so it can lack only a script of its own,
            # and what the machine has to provide.
            needs = [
                need._replace(file=join(folder, need.file))
                for _, folder, files in skills_in_tree(name, tree)
                for need in find_needs_among(files, NameSet([]), brief=brief)
                if need.kind not in ("skill", "file") or (need.kind, need.basis) == ("file", "text")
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
        named = [
            each.name
            for each in statuses
            if each.skill == name and each.kind == "file" and not each.met
        ]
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
            with ignoring(*UNAVAILABLE, "policy", "limit", "unsafe-archive"), suppress(OSError):
                self._siblings[key] = Siblings(locked_source(self._store, self._fetcher, entry))
        siblings = self._siblings[key]
        return (
            SkillLocation(spec_of(self._store, entry), siblings, entry.folder) if siblings else None
        )


def _stamp_of_listing(source: Source) -> str | None:
    """Stamp a source that is a folder. None for any other, or if a file has only just changed."""
    nodes = source.nodes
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
    sent = stored.intersection(shipped)
    # The answer for the whole store is kept, so for most of it that is the quicker one.
    chosen = None if len(sent) > len(stored) / 2 else sorted(sent)
    with open_content_cache(store) as cache, stored_needs(store, cache) as needs:
        statuses = needs.statuses(chosen, brief=True)
    required = {each.met_by for each in statuses if each.met_by and each.skill in sent}
    return sorted(required.difference(shipped))
