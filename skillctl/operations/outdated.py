"""outdated: which skills have changed upstream."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from skillctl.base.errors import UNAVAILABLE, ignoring
from skillctl.base.names import as_list
from skillctl.base.results import (
    Failure,
    Named,
    Record,
    StoreResult,
    by_cause,
    failures,
    internal,
    named,
)
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.monorepo import named_in_every_store
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.status import locked_states
from skillctl.engine.upstream.latest import Upstream
from skillctl.engine.upstream.locked import spec_of
from skillctl.engine.upstream.survey import (
    Known,
    NewerTag,
    Survey,
    survey_sources,
    way_to_successor,
)
from skillctl.formats.header import deprecation_in
from skillctl.sources.discovery import discover
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.skill_folders import skill_folders
from skillctl.store.lockfile import Entry
from skillctl.store.revoked import warn_of_revoked
from skillctl.store.store import Store


class NewSkill(Record):
    name: str
    source: str
    followed: bool


class UpstreamStatus(Record):
    name: str
    state: str
    commit: str | None
    latest: str | None
    tag: str | None
    latest_tag: str | None
    newer_tags: list[str]
    # For a skill that is gone under this name.
    renamed_to: str | None
    is_guess: bool = internal()
    deprecated: str | None
    # The lock entry as it is, and as an update would make it.
    entries: tuple[Entry | None, Entry] = internal()


class Outdated(StoreResult):
    skills: list[UpstreamStatus]
    new: list[NewSkill]
    # The followed skills that have left their library.
    retired: list[Named]
    failed: list[Failure]
    newer_tags: Sequence[NewerTag] = internal(default=())
    # How to move to each renamed skill that `update` does not move to by itself.
    ways: Mapping[str, str] = internal(default={})


def outdated(
    store: Store, names: Iterable[str] = (), *, check: bool = False, recursive: bool = False
) -> Outdated:
    """Ask each skill's source what it holds now. `check` fails if `update` has work to do."""
    typed = as_list(names)
    if recursive:
        empty = Outdated(skills=[], new=[], retired=[], failed=[])
        return named_in_every_store(store, typed, partial(outdated, check=check), empty)
    with fetcher_for(store) as fetcher:
        survey = survey_sources(store, fetcher, locked_states(store, typed), typed)
        new = [
            NewSkill(name=each.candidate.name, source=each.opened.spec.location, followed=True)
            for each in survey.new
        ]
        if not typed:
            new += _news_of_other_sources(store, fetcher, survey)
        skills = list(map(_described, survey.upstreams))
    failed = {each.installed.name: each.error for each in survey.upstreams if each.error}
    failed |= survey.failed
    is_outdated = any(each.state == "outdated" for each in skills)
    revoked = warn_of_revoked(store, {each.name for each in skills})
    has_work = is_outdated or revoked or survey.new or survey.retired or survey.carried
    renamed = [
        e for e in survey.upstreams if e.successor and e.installed.name not in survey.carried
    ]
    return Outdated(
        skills=skills,
        new=new,
        retired=named(each.name for each in survey.retired),
        failed=failures(failed),
        newer_tags=survey.newer_tags(survey.upstreams),
        ways={each.installed.name: way_to_successor(store, each) for each in renamed},
        errors=by_cause("could not check", failed),
        passed=not (check and has_work),
    )


def _news_of_other_sources(store: Store, fetcher: Fetcher, survey: Survey) -> Iterator[NewSkill]:
    """Name the skills that sources which are not followed have gained since the locked commits."""
    by_source: dict[str, list[Entry]] = {}
    for installed, state, *_ in survey.upstreams:
        entry = installed.entry
        if entry and entry.commit and state in ("current", "outdated"):
            by_source.setdefault(entry.source, []).append(entry)
    known = Known(store, survey.entries, survey.upstreams)
    for each in survey.upstreams:
        if each.successor:
            known.add(each.successor.entry)
    for source, entries in by_source.items():
        if not survey.libraries.at(source):
            with ignoring(*UNAVAILABLE):
                for skill in filter(known.is_new, _since_locked(store, fetcher, entries)):
                    yield NewSkill(name=skill.candidate.name, source=source, followed=False)


def _since_locked(store: Store, fetcher: Fetcher, entries: list[Entry]) -> list[Choice]:
    spec = spec_of(store, entries[0])
    newest, commits = fetcher.open(spec), {each.commit or "" for each in entries}
    if newest.source.commit in commits:
        return []
    fetcher.repository(spec).fetch_commits(commits)
    locked = (fetcher.at_commit(spec, commit) for commit in commits)
    old = {folder for source in locked for folder in skill_folders(source, "")}
    # Listing is cheap, and reading every header is not.
    added = skill_folders(newest.source, "").keys() - old
    names = {folder.rpartition("/")[2] for folder in old}
    return [
        Choice(newest, each)
        for each in (discover(newest.source) if added else ())
        if each.folder in added and each.status == "offered" and each.folder_name not in names
    ]


def _described(upstream: Upstream) -> UpstreamStatus:
    locked = upstream.locked
    # An edited skill that a teammate's update has yet to reach.
    is_behind = upstream.installed.state == "modified" and upstream.installed.is_behind
    catches_up = is_behind and upstream.state in ("current", "pinned")
    return UpstreamStatus(
        name=upstream.installed.name,
        state="outdated" if catches_up else upstream.state,
        commit=locked.commit if locked else None,
        latest=upstream.entry.commit,
        tag=locked.tag if locked else None,
        latest_tag=upstream.entry.tag,
        newer_tags=list(upstream.newer_tags),
        renamed_to=upstream.successor.skill.name if upstream.successor else None,
        is_guess=bool(upstream.successor and upstream.successor.is_guess),
        deprecated=deprecation_in(upstream.tree or upstream.installed.tree),
        entries=(locked, upstream.entry),
    )
