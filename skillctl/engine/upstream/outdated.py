"""Outdated, new and retired skills, for `outdated` and `update`."""

from collections import Counter
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.cache import CacheFile
from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import is_below
from skillctl.base.hints import command
from skillctl.base.names import fold
from skillctl.base.results import Record
from skillctl.engine.install.prepare import copied
from skillctl.engine.resolve.plugins import elsewhere
from skillctl.engine.resolve.resolver import TargetStore, select
from skillctl.engine.resolve.selection import Choice, Excludes
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.resolve.sources import open_sources, open_spec
from skillctl.engine.upstream.follow import Followed, followed_in
from skillctl.engine.upstream.latest import Upstream, UpstreamChecker
from skillctl.engine.upstream.locked import spec_of
from skillctl.engine.upstream.merge_base import with_likely_base
from skillctl.formats.header import deprecation_in
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import spell_pick
from skillctl.sources.discovery import Candidate, discover
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.sources.gaps import submodules
from skillctl.sources.skill_folders import skill_folders
from skillctl.store import lookup
from skillctl.store.config import read_config
from skillctl.store.layout import CONFIG, LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.selectors import Selectors
from skillctl.store.state import SkillState
from skillctl.store.store import Store


class NewSkill(Record):
    name: str
    source: str
    followed: bool


class NewerTag(NamedTuple):
    """Skills that stay at one ref, and the command that takes them to the newest tag."""

    names: list[str]
    ref: str | None
    command: str


class UpstreamReport:
    """What the sources hold now: each skill's upstream, the new skills, and the retired ones."""

    def __init__(
        self,
        store: Store,
        fetcher: Fetcher,
        found: list[SkillState],
        typed: list[str],
        to: str | None = None,
        source: str | None = None,
    ) -> None:
        """With `source`, the skills are looked for there instead of in their own sources."""
        self._store, self._fetcher, self._to = store, fetcher, to
        self.entries = read_lock(store.root / LOCK).skills
        self._libraries = followed_in(store, read_config(store.root).follow)
        if source is None:
            # Naming some skills of a library asks for no others; naming the library does.
            self.followed = [e for e in self._libraries if not typed or self._is_named(e, typed)]
            upstreams = self._check(found, typed)
        else:
            self.followed = []
            upstreams = _in_new_source(store, fetcher, found, source)
        self.upstreams = [self._unless_unavailable(each) for each in upstreams]
        self.failed: dict[str, SkillError] = {}
        self._unreached: set[str] = set()
        # The updates that take followed skills to what they were renamed to, by their names here.
        self.carried = self._carried()
        self.new = [choice for each in self.followed for choice in self._new_in(each)]
        self._mentions_others = not typed
        self._told = CacheFile("news", store.root, 1)
        # The skills of sources that are not followed, each with its source, that were new once.
        self._old_news: set[tuple[str, str]] = self._told.load() or set()

    def _is_named(self, followed: Followed, typed: list[str]) -> bool:
        wide = [each for each in typed if each == "*" or each.startswith("from:")]
        return Selectors(self._store.root).test_of(wide)("", followed.spec.location)

    def is_followed(self, installed: SkillState) -> bool:
        if installed.entry is None:
            return False
        return bool(self._covering(installed.name, installed.entry))

    def _covering(self, name: str, entry: Entry) -> list[Followed]:
        return [each for each in self._libraries if each.covers(name, entry)]

    def _libraries_at(self, source: str) -> list[Followed]:
        return [each for each in self._libraries if same_source(each.spec.location, source)]

    def is_excepted(self, location: SkillLocation, candidate: Candidate) -> bool:
        libraries = self._libraries_at(location.spec.location)
        return any(Excludes(each.table.excepted).covers(candidate) for each in libraries)

    def is_reached(self, followed: Followed) -> bool:
        """Whether the library could be read, at the ref that is asked for."""
        return followed.table.key not in self._unreached

    @cached_property
    def retired(self) -> list[SkillState]:
        """The followed skills that have left their library."""
        gone = (each.installed for each in self.upstreams if each.state == "gone")
        return [each for each in gone if self.is_followed(each) and each.name not in self.carried]

    def _carried(self) -> dict[str, Upstream]:
        """Follow the renames of followed skills, unless the new skill is unwanted or is here."""
        carried: dict[str, Upstream] = {}
        for each in self.upstreams:
            if each.state != "gone" or each.successor is None:
                continue
            skill, entry, tree, _ = each.successor
            is_wanted = self._store.whitelist.allows(skill.name, entry.source) and any(
                is_below(skill.folder, spec.path) and not Excludes(table.excepted).covers(skill)
                for table, spec in self._covering(each.installed.name, each.entry)
            )
            sources = self._known.setdefault(entry.path, [])
            if is_wanted and not any(same_source(known, entry.source) for known in sources):
                sources.append(entry.source)
                update = each._replace(state="outdated", entry=entry, tree=tree)
                carried[each.installed.name] = update
        return carried

    def way_to_successor(self, upstream: Upstream) -> str:
        """Give the commands that move a skill to what it was renamed to."""
        assert upstream.successor is not None
        name = upstream.installed.name
        skill, entry, _, _ = upstream.successor
        pick = spell_pick(spec_of(self._store, entry), skill.name)
        way = f"{command('update', name, source=pick)} moves to it, and keeps your edits"
        if entry.renamed or (self._store.root / skill.name).exists():
            return way
        return f"{way}; then {command('rename', name, skill.name)} takes its name"

    def newer_tags(self, upstreams: list[Upstream]) -> list[NewerTag]:
        groups: dict[tuple[str, str | None, str], list[str]] = {}
        for each in upstreams:
            if each.newer_tags:
                key = (each.entry.source, each.entry.ref, each.newer_tags[-1])
                groups.setdefault(key, []).append(each.installed.name)
        totals = Counter(entry.source for entry in self.entries.values())
        found = []
        for (source, ref, newest), names in groups.items():
            # `from:` would also move the source's skills that are on another ref.
            targets = [f"from:{source}"] if 1 < len(names) == totals[source] else names
            found.append(NewerTag(names, ref, command("update", *targets, to=newest)))
        return found

    def _unless_unavailable(self, upstream: Upstream) -> Upstream:
        """Fail a followed skill that only seems gone, as in a submodule that is not checked out."""
        if upstream.state != "gone":
            return upstream
        try:
            for each in self._covering(upstream.installed.name, upstream.entry):
                _check_available(self._open(each), upstream.entry.folder)
        except SkillError as error:
            return upstream._replace(state="unknown", error=error)
        return upstream

    def _open(self, followed: Followed) -> list[Opened]:
        return open_spec(self._fetcher, followed.spec._replace(ref=self.ref_of(followed)))

    def _check(self, found: list[SkillState], typed: list[str]) -> list[Upstream]:
        edited_refs = {} if self._to else self._edited_refs()
        by_ref: dict[str | None, list[SkillState]] = {}
        for installed in found:
            ref = edited_refs.get(installed.name, self._to)
            installed = with_likely_base(self._store, self._fetcher, installed)
            by_ref.setdefault(ref, []).append(installed)
        upstreams = []
        for ref, group in by_ref.items():
            upstreams += UpstreamChecker(self._store, self._fetcher, ref).check(group, typed)
        return sorted(upstreams, key=lambda each: each.installed.name)

    def _edited_refs(self) -> dict[str, str]:
        """Give the ref that each skill moves to because its table's ref was edited by hand."""
        refs: dict[str, str] = {}
        for each in self._libraries:
            own = {n: e for n, e in self.entries.items() if e.commit and each.covers(n, e)}
            if all(entry.ref != each.spec.ref for entry in own.values()):
                refs |= dict.fromkeys(own, each.spec.ref or "HEAD")
        return refs

    def ref_of(self, followed: Followed) -> str | None:
        if not self._to or followed.spec.kind in ("local", "web"):
            return followed.spec.ref
        return None if self._to == "HEAD" else self._to.removeprefix("#")

    def _new_in(self, followed: Followed) -> list[Choice]:
        try:
            opened = self._open(followed)
            _check_available(opened)
            chosen = {
                (id(choice.opened.source), choice.candidate.folder): choice
                for selector in followed.table.skills
                for choice in self._chosen(opened, selector)
            }
        except SkillError as error:
            self._unreached.add(followed.table.key)
            reported = {each.error.message for each in self.upstreams if each.error}
            if error.message not in reported:
                self.failed[followed.table.source] = error
            return []
        excepted = Excludes(followed.table.excepted)
        return [c for c in chosen.values() if not excepted.covers(c.candidate) and self._is_new(c)]

    def _chosen(self, opened: list[Opened], selector: str) -> list[Choice]:
        target = TargetStore(self._store, self._fetcher)
        wanted = [] if selector == "*" else [selector]
        try:
            return select(opened, wanted, prefetch_up_to=0, target=target).chosen
        except SkillError as error:
            if error.code not in ("not-found", "no-skills", "invalid-skill"):
                raise
            message = f"{opened[0].spec.location} has no skill for '{selector}' in {CONFIG}"
            report.warn("no-match", message)
            return []

    @cached_property
    def _known(self) -> dict[str, list[str]]:
        """The sources that each path is installed or archived from, also where it has moved to."""
        archived = (lookup.entry_of(self._store, each) for each in lookup.archives(self._store))
        known: dict[str, list[str]] = {}
        for entry in (*self.entries.values(), *(u.entry for u in self.upstreams), *archived):
            if entry is not None:
                known.setdefault(entry.path, []).append(entry.source)
        return known

    def _is_new(self, choice: Choice) -> bool:
        name, source = choice.candidate.name, choice.opened.spec.location
        sources = list(self._known.get(choice.candidate.path, ()))
        if name in self.entries:
            sources.append(self.entries[name].source)
        is_known = any(same_source(each, source) for each in sources)
        return not is_known and self._store.whitelist.allows(name, source)

    def news(self) -> list[NewSkill]:
        """List the new skills of followed sources, and those since the locked commits of others."""
        news = [
            NewSkill(name=c.candidate.name, source=c.opened.spec.location, followed=True)
            for c in self.new
        ]
        if not self._mentions_others:
            return news
        by_source: dict[str, list[Upstream]] = {}
        for each in self.upstreams:
            is_followed = bool(self._libraries_at(each.entry.source))
            if each.entry.commit and each.state in ("current", "outdated") and not is_followed:
                by_source.setdefault(each.entry.source, []).append(each)
        successors = (each.successor for each in self.upstreams if each.successor)
        no_news = self._old_news | {(each.entry.source, each.skill.name) for each in successors}
        for source, upstreams in by_source.items():
            with suppress(SkillError):
                for name in self._since_locked(upstreams):
                    if (source, name) not in no_news:
                        news.append(NewSkill(name=name, source=source, followed=False))
        return news

    def note_as_told(self, news: list[NewSkill]) -> None:
        """Keep these from being news again. An unchanged skill's commit never moves past them."""
        if told := {(each.source, each.name) for each in news if not each.followed}:
            self._told.save(self._old_news | told)

    def _since_locked(self, upstreams: list[Upstream]) -> list[str]:
        spec = spec_of(self._store, upstreams[0].entry)
        newest = self._fetcher.open(spec)
        commits = {each.installed.entry.commit or "" for each in upstreams if each.installed.entry}
        if newest.source.commit in commits:
            return []
        self._fetcher.repository(spec).fetch_commits(commits)
        locked = (self._fetcher.at_commit(spec, commit) for commit in commits)
        old = {folder for source in locked for folder in skill_folders(source, "")}
        # Listing is cheap, and reading every header is not.
        if not (added := skill_folders(newest.source, "").keys() - old):
            return []
        names = {folder.rpartition("/")[2] for folder in old}
        return sorted(
            each.name
            for each in discover(newest.source)
            if each.folder in added and each.status == "offered" and each.folder_name not in names
            if self._is_new(Choice(newest, each))
        )


def deprecation_of(upstream: Upstream) -> str | None:
    """Say how a skill is deprecated, in the version that an update would give it."""
    return deprecation_in(upstream.tree or upstream.installed.tree)


def _check_available(library: list[Opened], folder: str = "") -> None:
    """Refuse a library that shows no skills, or that has a submodule in place of `folder`."""
    hint = "If it is a submodule, run `git submodule update --init`. Nothing was retired."
    for spec, source in library:
        for path in submodules(source):
            if folder and is_below(folder, path):
                message = f"{spec.location} lacks the files of its submodule {path}"
                raise SkillError("source-not-found", message, hint)
    if not any(map(_has_skills, library)):
        raise SkillError("no-skills", f"{library[0].spec.location} has no skills", hint)


def _has_skills(opened: Opened) -> bool:
    spec, source = opened
    return bool(source.advertised() or skill_folders(source, spec.path) or elsewhere(opened))


def _in_new_source(
    store: Store, fetcher: Fetcher, skill_states: list[SkillState], typed: str
) -> list[Upstream]:
    """Find each skill in another source, which then counts as its next version."""
    skill_states = [with_likely_base(store, fetcher, each) for each in skill_states]
    opened = open_sources(store, fetcher, [typed])
    offered = select(opened, prefetch_up_to=0, target=TargetStore(store, fetcher)).chosen
    is_alone = len(skill_states) == 1
    return [_upstream(each, _counterpart(each, offered, is_alone)) for each in skill_states]


def _counterpart(installed: SkillState, offered: list[Choice], is_alone: bool) -> Choice:
    """Take the skill of the same name, else of the same folder's name, else the only one."""
    assert installed.entry is not None
    folder = installed.entry.folder.rpartition("/")[2]
    fitting = (
        [each for each in offered if each.candidate.name == fold(installed.name)]
        or [each for each in offered if folder in (each.candidate.name, each.candidate.folder_name)]
        or (offered if is_alone else [])
    )
    if len(fitting) != 1:
        message = f"no one skill of the new source stands for {installed.name}"
        raise SkillError("not-found", message, "Name it: write the source as SOURCE#@SKILL.")
    return fitting[0]


def _upstream(installed: SkillState, choice: Choice) -> Upstream:
    (spec, source), skill, _ = choice
    old = installed.entry
    assert old is not None
    location = SkillLocation(spec, Siblings(source), skill.folder)
    prepared = copied(location, skill, installed.name, bundles=bool(old.bundled))
    assert prepared.entry is not None
    entry = prepared.entry._replace(digest=digest(prepared.upstream), unknown=old.unknown)
    version = attrgetter("source", "ref", "path", "commit", "digest")
    if version(entry) == version(old):
        return Upstream(installed, "current", old)
    return Upstream(installed, "outdated", entry, prepared.upstream)
