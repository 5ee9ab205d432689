"""The fetcher for a store."""

from collections.abc import Iterator
from pathlib import Path

from skillctl.links.records import FOREIGN, read_records
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import Store


def fetcher_for(store: Store, *, offline: bool = False) -> Fetcher:
    """Taken for upstream, an agent's copy would turn the user's edits into the pristine version."""

    def own_folders() -> Iterator[Path]:
        yield store.root
        for agent, copies in read_records(store).items():
            if folder := store.agent_folder(agent):
                yield from (folder / name for name in copies if FOREIGN not in copies[name])

    return Fetcher(own_folders, offline)
