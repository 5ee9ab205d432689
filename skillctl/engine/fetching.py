"""The fetcher for a store."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from skillctl.base import oslock, userdirs
from skillctl.links.records import FOREIGN, read_records
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import Store


@contextmanager
def fetcher_for(store: Store, *, offline: bool = False) -> Iterator[Fetcher]:
    """Open sources, but never an agent's copy: it may hold the user's edits."""

    def own_folders() -> Iterator[Path]:
        yield store.root
        for agent, copies in read_records(store).items():
            if folder := store.agent_folder(agent):
                yield from (folder / name for name in copies if FOREIGN not in copies[name])

    with ExitStack() as stack:
        # A cache that cannot be written cannot be cleaned either.
        with suppress(OSError):
            stack.enter_context(cache_lock(shared=True))
        yield stack.enter_context(Fetcher(own_folders, offline))


def cache_lock(*, shared: bool) -> AbstractContextManager[bool]:
    """Commands that fetch share the cache, and `cache clean` waits until it has it alone."""
    userdirs.cache_dir().mkdir(parents=True, exist_ok=True)
    return oslock.locked(userdirs.cache_dir() / ".skillctl-lock", shared=shared)
