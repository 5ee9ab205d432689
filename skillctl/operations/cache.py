"""cache clean."""

from skillctl.base import userdirs
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.writing import delete

# Only these are deleted, since the cache may have been pointed at a folder that holds more.
_PARTS = ("git", "web", "headers", "search", "bytecode")


def clean_cache(*, dry_run: bool = False) -> int:
    """Returns the bytes freed."""
    freed = 0
    for part in (userdirs.cache_dir() / name for name in _PARTS):
        if part.exists():
            freed += sum(node.size for node in read_tree(part).values())
            if not dry_run:
                delete(part)
    return freed
