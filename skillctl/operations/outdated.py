"""outdated: which skills have changed upstream."""

from collections.abc import Iterable

from skillctl.base.names import as_list
from skillctl.base.results import (
    Failure,
    Named,
    Record,
    Result,
    by_cause,
    failures,
    internal,
    named,
)
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.status import locked_states
from skillctl.engine.upstream.latest import Upstream
from skillctl.engine.upstream.outdated import NewerTag, NewSkill, UpstreamReport, deprecation_of
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store


class UpstreamStatus(Record):
    name: str
    state: str
    commit: str | None
    latest: str | None
    newer_tags: list[str]
    # For a skill that is gone under this name.
    renamed_to: str | None
    is_guess: bool = internal()
    deprecated: str | None
    # The lock entry as it is, and as an update would make it.
    entries: tuple[Entry | None, Entry] = internal()


class Outdated(Result):
    skills: list[UpstreamStatus]
    new: list[NewSkill]
    # The followed skills that have left their library.
    retired: list[Named]
    failed: list[Failure]
    newer_tags: list[NewerTag] = internal()
    # How to move to each renamed skill that `update` does not move to by itself.
    ways: dict[str, str] = internal()


def outdated(store: Store, names: Iterable[str] = (), *, check: bool = False) -> Outdated:
    """Ask each skill's source what it holds now. `check` fails if `update` has work to do."""
    typed = as_list(names)
    with fetcher_for(store) as fetcher:
        survey = UpstreamReport(store, fetcher, locked_states(store, typed), typed)
        new = survey.news()
        skills = list(map(_described, survey.upstreams))
    failed = {each.installed.name: each.error for each in survey.upstreams if each.error}
    failed |= survey.failed
    is_outdated = any(each.state == "outdated" for each in skills)
    has_work = is_outdated or survey.new or survey.retired or survey.carried
    renamed = [e for e in survey.upstreams if e.successor and not survey.is_followed(e.installed)]
    return Outdated(
        skills=skills,
        new=new,
        retired=named(each.name for each in survey.retired),
        failed=failures(failed),
        newer_tags=survey.newer_tags(survey.upstreams),
        ways={each.installed.name: survey.way_to_successor(each) for each in renamed},
        errors=by_cause("could not check", failed),
        passed=not (check and has_work),
    )


def _described(upstream: Upstream) -> UpstreamStatus:
    locked = upstream.installed.entry
    # An edited skill that a teammate's update has yet to reach.
    is_behind = upstream.installed.state == "modified" and upstream.installed.is_behind
    catches_up = is_behind and upstream.state in ("current", "pinned")
    return UpstreamStatus(
        name=upstream.installed.name,
        state="outdated" if catches_up else upstream.state,
        commit=locked.commit if locked else None,
        latest=upstream.entry.commit,
        newer_tags=list(upstream.newer_tags),
        renamed_to=upstream.successor.skill.name if upstream.successor else None,
        is_guess=bool(upstream.successor and upstream.successor.is_guess),
        deprecated=deprecation_of(upstream),
        entries=(locked, upstream.entry),
    )
