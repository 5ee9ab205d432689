"""cache: find or empty the per-user cache."""

from typing import Literal

from skillctl.base import userdirs
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.writing import delete
from skillctl.base.results import Result
from skillctl.store.layout import Store

# Only these are deleted, since the cache may have been pointed at a folder that holds more.
_PARTS = ("git", "web", "headers", "search", "bytecode")


class Cache(Result):
    path: str
    # In bytes, after `clean`.
    freed: int | None = None


def cache(_: Store, /, action: Literal["dir", "clean"] = "dir", *, dry_run: bool = False) -> Cache:
    """Find or empty the per-user cache, which all stores share."""
    path = str(userdirs.cache_dir())
    return Cache(path=path, freed=_clean(dry_run)) if action == "clean" else Cache(path=path)


def _clean(dry_run: bool) -> int:
    freed = 0
    for part in (userdirs.cache_dir() / name for name in _PARTS):
        if part.exists():
            freed += sum(node.size for node in read_tree(part).values())
            if not dry_run:
                delete(part)
    return freed
