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
from skillctl.engine.upstream.outdated import NewSkill, UpstreamReport
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store


class UpstreamStatus(Record):
    name: str
    state: str
    commit: str | None
    latest: str | None
    newer_tags: list[str]
    # The lock entry as it is, and as an update would make it.
    entries: tuple[Entry | None, Entry] = internal()


class Outdated(Result):
    skills: list[UpstreamStatus]
    new: list[NewSkill]
    # The followed skills that have left their library.
    retired: list[Named]
    failed: list[Failure]


def outdated(store: Store, names: Iterable[str] = (), *, check: bool = False) -> Outdated:
    """Ask each skill's source what it holds now. With `check`, work for `update` fails."""
    with fetcher_for(store) as fetcher:
        survey = UpstreamReport(
            store, fetcher, locked_states(store, typed := as_list(names)), typed
        )
        new = survey.news()
    failed = {each.installed.name: each.error for each in survey.upstreams if each.error}
    failed |= survey.failed
    skills = list(map(_described, survey.upstreams))
    has_work = survey.new or survey.retired or any(each.state == "outdated" for each in skills)
    return Outdated(
        skills=skills,
        new=new,
        retired=named(each.name for each in survey.retired),
        failed=failures(failed),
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
        entries=(locked, upstream.entry),
    )
