"""A folder that lasts for one run, and the copy of the skill that the run sees."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skillctl.base import oslock, userdirs
from skillctl.base.filetree.deleting import discard, own_place
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.linking import is_link
from skillctl.base.filetree.writing import write_tree
from skillctl.base.ignored import is_litter, is_unshareable, never_watched
from skillctl.base.names import random_suffix
from skillctl.store.files import stored_tree
from skillctl.store.layout import Store


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make the folder, and delete it afterwards along with any that a killed run left.

    It is in the user's state, which no script sees, and not in /tmp, which is often mounted.
    """
    top = userdirs.state_dir() / "running"
    top.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = top / f"{random_suffix()}{random_suffix()}.lock"
    try:
        with oslock.locked(lock):
            lock.with_suffix("").mkdir()
            yield lock.with_suffix("")
    finally:
        for each in {lock, *top.glob(f"{'[0-9a-f]' * 16}.lock")}:
            _clear(each)


def _clear(lock: Path) -> None:
    """Delete a run's folder and its lock, unless that run still holds the lock."""
    with suppress(OSError):
        with oslock.locked(lock, wait=False) as is_over:
            is_gone = is_over and discard(lock.with_suffix(""), own_place)
        if is_gone:
            discard(lock, own_place)


def copy_skill(store: Store, folder: str, scratch: Path, *, with_secrets: bool) -> str:
    """Copy a skill and return the copy's folder, so that no update changes it under a script."""

    def is_left_out(path: str) -> bool:
        location = os.path.join(folder, path)
        name = path.rpartition("/")[2].lower()
        is_secret = is_unshareable(name) and name != "node_modules"
        is_readable = is_link(location) or os.access(location, os.R_OK)
        return is_litter(path) or not is_readable or (is_secret and not with_secrets)

    copy = str(scratch / f"skill-{random_suffix()}")
    tree = stored_tree(store, folder, is_left_out)
    # Nobody edits the files of node_modules and its like, and there are many, so they are linked.
    bulk = {p: node for p, node in tree.items() if isinstance(node, DiskFile) and never_watched(p)}
    write_tree({path: node for path, node in tree.items() if path not in bulk}, copy)
    for path, node in bulk.items():
        try:
            os.link(node.location, f"{copy}/{path}")
        except OSError:
            write_tree({"": node}, f"{copy}/{path}")
    return copy
