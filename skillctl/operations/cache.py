"""cache: find or empty the per-user cache, or delete old conversations' folders."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Literal

from skillctl.base import report, userdirs
from skillctl.base.cache import cache_lock
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.delete import (
    Proof,
    clear_leftovers,
    discard,
    is_leftover,
    own_place,
    remove_if_empty,
)
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import plain_command
from skillctl.base.results import Result
from skillctl.engine.workspaces import (
    closed_conversations,
    conversations_dir,
    entries_below,
    is_idle,
)
from skillctl.store.store import Store

# The cache may have been pointed at a folder that holds more. These are the names that skillctl
# gives, in each of its parts.
_OURS = {
    "git": r"[0-9a-f]{24}(\.lock|\.new)?",
    "web": r"sha256-[0-9a-f]{64}\.tar|[0-9a-f]{24}\.download",
    "environments": r"[0-9a-f]{24}(\.lock)?",
    "headers": r"[0-9a-f]{8}",
    "memory": r"[0-9a-f]{8}",
    "catalogs": r"[0-9a-f]{24}\.jsonl",
    "search": r"[0-9a-f]{24}\.sqlite(-journal|-wal|-shm)?",
    "models": r"[0-9a-f]{24}",
    "bytecode": r".*\.[a-z]+-\d+(\.opt-\d)?\.pyc",
}


class Cache(Result):
    path: str
    # In bytes, after `clean`.
    freed: int | None = None
    # With `workspaces`: the folders that were deleted.
    workspaces: Sequence[str] = ()


def cache(
    _: Store,
    /,
    action: Literal["dir", "clean"] = "dir",
    *,
    workspaces: bool = False,
    dry_run: bool = False,
    _announce: Callable[[dict[Path, int]], object] = lambda _: None,
) -> Cache:
    """Find or empty the per-user cache, which all stores share.

    With `workspaces` it leaves the cache alone, and deletes the conversations' folders that are
    not open and have not been used for a day.
    """
    if workspaces and action != "clean":
        hint = f"Run {plain_command('cache clean --workspaces')}."
        raise SkillError("usage", "--workspaces is only for `clean`", hint)
    if workspaces:
        return _clean_workspaces(dry_run, _announce)
    top = userdirs.cache_dir()
    if action != "clean":
        return Cache(path=str(top))
    if dry_run or not top.is_dir():
        return Cache(path=str(top), freed=sum(map(_size, _ours(top))))
    with cache_lock(shared=False):
        return Cache(path=str(top), freed=sum(_delete(each, top) for each in list(_ours(top))))


def _clean_workspaces(dry_run: bool, announce: Callable[[dict[Path, int]], object]) -> Cache:
    sizes = {}
    for folder in closed_conversations():
        # Its own process may be deleting it.
        with suppress(FileNotFoundError):
            if is_idle(folder):
                sizes[folder] = sum(
                    s.st_size for _, s in entries_below(folder) if S_ISREG(s.st_mode)
                )
    announce(sizes)
    if not dry_run:
        clear_leftovers(conversations_dir())
        # One may have been opened while the user was asked.
        closed = set(closed_conversations())
        sizes = {f: size for f, size in sizes.items() if f in closed and _deleted(f, is_idle)}
    return Cache(
        path=str(conversations_dir()), freed=sum(sizes.values()), workspaces=list(map(str, sizes))
    )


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
    if part == "models":
        return is_leftover(path.name) or (path / "onnx").is_dir()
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
    size = 0
    # What keeps it from being measured shows when it is deleted.
    with suppress(OSError):
        size = _size(path)
    # With a proof it is renamed first, so half an environment is never taken for whole.
    if not _deleted(path, _is_environment if _is_environment(str(path)) else own_place):
        return 0
    # The parts themselves stay, since commands that take no lock write into them.
    for folder in path.relative_to(top).parents[:-2]:
        remove_if_empty(top / folder)
    return size


def _deleted(path: Path, proof: Proof) -> bool:
    """Delete something, or warn that it was kept."""
    try:
        if discard(path, proof):
            return True
        report.warn("kept", f"{path} was kept, since it is in use or a folder is mounted in it")
    except FileNotFoundError:
        pass
    except OSError as error:
        report.warn("kept", f"{path} was kept: {from_os_error(error)}")
    return False
