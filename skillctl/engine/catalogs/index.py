"""A catalog's index of its skills, and its cache: a line of JSON for those, one for their text."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from skillctl.base import limits, userdirs
from skillctl.base.filetree.nodes import Node
from skillctl.base.ignored import is_junk
from skillctl.base.stamps import Stamps, are_current
from skillctl.base.version import __version__
from skillctl.formats.source.spec import SourceSpec
from skillctl.store.versions import DAMAGE

_FORMAT = 3
_FRESH_SECONDS = 24 * 60 * 60


class Catalog(NamedTuple):
    name: str
    spec: SourceSpec
    # As it was written, which is the only spelling that a forge's page has.
    typed: str = ""
    # Whether skillctl chose it, and not the user. Then it is not worth a password prompt.
    is_implied: bool = False
    # For a package: its version and its place, which a listing must not outlive.
    edition: str = ""

    @property
    def is_here(self) -> bool:
        """Whether it is on this machine, and so needs no network."""
        return self.spec.kind in ("local", "package")


class CatalogEntry(NamedTuple):
    name: str
    declared_name: str
    description: str
    tags: list[str]
    # The example requests in its header.
    examples: list[str]
    # The argument that installs it. This and `source` are empty in a local catalog, where they
    # depend on the current folder.
    install: str
    source: str
    # Its folder in the source.
    path: str
    # Equal for identical copies, wherever they are.
    identity: str
    deprecation: str | None = None


class CatalogListing(NamedTuple):
    catalog: Catalog
    entries: list[CatalogEntry]
    # The start of each skill's instructions, by identity. Only indexing and previews need them.
    bodies: Callable[[], dict[str, str]]


def identity_of(files: Iterable[tuple[str, Node]]) -> str:
    """Hash a skill's files by the ids that git gives them, so that none has to be fetched."""
    kept = ((path, node) for path, node in files if node.kind != "folder" and not is_junk(path))
    ids = sorted((path, node.content_id() or _blob_id(node)) for path, node in kept)
    return hashlib.sha256(ascii(ids).encode()).hexdigest()[:24]


def _blob_id(node: Node) -> str:
    hashed = hashlib.sha1(b"blob %d\0" % node.size, usedforsecurity=False)
    for chunk in node.chunks():
        hashed.update(chunk)
    return hashed.hexdigest()


def key_of(catalog: Catalog) -> str:
    spec = catalog.spec
    # A local source's location depends on the store, and a remote address may hold a password.
    where = spec.address if os.path.isabs(spec.address) else spec.location
    parts = (where, spec.ref, spec.path, spec.skill, catalog.edition)
    return userdirs.key_for(_FORMAT, __version__, limits.settings(), *parts)


def _cache_path(catalog: Catalog) -> Path:
    return userdirs.cache_dir() / "catalogs" / f"{key_of(catalog)}.jsonl"


def read_cached(catalog: Catalog) -> tuple[CatalogListing | None, bool]:
    """Give the cached listing, and whether it is fresh: under a day old, with no file changed."""
    path = _cache_path(catalog)
    with suppress(OSError, *DAMAGE), open(path, "rb") as file:
        age = time.time() - os.fstat(file.fileno()).st_mtime
        rows, stamps = json.loads(file.readline())
        entries = [CatalogEntry(*row) for row in rows]
        listing = CatalogListing(catalog, entries, cache(partial(_bodies, path)))
        if stamps is not None:
            # JSON has no tuples.
            stamps = {name: tuple(mark) if mark else None for name, mark in stamps.items()}
        return listing, are_current(stamps) and abs(age) < _FRESH_SECONDS
    return None, False


def write_cached(listing: CatalogListing, stamps: Stamps | None) -> None:
    """Cache a listing. It goes stale when the `stamps` of its local files change."""
    from skillctl.base.filetree.delete import own_place, replacing

    path = _cache_path(listing.catalog)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, own_place, durable=False) as file:
            for line in ([listing.entries, stamps], listing.bodies()):
                file.write(f"{json.dumps(line)}\n".encode())


def _bodies(path: Path) -> dict[str, str]:
    with suppress(OSError, *DAMAGE), open(path, "rb") as file:
        file.readline()
        return dict(json.loads(file.readline()))
    return {}
