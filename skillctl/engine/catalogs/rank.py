"""Ranking the installed skills together with those of the catalogs, each skill once."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from skillctl.base import userdirs
from skillctl.base.errors import ignoring
from skillctl.engine.catalogs.index import CatalogEntry, CatalogListing, identity_of, key_of
from skillctl.formats.model import Header
from skillctl.formats.source.canonical import source_key
from skillctl.formats.source.spec import spell_pick
from skillctl.formats.source.syntax import from_lock
from skillctl.search.index import FORMAT, Searchable, namesake
from skillctl.search.ranker import searchable
from skillctl.search.router import Router
from skillctl.store.files import stored_tree
from skillctl.store.layers import Layers
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.scan import StoredSkill, warn_of
from skillctl.store.store import Store


class Hit(NamedTuple):
    name: str
    description: str
    # None for a skill that was written here.
    source: str | None
    install: str
    installed: bool
    read_body: Callable[[], str]
    deprecation: str | None = None


class _Offered(NamedTuple):
    listing: CatalogListing
    listed: CatalogEntry

    @property
    def source(self) -> str:
        return self.listed.source or self.listing.catalog.spec.location

    @property
    def install(self) -> str:
        listed = self.listed
        pick = listed.path if listed.path.startswith("plugin:") else listed.name
        return listed.install or spell_pick(self.listing.catalog.spec, pick)

    @property
    def header(self) -> Header:
        entry = self.listed
        fields = {"examples": entry.examples}
        name = entry.declared_name
        return Header("", name, entry.description, None, None, entry.tags, fields, [])

    def read_body(self) -> str:
        return self.listing.bodies().get(self.listed.identity, "")


class CatalogIndex:
    """Every skill that `find` knows. An installed one stands for its copies in the catalogs."""

    def __init__(self, store: Store, listings: list[CatalogListing]) -> None:
        self._store, self._listings = store, listings
        self._layers = Layers(store, with_disabled=True)
        view = self._layers.recalled_view()
        warn_of(view.problems)
        self._lock = read_lock(store.root / LOCK).skills
        self._installed = {skill.name: skill for skill in view.skills}
        self._documents = {skill.name: searchable(self._layers, skill) for skill in view.skills}
        # For an installed skill, the same skill in a catalog.
        self._twins: dict[str, _Offered] = {}
        self._offered: dict[str, _Offered] = {}
        self._add_offered([_Offered(each, listed) for each in listings for listed in each.entries])

    def _add_offered(self, offered: list[_Offered]) -> None:
        locked = {
            (source_key(entry.source), entry.path): name
            for name, entry in self._lock.items()
            if name in self._installed
        }
        for each in offered:
            if locked and (name := locked.get((source_key(each.source), each.listed.path))):
                self._twins.setdefault(name, each)
        seen = {(each.listed.name, each.listed.identity) for each in self._twins.values()}
        namesakes = Counter[str]()
        for each in offered:
            name, identity = each.listed.name, each.listed.identity
            if (name, identity) not in seen and self._store.whitelist.allows(name):
                seen.add((name, identity))
                namesakes[name] += 1
                key = namesake(name, namesakes[name])
                self._documents[key] = Searchable(key, each.header, identity, each.read_body)
                self._offered[key] = each

    def ranked(self, query: str, limit: int) -> list[Hit]:
        roots = [each.root for each in self._layers.stores] if self._installed else []
        catalogs = [key_of(each.catalog) for each in self._listings if not each.catalog.edition]
        key = userdirs.key_for(FORMAT, "find", self._store.whitelist.patterns, *roots, *catalogs)
        router = Router(userdirs.cache_dir() / "search" / f"{key}.sqlite")
        # Each installed skill may yet turn out to be a copy of one other match.
        matches = router.route(list(self._documents.values()), query, 2 * limit)
        deprecated = {each.name for each in matches if self._deprecation(each.name)}
        matches.sort(key=lambda each: -each.score / (2 if each.name in deprecated else 1))
        hits = self._hits([match.name for match in matches])[:limit]
        # One that matches far better than the rest is still shown, but is never the advice.
        return sorted(hits, key=lambda hit: hit.deprecation is not None)

    def everything(self) -> list[Hit]:
        return self._hits(sorted(self._documents))

    def called(self, name: str) -> list[Hit]:
        return self._hits([key for key in self._documents if key.rstrip("/") == name])

    def _hits(self, keys: list[str]) -> list[Hit]:
        keys = list(dict.fromkeys(map(self._original, keys)))
        hits = {key: self._offer(key) if key in self._offered else self._own(key) for key in keys}
        return [hit._replace(deprecation=self._deprecation(key)) for key, hit in hits.items()]

    def _deprecation(self, key: str) -> str | None:
        if offered := self._offered.get(key):
            return offered.listed.deprecation
        return self._installed[key].header.deprecation

    def _original(self, key: str) -> str:
        """Give the installed skill in place of its copy. Only a namesake's files are compared."""
        offered = self._offered.get(key)
        skill = self._installed.get(offered.listed.name) if offered else None
        if offered and skill and self._identity(skill) == offered.listed.identity:
            self._twins.setdefault(skill.name, offered)
            return skill.name
        return key

    def _identity(self, skill: StoredSkill) -> str:
        with ignoring("limit"), suppress(OSError):
            return identity_of(stored_tree(self._store, skill.folder).items())
        return ""

    def _offer(self, key: str) -> Hit:
        each = self._offered[key]
        name, description = each.listed.name, each.listed.description
        return Hit(name, description, each.source, each.install, False, each.read_body)

    def _own(self, name: str) -> Hit:
        document = self._documents[name]
        source, install = self._origin(name)
        return Hit(name, document.header.description, source, install, True, document.read_body)

    def _origin(self, name: str) -> tuple[str | None, str]:
        """Give an installed skill's source, and the argument that installs it."""
        entry = self._lock.get(name)
        if twin := self._twins.get(name):
            return entry.source if entry else twin.source, twin.install
        if entry:
            base = self._store.root.parent
            with ignoring("invalid-source", "source-not-found"):
                spec = from_lock(entry.source, entry.ref, bool(entry.commit), base)
                return entry.source, spell_pick(spec, entry.folder or name)
        return None, name
