"""What the sources hold now: each skill's upstream, and what followed libraries add and retire."""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import is_below
from skillctl.base.hints import command
from skillctl.engine.resolve.plugins import elsewhere
from skillctl.engine.resolve.resolver import TargetStore, select
from skillctl.engine.resolve.selection import Choice, Excludes
from skillctl.engine.resolve.siblings import SkillLocation
from skillctl.engine.resolve.sources import open_spec
from skillctl.engine.upstream.follow import Followed, Libraries
from skillctl.engine.upstream.latest import Upstream, UpstreamChecker
from skillctl.engine.upstream.locked import spec_of
from skillctl.engine.upstream.merge_base import with_likely_base
from skillctl.engine.upstream.other_source import in_other_source
from skillctl.engine.upstream.ranges import Ranges
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import SourceSpec, spell_pick
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.sources.gaps import submodules
from skillctl.sources.git import refs
from skillctl.sources.skill_folders import skill_folders
from skillctl.store import lookup
from skillctl.store.layout import CONFIG, LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.selectors import Selectors
from skillctl.store.state import SkillState
from skillctl.store.store import Store

_MAYBE_A_SUBMODULE = "If it is a submodule, run `git submodule update --init`. Nothing was retired."


class NewerTag(NamedTuple):
    """Skills that stay at one ref, and the command that takes them to the newest tag."""

    names: list[str]
    ref: str | None
    command: str


class Survey(NamedTuple):
    entries: dict[str, Entry]
    libraries: Libraries
    upstreams: list[Upstream]
    # The updates that take followed skills to what a marketplace has renamed them to.
    carried: dict[str, Upstream]
    # The libraries that were asked about and could be read, their new skills, and the errors.
    reached: list[Followed]
    new: list[Choice]
    failed: dict[str, SkillError]

    @property
    def retired(self) -> list[SkillState]:
        """The followed skills that have left their library."""
        gone = (
            e for e in self.upstreams if e.state == "gone" and e.installed.name not in self.carried
        )
        return [e.installed for e in gone if self.libraries.covering(e.installed.name, e.entry)]

    def is_excepted(self, location: SkillLocation, candidate: Candidate) -> bool:
        libraries = self.libraries.at(location.spec.location)
        return any(Excludes(each.table.excepted).covers(candidate) for each in libraries)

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
            found.append(
                NewerTag(names, ref, command("update", *targets, to=refs.ref_like(ref, newest)))
            )
        return found


def survey_sources(
    store: Store,
    fetcher: Fetcher,
    found: list[SkillState],
    typed: list[str],
    to: str | None = None,
    source: str | None = None,
) -> Survey:
    """Ask the sources. With `source`, the skills are looked for there instead of in their own."""
    entries, libraries = read_lock(store.root / LOCK).skills, Libraries(store)
    if source is not None:
        moved = in_other_source(store, fetcher, found, source)
        return Survey(entries, libraries, moved, {}, [], [], {})
    edited_refs = {} if to else libraries.edited_refs(entries)
    by_ref: dict[str | None, list[SkillState]] = {}
    for each in found:
        ref = edited_refs.get(each.name, to)
        by_ref.setdefault(ref, []).append(with_likely_base(store, fetcher, each))
    submodules_of = cache(partial(_submodules, fetcher))
    upstreams = [
        _unless_unavailable(submodules_of, libraries, upstream, to)
        for ref, group in by_ref.items()
        for upstream in UpstreamChecker(store, fetcher, ref).check(group, typed)
    ]
    upstreams.sort(key=lambda each: each.installed.name)
    known = Known(store, entries, upstreams)
    survey = Survey(
        entries, libraries, upstreams, _carried(libraries, upstreams, known), [], [], {}
    )
    # Naming some skills of a library asks for no others; naming the library does.
    is_named = Selectors(store.root).test_of(e for e in typed if e == "*" or e.startswith("from:"))
    for followed in libraries.all:
        if typed and not is_named("", followed.spec.location):
            continue
        try:
            new = filter(known.is_new, _on_offer(store, fetcher, followed, to))
            survey.new.extend(filter(None, map(Ranges(store, fetcher).best_choice, new)))
            survey.reached.append(followed)
        except SkillError as error:
            if all(e.error is None or e.error.message != error.message for e in upstreams):
                survey.failed[followed.table.source] = error
    return survey


class Known:
    """The skills that are installed or archived, also at the paths that they have moved to."""

    def __init__(self, store: Store, entries: dict[str, Entry], upstreams: list[Upstream]) -> None:
        self._store, self._entries = store, entries
        self._sources: dict[str, list[str]] = {}
        archived = (lookup.entry_of(store, each) for each in lookup.archives(store))
        for entry in filter(None, (*entries.values(), *(u.entry for u in upstreams), *archived)):
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self._sources.setdefault(entry.path, []).append(entry.source)

    def lacks(self, name: str, path: str, source: str) -> bool:
        is_known = any(same_source(each, source) for each in self._sources.get(path, ()))
        return not is_known and self._store.whitelist.allows(name, source)

    def is_new(self, choice: Choice) -> bool:
        skill, source = choice.candidate, choice.opened.spec.location
        namesake = self._entries.get(skill.name)
        is_locked = namesake is not None and same_source(namesake.source, source)
        plugin = self._entries.get(skill.plugin or "")
        is_locked |= bool(plugin and plugin.plugin and same_source(plugin.source, source))
        return not is_locked and self.lacks(skill.name, skill.path, source)


def _carried(libraries: Libraries, upstreams: list[Upstream], known: Known) -> dict[str, Upstream]:
    """Follow the declared renames of followed skills, unless the new one is unwanted or is here."""
    carried = {}
    for each in upstreams:
        if each.state != "gone" or each.successor is None or each.successor.is_guess:
            continue
        skill, entry, tree, _ = each.successor
        is_wanted = any(
            is_below(skill.folder, spec.path) and not Excludes(table.excepted).covers(skill)
            for table, spec in libraries.covering(each.installed.name, each.entry)
        )
        if is_wanted and known.lacks(skill.name, entry.path, entry.source):
            known.add(entry)
            # A name that the user gave it stays.
            name = None if entry.renamed else skill.name
            update = each._replace(state="outdated", entry=entry, tree=tree, new_name=name)
            carried[each.installed.name] = update
    return carried


def way_to_successor(store: Store, upstream: Upstream) -> str:
    """Give the commands that move a skill to what it was renamed to."""
    assert upstream.successor is not None
    name = upstream.installed.name
    skill, entry, _, _ = upstream.successor
    pick = spell_pick(spec_of(store, entry), skill.name)
    way = f"{command('update', name, source=pick)} moves to it, and keeps your edits"
    if entry.renamed or (store.root / skill.name).exists():
        return way
    return f"{way}; then {command('rename', name, skill.name)} takes its name"


def _unless_unavailable(
    submodules_of: Callable[[SourceSpec], list[str]],
    libraries: Libraries,
    upstream: Upstream,
    to: str | None,
) -> Upstream:
    """Fail a followed skill that only seems gone, as in a submodule that is not checked out."""
    if upstream.state != "gone":
        return upstream
    try:
        for each in libraries.covering(upstream.installed.name, upstream.entry):
            for path in submodules_of(each.moved_to(to)):
                if is_below(upstream.entry.folder, path):
                    message = f"{each.spec.location} lacks the files of its submodule {path}"
                    raise SkillError("source-not-found", message, _MAYBE_A_SUBMODULE)
    except SkillError as error:
        return upstream._replace(state="unknown", error=error)
    return upstream


def _on_offer(store: Store, fetcher: Fetcher, followed: Followed, to: str | None) -> list[Choice]:
    """List the skills of a library that its table asks for."""
    opened = _open_library(fetcher, followed.moved_to(to))
    target, chosen = TargetStore(store, fetcher), {}
    for selector in followed.table.skills:
        wanted = [] if selector == "*" else [selector]
        try:
            for each in select(opened, wanted, prefetch_up_to=0, target=target).chosen:
                chosen[id(each.opened.source), each.candidate.folder] = each
        except SkillError as error:
            if error.code not in ("not-found", "no-skills", "invalid-skill"):
                raise
            message = f"{opened[0].spec.location} has no skill for '{selector}' in {CONFIG}"
            report.warn("no-match", message)
    excepted = Excludes(followed.table.excepted)
    return [each for each in chosen.values() if not excepted.covers(each.candidate)]


def _submodules(fetcher: Fetcher, spec: SourceSpec) -> list[str]:
    return [path for _, source in _open_library(fetcher, spec) for path in submodules(source)]


def _open_library(fetcher: Fetcher, spec: SourceSpec) -> list[Opened]:
    """Open a library. One that shows no skills is refused, or all would count as retired."""
    library = open_spec(fetcher, spec)
    for each in library:
        if (
            each.source.advertised()
            or skill_folders(each.source, each.spec.path)
            or elsewhere(each)
        ):
            return library
    raise SkillError("no-skills", f"{spec.location} has no skills", _MAYBE_A_SUBMODULE)
