"""How a skill's folder stands to the lock."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from skillctl.base import limits, report
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Node, Tree, outermost, parents
from skillctl.base.ignored import is_junk
from skillctl.store.lockfile import Entry
from skillctl.store.records import Placed
from skillctl.store.scan import dangling_link
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.store.content_cache import ContentCache

State = Literal["clean", "modified", "stale", "missing", "local"]


class SkillState(NamedTuple):
    name: str
    state: State
    entry: Entry | None
    placed: Placed | None
    # The folder's files; empty when it is missing, was never skillctl's, or is remembered as clean.
    tree: Tree
    # Tools' caches in the folder. They are not in `tree`, since they are no edits.
    caches: Tree = {}  # noqa: RUF012

    @property
    def whole(self) -> Tree:
        """All that is in the folder, as a proof for replacing it must see it."""
        return self.tree | self.caches

    def keeping_caches(self, files: Tree) -> Tree:
        """Add the caches to the folder's next version, but for paths at which that has others."""
        if not self.caches:
            return files
        folders = {folder for path in files for folder in parents(path)}
        taken = {path for path, node in files.items() if node.kind != "folder"}
        lost = {
            path
            for path, node in self.caches.items()
            if (path in folders and node.kind != "folder")
            or not taken.isdisjoint((path, *parents(path)))
        }
        if lost:
            what = report.some(outermost(lost))
            report.warn("left-out", f"in {self.name}, the source's files replace the cached {what}")
        return {path: node for path, node in self.caches.items() if path not in lost} | files

    @property
    def is_untouched(self) -> bool:
        """Whether the folder provably holds nothing but what skillctl placed here."""
        if not (self.placed and self.tree):
            return False
        return digest(self.tree) == self.placed.digest or _holds_only_junk(self.tree)

    @property
    def is_behind(self) -> bool:
        """Whether the lock has moved on since this folder was placed."""
        return bool(self.entry and self.placed and self.placed.entry.digest != self.entry.digest)


def state_of(store: Store, name: str, entry: Entry | None, placed: Placed | None) -> SkillState:
    path = os.path.join(store.root, name)
    if not os.path.lexists(path):
        return SkillState(name, "missing", entry, placed, {})
    if entry is None and not os.path.exists(path):
        cause = dangling_link(path)
        report.warn("missing", f"{name}: {cause.message}. {cause.hint}")
    try:
        return compare(
            SkillState(name, "local", entry, placed, read_tree(path) if entry or placed else {})
        )
    except PermissionError:
        report.warn("unreadable", f"cannot read all of {path}: permission denied")
        return SkillState(
            name, "modified" if entry else "local", entry, placed, {"": Node("special")}
        )


def cached_state(
    store: Store, cache: "ContentCache", name: str, entry: Entry | None, placed: Placed | None
) -> SkillState:
    """Skip reading a skill whose cached digest shows it to be clean. All else is read as it is."""
    if entry is not None and (found := cache.digest_of(name)):
        is_as_placed = placed is not None and placed.entry == entry and found == placed.digest
        if found == entry.expected_digest or is_as_placed:
            return SkillState(name, "clean", entry, placed, {})
    return state_of(store, name, entry, placed)


def is_empty_folder(folder: Path) -> bool:
    """Whether a folder holds only junk, as git leaves of a removed skill that had been run."""
    return folder.is_dir() and _holds_only_junk(read_tree(folder))


def _holds_only_junk(tree: Tree) -> bool:
    return bool(tree) and all(n.kind == "folder" or is_junk(path) for path, n in tree.items())


def compare(found: SkillState) -> SkillState:
    entry, placed = found.entry, found.placed
    if entry is None:
        return found
    if _holds_only_junk(found.tree):
        return found._replace(state="missing")
    if sum(node.size for node in found.tree.values()) > limits.SKILL_SIZE.value:
        # No installed skill is that large, and hashing it would take long.
        return found._replace(state="modified")
    if digest(found.tree) == entry.expected_digest:
        return found._replace(state="clean")
    if placed is not None and found.is_untouched:
        return found._replace(state="clean" if placed.entry == entry else "stale")
    return found._replace(state="modified")
