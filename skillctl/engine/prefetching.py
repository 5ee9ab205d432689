"""Talking to many repositories at once, and to each as little as possible."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.engine.pristine import spec_of
from skillctl.formats.sourcespec import SourceSpec
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import Store
from skillctl.store.lockfile import Entry

_AT_ONCE = 8


def for_each_repository(
    store: Store,
    fetcher: Fetcher,
    entries: Iterable[Entry],
    work: Callable[[SourceSpec, list[Entry]], None],
) -> None:
    """Do some work for each repository, several at once.

    It is only a head start: whatever fails here is met again, and reported, skill by skill.
    """
    groups: dict[str, tuple[SourceSpec, list[Entry]]] = {}
    for entry in entries:
        with suppress(SkillError):
            if entry.commit is not None:
                spec = spec_of(store, entry)
                # Made here, since the threads must not race to make it.
                fetcher.repository(spec)
                groups.setdefault(spec.address, (spec, []))[1].append(entry)

    def attempt(group: tuple[SourceSpec, list[Entry]]) -> None:
        with suppress(SkillError):
            work(*group)

    if len(groups) < 2:
        list(map(attempt, groups.values()))
        return
    from concurrent.futures import ThreadPoolExecutor

    from skillctl.sources.git.process import stop_all

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            list(pool.map(report.heard_here(attempt), groups.values()))
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            for spec, _ in groups.values():
                fetcher.repository(spec).give_up(SkillError("interrupted", "interrupted"))
            stop_all()
            raise


def fetch_versions(fetcher: Fetcher, spec: SourceSpec, entries: list[Entry]) -> None:
    """Fetch the versions that entries lock: once for the commits, and once for the files."""
    fetcher.repository(spec).fetch_commits(entry.commit for entry in entries if entry.commit)
    sources = [
        (fetcher.at_commit(spec, each.commit), each.folder) for each in entries if each.commit
    ]
    sources[0][0].fetch(node for source, folder in sources for _, node in source.below(folder))


def prefetch_locked(store: Store, fetcher: Fetcher, entries: Iterable[Entry]) -> None:
    for_each_repository(store, fetcher, entries, partial(fetch_versions, fetcher))
