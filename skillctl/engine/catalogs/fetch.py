"""Fetching catalogs' headers, several catalogs at once."""

import os
import queue
import threading
from collections.abc import Iterator
from typing import Any

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.ignored import never_searched
from skillctl.base.stamps import paths_below, take_stamps
from skillctl.engine.catalogs.index import (
    Catalog,
    CatalogEntry,
    CatalogListing,
    identity_of,
    write_cached,
)
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.preview import body_in
from skillctl.engine.resolve import plugins
from skillctl.engine.resolve.resolver import TargetStore, select
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.resolve.sources import open_spec
from skillctl.formats.examples import example_requests
from skillctl.formats.source.spec import SourceSpec, spell_pick
from skillctl.search.index import BODY_CHARACTERS
from skillctl.sources.fetcher import Opened
from skillctl.store.store import Store

_AT_ONCE = 8


class _QuietListener(report.Listener):
    """Hears one catalog's work. What is wrong inside a catalog concerns only who installs it."""

    def __init__(self, may_prompt: bool) -> None:
        self._debug = report.heard_here(report.debug)
        self._yield_terminal = report.heard_here(report.yield_terminal)
        self._may_prompt = may_prompt

    def warn(self, code: Any, message: str) -> None:
        self._debug(message)

    def debug(self, message: str) -> None:
        self._debug(message)

    def yield_terminal(self) -> bool:
        return self._may_prompt and self._yield_terminal()


def read_all(
    store: Store, catalogs: list[Catalog], offline: bool
) -> list[CatalogListing | SkillError]:
    done: queue.SimpleQueue[tuple[int, CatalogListing | Exception]] = queue.SimpleQueue()
    turns = threading.Semaphore(_AT_ONCE)

    def work(at: int, listener: report.Listener) -> None:
        try:
            with turns, report.listening(listener), os_errors():
                done.put((at, _read(store, catalogs[at], offline)))
        except Exception as error:
            done.put((at, error))

    for at, catalog in enumerate(catalogs):
        # As daemons they cannot hold up Ctrl-C.
        arguments = (at, _QuietListener(may_prompt=not catalog.is_implied))
        threading.Thread(target=work, args=arguments, daemon=True).start()
    outcomes: dict[int, CatalogListing | SkillError] = {}
    while waiting := [each.name for at, each in enumerate(catalogs) if at not in outcomes]:
        report.progress(f"Fetching {report.some(waiting, 2)}", len(outcomes), len(catalogs))
        try:
            at, outcome = done.get(timeout=0.1)
        except queue.Empty:
            continue
        if not isinstance(outcome, CatalogListing | SkillError):
            raise outcome
        outcomes[at] = outcome
    return [outcomes[at] for at in range(len(catalogs))]


def _read(store: Store, catalog: Catalog, offline: bool) -> CatalogListing:
    bodies: dict[str, str] = {}
    with fetcher_for(store, offline=offline) as fetcher:
        # A package of the project's must not send `find` to the repositories that it lists.
        is_package = catalog.is_implied and catalog.spec.kind == "package"
        opened = [fetcher.open(catalog.spec)] if is_package else open_spec(fetcher, catalog.spec)
        # Every store shares the listing, so it is made for one that holds nothing.
        nobody = TargetStore(Store(userdirs.cache_dir() / "catalogs"))
        selection = select(opened, prefetch_up_to=0, target=nobody)
        entries = []
        for choice in selection.chosen:
            entry = _entry(catalog, choice)
            entries.append(entry)
            bodies[entry.identity] = body_in(choice)[:BODY_CHARACTERS]
    entries += filter(None, (_plugin(catalog, each, store) for each in selection.elsewhere))
    listing = CatalogListing(catalog, entries, lambda: bodies)
    if not offline or catalog.is_here:
        write_cached(listing, take_stamps(_local_paths(catalog, opened)))
    return listing


def _entry(catalog: Catalog, choice: Choice) -> CatalogEntry:
    spec, source = choice.opened
    skill = choice.candidate
    header = skill.header
    assert header is not None
    # A web index lists no files.
    identity = userdirs.key_for(spec.location, skill.folder, header.description)
    if header.file:
        identity = identity_of(source.below(source.resolve(skill.folder) or ""))
    install, origin = _spelled(catalog, spec, skill.name)
    about = (header.name, header.description, header.tags, example_requests(header, {}))
    return CatalogEntry(
        skill.name, *about, install, origin, skill.path, identity, header.deprecation
    )


def _plugin(catalog: Catalog, listed: plugins.Listed, store: Store) -> CatalogEntry | None:
    """Describe a plugin that lives in another repository, in its marketplace's words."""
    plugin = listed.described(store.root.parent)
    if plugin.source is None:
        return None
    path = plugins.PREFIX + plugin.name
    install = _spelled(catalog, listed.marketplace, path)[0]
    identity = userdirs.key_for(plugin.source, plugin.path, plugin.name, plugin.description)
    return CatalogEntry(
        plugin.name, "", plugin.description, [], [], install, plugin.source, path, identity
    )


def _spelled(catalog: Catalog, spec: SourceSpec, skill: str) -> tuple[str, str]:
    """Spell an entry's `install` and `source`."""
    if os.path.isabs(spec.address):
        return "", ""
    return spell_pick(spec, skill, catalog.typed if catalog.spec.literally else ""), spec.location


def _local_paths(catalog: Catalog, opened: list[Opened]) -> Iterator[str]:
    """List the files on this machine that a listing was made from, and the folders around them."""
    if catalog.spec.kind == "local":
        yield from paths_below(catalog.spec.address, never_searched)
        return
    for node in (node for each in opened for node in each.source.nodes.values()):
        if isinstance(node, DiskFile):
            folder = os.path.dirname(node.location)
            yield from (node.location, folder, os.path.dirname(folder))
