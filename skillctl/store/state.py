"""How a skill's folder stands to the lock."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from skillctl.base import report
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Node, Tree
from skillctl.base.ignored import is_litter
from skillctl.store.lockfile import Entry
from skillctl.store.records import Placed
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.store.stat_cache import Memory

State = Literal["clean", "modified", "stale", "missing", "local"]


class Standing(NamedTuple):
    name: str
    state: State
    entry: Entry | None
    placed: Placed | None
    # The folder's files; empty when it is missing, was never skillctl's, or is remembered as clean.
    tree: Tree

    @property
    def is_untouched(self) -> bool:
        """Whether the folder provably holds nothing but what skillctl placed here."""
        if not (self.placed and self.tree):
            return False
        return digest(self.tree) == self.placed.digest or _holds_only_litter(self.tree)

    @property
    def is_behind(self) -> bool:
        """Whether the lock has moved on since this folder was placed."""
        return bool(self.entry and self.placed and self.placed.entry.digest != self.entry.digest)


def standing(store: Store, name: str, entry: Entry | None, placed: Placed | None) -> Standing:
    path = os.path.join(store.root, name)
    if not os.path.lexists(path):
        return Standing(name, "missing", entry, placed, {})
    try:
        return _compare(
            Standing(name, "local", entry, placed, read_tree(path) if entry or placed else {})
        )
    except PermissionError:
        report.warn("unreadable", f"cannot read all of {path}: permission denied")
        return Standing(
            name, "modified" if entry else "local", entry, placed, {"": Node("special")}
        )


def remembered_standing(
    store: Store, memory: "Memory", name: str, entry: Entry | None, placed: Placed | None
) -> Standing:
    """Skip reading a skill that was clean, and has not changed. All else is read as it is."""
    read: list[Standing] = []

    def is_clean() -> bool:
        read.append(standing(store, name, entry, placed))
        return read[0].state == "clean"

    # Beside the files, only these say whether it is clean.
    rests_on = entry and (entry.expected_digest, placed and placed.entry == entry and placed.digest)
    if entry and memory.of_skill(name, "clean", rests_on, is_clean) and not read:
        return Standing(name, "clean", entry, placed, {})
    return read[0] if read else standing(store, name, entry, placed)


def is_husk(folder: Path) -> bool:
    """Whether a folder holds only litter, as git leaves of a removed skill that had been run."""
    return folder.is_dir() and _holds_only_litter(read_tree(folder))


def _holds_only_litter(tree: Tree) -> bool:
    return bool(tree) and all(n.kind == "folder" or is_litter(path) for path, n in tree.items())


def _compare(found: Standing) -> Standing:
    entry, placed = found.entry, found.placed
    if entry is None:
        return found
    if _holds_only_litter(found.tree):
        return found._replace(state="missing")
    if digest(found.tree) == entry.expected_digest:
        return found._replace(state="clean")
    if placed is not None and found.is_untouched:
        return found._replace(state="clean" if placed.entry == entry else "stale")
    return found._replace(state="modified")
