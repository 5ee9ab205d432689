"""outdated: which skills have changed upstream."""

from collections.abc import Iterable

from skillctl.base.names import as_list
from skillctl.base.results import Failure, Record, Result, by_cause, failures
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.states import locked_standings
from skillctl.engine.upstream import Checker, Upstream
from skillctl.store.layout import Store
from skillctl.store.lockfile import Entry


class UpstreamStatus(Record):
    name: str
    state: str
    commit: str | None
    latest: str | None
    newer_tags: list[str]
    # The lock entry as it is, and as an update would make it.
    _entries: tuple[Entry | None, Entry]


class Outdated(Result):
    skills: list[UpstreamStatus]
    failed: list[Failure]


def outdated(store: Store, names: Iterable[str] = (), *, check: bool = False) -> Outdated:
    """Ask each skill's source what it holds now. With `check`, an outdated skill fails."""
    with fetcher_for(store) as fetcher:
        found = Checker(store, fetcher).check(locked_standings(store, as_list(names)))
    failed = {each.standing.name: each.error for each in found if each.error}
    return Outdated(
        skills=list(map(_described, found)),
        failed=failures(failed),
        _errors=by_cause("could not check", failed),
        _passed=not check or all(each.state != "outdated" for each in found),
    )


def _described(upstream: Upstream) -> UpstreamStatus:
    locked = upstream.standing.entry
    return UpstreamStatus(
        name=upstream.standing.name,
        state=upstream.state,
        commit=locked.commit if locked else None,
        latest=upstream.entry.commit,
        newer_tags=list(upstream.newer_tags),
        _entries=(locked, upstream.entry),
    )
