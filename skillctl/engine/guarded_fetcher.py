"""A fetcher that obeys the store's policy."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from skillctl.agents.records import FOREIGN, read_records
from skillctl.base.cache import kept_from_cleaning
from skillctl.formats.source.canonical import is_local
from skillctl.formats.source.spec import SourceSpec
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.store.policy import policy_of
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.sources.git.objects import BlobReader


class _Guarded(Fetcher):
    """Contacts no source that the policy refuses. Local ones are judged at arrival."""

    def __init__(
        self, store: Store, own_folders: Callable[[], Iterable[Path]], offline: bool
    ) -> None:
        super().__init__(own_folders, offline, store.project_folders)
        self._policy = cache(partial(policy_of, store))
        self._passed: set[str] = set()

    def open(self, spec: SourceSpec) -> Opened:
        self._check(spec)
        return super().open(spec)

    def _reader(self, spec: SourceSpec) -> "BlobReader":
        self._check(spec)
        return super()._reader(spec)

    def _check(self, spec: SourceSpec) -> None:
        if not (self.offline or spec.location in self._passed or is_local(spec.location)):
            self._policy().check_source(spec)
            self._passed.add(spec.location)


@contextmanager
def fetcher_for(store: Store, *, offline: bool = False) -> Iterator[Fetcher]:
    """Open sources, but never an agent's copy: it may hold the user's edits."""

    def own_folders() -> Iterator[Path]:
        yield store.root
        for agent, copies in read_records(store).items():
            if folder := store.agent_folder(agent):
                yield from (folder / name for name in copies if FOREIGN not in copies[name])

    with kept_from_cleaning(), _Guarded(store, own_folders, offline) as fetcher:
        yield fetcher
