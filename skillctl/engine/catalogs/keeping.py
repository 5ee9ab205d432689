"""Keeping a catalog's listing in the cache: a line of JSON for its skills, one for their text."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from skillctl.base import userdirs
from skillctl.base.version import __version__
from skillctl.engine.catalogs.model import Advert, Catalog, CatalogListing

_FORMAT = 1
_FRESH_SECONDS = 24 * 60 * 60
_DAMAGE = (OSError, ValueError, TypeError, RecursionError)


class Recalled(NamedTuple):
    listing: CatalogListing
    is_fresh: bool


def key_of(catalog: Catalog) -> str:
    spec = catalog.spec
    # A local source's location depends on the store, and a remote address may hold a password.
    where = spec.address if os.path.isabs(spec.address) else spec.location
    parts = (where, spec.ref, spec.path, spec.skill, catalog.edition)
    return userdirs.key_for(_FORMAT, __version__, *parts)


def _place(catalog: Catalog) -> Path:
    return userdirs.cache_dir() / "catalogs" / f"{key_of(catalog)}.jsonl"


def recall(catalog: Catalog) -> Recalled | None:
    """Read a cached listing. It is fresh for a day, or until one of its local headers changes."""
    path = _place(catalog)
    with suppress(*_DAMAGE), open(path, "rb") as file:
        age = time.time() - os.fstat(file.fileno()).st_mtime
        rows, stamps = json.loads(file.readline())
        listing = CatalogListing(
            catalog, [Advert(*row) for row in rows], cache(partial(_bodies, path))
        )
        is_unchanged = all(_stamp(place) == stamp for place, stamp in dict(stamps).items())
        return Recalled(listing, is_unchanged and abs(age) < _FRESH_SECONDS)
    return None


def remember(listing: CatalogListing, places: Iterable[str]) -> None:
    """Cache a listing. It goes stale when one of the local `places` changes."""
    from skillctl.base.filetree.deleting import own_place, replacing

    stamps = {place: _stamp(place) for place in places}
    path = _place(listing.catalog)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, own_place, durable=False) as file:
            for line in ([listing.adverts, stamps], listing.bodies()):
                file.write(f"{json.dumps(line)}\n".encode())


def _bodies(path: Path) -> dict[str, str]:
    with suppress(*_DAMAGE), open(path, "rb") as file:
        file.readline()
        return dict(json.loads(file.readline()))
    return {}


def _stamp(place: str) -> int:
    try:
        return os.stat(place).st_mtime_ns
    except OSError:
        return 0
