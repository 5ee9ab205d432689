"""watch: follow a store's changes, and keep the agents' folders in step with them."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.engine.transaction import refresh_agents
from skillctl.runtime.library.library import Library
from skillctl.runtime.watch.watcher import Change, Watcher
from skillctl.store.layers import Layers
from skillctl.store.store import Store


@contextmanager
def watch(store: Store) -> Iterator[Iterator[Change]]:
    """Give an endless iterator of the changes that are made while the block runs."""
    changes: queue.SimpleQueue[Change] = queue.SimpleQueue()
    with os_errors():
        watcher = Watcher(Library(Layers(store)))
    with watcher.running(changes.put):
        _refresh(store, [])
        yield _stream(store, changes)


def _stream(store: Store, changes: queue.SimpleQueue[Change]) -> Iterator[Change]:
    while True:
        try:
            # With a timeout, because on Windows Ctrl-C cannot break an endless wait.
            batch = [changes.get(timeout=1)]
        except queue.Empty:
            continue
        batch += [changes.get() for _ in range(changes.qsize())]
        _refresh(store, [each.name for each in batch])
        yield from batch


def _refresh(store: Store, changed: list[str]) -> None:
    try:
        with os_errors():
            refresh_agents(store, changed)
    except SkillError as error:
        report.warn("links-out-of-step", f"the agents' folders were not refreshed: {error.message}")
