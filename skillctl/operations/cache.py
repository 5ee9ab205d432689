"""cache: find or empty the per-user cache."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from skillctl.base import report, userdirs
from skillctl.base.cache import cache_lock
from skillctl.base.errors import from_os_error
from skillctl.base.filetree.delete import discard, is_leftover, own_place, remove_if_empty
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.results import Result
from skillctl.store.store import Store

# The cache may have been pointed at a folder that holds more. These are the names that skillctl
# gives, in each of its parts.
_OURS = {
    "git": r"[0-9a-f]{24}(\.lock|\.new)?",
    "web": r"sha256-[0-9a-f]{64}\.tar|[0-9a-f]{24}\.download",
    "environments": r"[0-9a-f]{24}(\.lock)?",
    "headers": r"[0-9a-f]{8}",
    "memory": r"[0-9a-f]{8}",
    "news": r"[0-9a-f]{8}",
    "catalogs": r"[0-9a-f]{24}\.jsonl",
    "search": r"[0-9a-f]{24}\.sqlite(-journal|-wal|-shm)?",
    "bytecode": r".*\.[a-z]+-\d+(\.opt-\d)?\.pyc",
}


class Cache(Result):
    path: str
    # In bytes, after `clean`.
    freed: int | None = None


def cache(_: Store, /, action: Literal["dir", "clean"] = "dir", *, dry_run: bool = False) -> Cache:
    """Find or empty the per-user cache, which all stores share."""
    top = userdirs.cache_dir()
    if action != "clean":
        return Cache(path=str(top))
    if dry_run or not top.is_dir():
        return Cache(path=str(top), freed=sum(map(_size, _ours(top))))
    with cache_lock(shared=False):
        return Cache(path=str(top), freed=sum(_delete(each, top) for each in list(_ours(top))))


def _ours(top: Path) -> Iterator[Path]:
    for part, pattern in _OURS.items():
        folder = top / part
        if folder.is_dir() and not is_link(folder):
            # Bytecode is filed under the path of its source.
            for path in folder.rglob("*") if part == "bytecode" else folder.iterdir():
                is_named_so = is_leftover(path.name) or re.fullmatch(pattern, path.name)
                if is_named_so and (path.is_file() or _is_our_folder(part, path)):
                    yield path


def _is_our_folder(part: str, path: Path) -> bool:
    if part == "environments":
        return is_leftover(path.name) or _is_environment(str(path))
    return part == "git" and _is_mirror(path)


def _is_environment(location: str) -> bool:
    return os.path.isfile(f"{location}/pyvenv.cfg")


def _is_mirror(folder: Path) -> bool:
    """Whether a folder has git's files at its top. Somebody's checkout has a .git instead."""
    names = set(os.listdir(folder)) if folder.is_dir() else {".git"}
    return ".git" not in names and (not names or bool(names & {"objects", "refs", "HEAD"}))


def _size(path: Path) -> int:
    return sum(node.size for node in read_tree(path).values())


def _delete(path: Path, top: Path) -> int:
    """Delete one entry of the cache, and return the bytes freed."""
    try:
        size = _size(path)
        # With a proof it is renamed first, so half an environment is never taken for whole.
        if not discard(path, _is_environment if _is_environment(str(path)) else own_place):
            report.warn("kept", f"{path} was kept, since a folder is mounted in it")
            return 0
    except FileNotFoundError:
        return 0
    except OSError as error:
        report.warn("kept", f"{path} was kept: {from_os_error(error)}")
        return 0
    # The parts themselves stay, since commands that take no lock write into them.
    for folder in path.relative_to(top).parents[:-2]:
        remove_if_empty(top / folder)
    return size
