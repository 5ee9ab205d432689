"""Which catalogs count, and their listings, from the cache where that is fresh."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.engine.catalogs.index import Catalog, CatalogListing, key_of, read_cached
from skillctl.formats.source.spec import SourceSpec
from skillctl.formats.source.syntax import parse, parse_remote
from skillctl.sources.packages import npm, python
from skillctl.store.config import read_config
from skillctl.store.layout import DEFAULT_NAME
from skillctl.store.policy import policy_of
from skillctl.store.store import Store


class Catalogs:
    """The listings of every catalog that answers, and the errors of those that do not."""

    def __init__(self, store: Store, named: Sequence[str], refresh: bool, offline: bool) -> None:
        self._store = store
        self._policy = policy_of(store)
        self.failed: dict[str, SkillError] = {}
        catalogs = _distinct([*self._packages(), *self._chosen(named)])
        self.listings = list(map(self._allowed_part, self._listings(catalogs, refresh, offline)))

    def allows(self, spec: SourceSpec) -> bool:
        if refusal := self._policy.refusal_of(spec.location):
            report.debug(refusal.message)
        return refusal is None

    def _allowed_part(self, listing: CatalogListing) -> CatalogListing:
        """Drop the skills whose source the policy refuses. A cached listing predates the policy."""
        sources = {each.source for each in listing.entries} - {""}
        refused = set(filter(self._policy.refusal_of, sources))
        return listing._replace(entries=[a for a in listing.entries if a.source not in refused])

    def _chosen(self, named: Sequence[str]) -> Iterator[Catalog]:
        configured, built_in = _configured(self._store)
        known = built_in | configured
        if not named:
            yield from self._usable(configured, built_in)
        for typed in named:
            # Slow to import, and the cached catalogs need none of it.
            from skillctl.engine.resolve.sources import parse_typed

            source = known[typed] if typed in known and not os.path.lexists(typed) else typed
            root = self._store.root.parent
            spec = parse_typed(self._store, typed) if source == typed else parse(source, root)
            self._policy.check_source(spec)
            yield Catalog(spec.location, spec, source)

    def _usable(self, configured: dict[str, str], built_in: dict[str, str]) -> list[Catalog]:
        catalogs = []
        for name, typed in configured.items():
            try:
                spec = parse(typed, self._store.root.parent)
                catalogs.append(Catalog(name, spec, typed))
            except SkillError as error:
                self.failed[name] = error
        catalogs += [
            Catalog(typed, parse_remote(typed), typed, is_implied=True)
            for typed in built_in.values()
        ]
        allowed = [each for each in catalogs if self.allows(each.spec)]
        if catalogs and not allowed:
            message = (
                "the policy allows none of the catalogs; name others in [catalogs] of skillctl.toml"
            )
            report.warn("skipped", message)
        return allowed

    def _packages(self) -> Iterator[Catalog]:
        folders = self._store.project_folders()
        for package in (*python.installed(folders), *npm.with_skills(folders)):
            spec = SourceSpec("package", package.location, package.location)
            if package.folders and self.allows(spec):
                edition = str((package.version, package.folders))
                yield Catalog(package.location, spec, is_implied=True, edition=edition)

    def _listings(
        self, catalogs: list[Catalog], refresh: bool, offline: bool
    ) -> list[CatalogListing]:
        listings: dict[Catalog, CatalogListing | None] = {}
        due = []
        for catalog in catalogs:
            listings[catalog], is_fresh = read_cached(catalog)
            is_reachable = catalog.is_here or not offline
            if listings[catalog] is None or (is_reachable and (refresh or not is_fresh)):
                due.append(catalog)
        if due:
            from skillctl.engine.catalogs.fetch import read_all

            for catalog, outcome in zip(due, read_all(self._store, due, offline), strict=True):
                listings[catalog] = self._settled(catalog, outcome, listings[catalog])
        return [each for each in listings.values() if each]

    def _settled(
        self, catalog: Catalog, outcome: CatalogListing | SkillError, older: CatalogListing | None
    ) -> CatalogListing | None:
        """Take a new listing or, if a remote catalog failed, the one that it gave last."""
        if isinstance(outcome, CatalogListing):
            return outcome
        if catalog.edition and outcome.code == "no-skills":
            report.debug(outcome.message)
            return None
        older = None if catalog.is_here else older
        message = outcome.message + ("; an older listing answers" if older else "")
        self.failed[catalog.name] = SkillError(outcome.code, message, outcome.hint)
        return older


def _distinct(catalogs: list[Catalog]) -> list[Catalog]:
    first: dict[str, Catalog] = {}
    for catalog in catalogs:
        first.setdefault(key_of(catalog), catalog)
    return list(first.values())


def _configured(store: Store) -> tuple[dict[str, str], dict[str, str]]:
    """Give the project's and the user's catalogs, and the built-in ones that count beside them."""
    found: dict[str, str] = {}
    keeps_built_in = None
    for each in (store, Store(Path.home() / DEFAULT_NAME)):
        config = read_config(each.root)
        if keeps_built_in is None:
            keeps_built_in = config.builtin_catalogs
        for name, source in config.catalogs.items():
            beside = os.path.join(each.root.parent, source)
            is_folder = source.startswith(".") or os.path.exists(beside)
            found.setdefault(name, beside if is_folder else source)
    if keeps_built_in is None:
        keeps_built_in = not found
    return found, _built_in() if keeps_built_in else {}


def _built_in() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("builtin.toml").read_text(encoding="utf-8"))
