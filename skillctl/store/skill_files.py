"""Which files in a skill's folder are the skill's, and which of those are private.

The answers rest on the store's records and on the project's git, never on the download cache.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from skillctl.base import limits
from skillctl.base.filetree.caches import cache_folders, split_off
from skillctl.base.filetree.disk import StrPath, read_folder, read_regular, read_tree
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Node, Tree, parents
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.gitignore import gitignore_test
from skillctl.base.ignored import is_built, is_private, is_tool_cache
from skillctl.formats.source.canonical import is_local
from skillctl.sources.git.worktree import git_output, paths_in
from skillctl.store.holdings import plugin_folder
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.records import Placed, read_placed
from skillctl.store.store import Store

Lister = Callable[[StrPath, Callable[[str], bool]], Tree]


class Split(NamedTuple):
    own: Tree
    caches: Tree


class SkillFiles:
    """Answers for one store, and reads its records and asks git at most once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tracked_in = cache(_tracked_in)

    @cached_property
    def _placed(self) -> dict[str, Placed]:
        return read_placed(self._store)

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return read_lock(self._store.root / LOCK).skills

    def _key(self, folder: StrPath) -> str:
        return Path(folder).as_posix().removeprefix(f"{self._store.root.as_posix()}/")

    def _in_plugin(self, folder: StrPath) -> tuple[StrPath, str]:
        """Split a plugin's skill into the plugin, whose records count, and its prefix there."""
        top, _, inner = self._key(folder).partition("/")
        plugin = top and inner and plugin_folder(f"{top}:{inner}", os.fspath(folder))
        return (plugin, f"{inner}/") if plugin else (folder, "")

    def read(self, folder: StrPath, lister: Lister = read_tree) -> Split:
        """List a folder's own files. Where the records allow, a cache is named and not walked."""
        passed: Tree = {}

        def skip(path: str) -> bool:
            if not is_tool_cache(path.rpartition("/")[2]):
                return False
            placed = self._placed.get(self._key(folder))
            has_source = self._entry(self._in_plugin(folder)[0])
            shipped = placed.shipped if placed else None if has_source else ()
            if shipped is None or not {path, *parents(path)}.isdisjoint(shipped):
                return False
            if not os.path.isdir(f"{folder}/{path}") or self.is_tracked(folder, path):
                return False
            passed[path] = Node("folder")
            return True

        own, caches = self.split(folder, lister(folder, skip))
        return Split(own, caches | passed)

    def split(self, folder: StrPath, tree: Tree) -> Split:
        """Take tools' caches out. One that the source shipped, or that git tracks, is no cache."""
        caches = cache_folders(tree)
        if caches:
            caches -= self._shipped(folder, tree, caches)
        return Split(*split_off(tree, {e for e in caches if not self.is_tracked(folder, e)}))

    def _shipped(self, folder: StrPath, tree: Tree, caches: set[str]) -> set[str]:
        plugin, prefix = self._in_plugin(folder)
        if prefix:
            own = self.read(plugin, read_folder).own
            return {each for each in caches if prefix + each in own}
        placed = self._placed.get(self._key(folder))
        if placed and placed.shipped is not None:
            return set(placed.shipped)
        locked = self._locked_digests(folder)
        if digest(tree) in locked:
            return caches
        if not locked or digest(split_off(tree, caches)[0]) in locked or self.is_tracked(folder):
            return set()
        # Nothing tells. Only packages are shipped on purpose, and to keep them loses nothing.
        return {each for each in caches if each.endswith("node_modules")}

    def _locked_digests(self, folder: StrPath) -> set[str | None]:
        placed, entry = self._placed.get(self._key(folder)), self._entry(folder)
        return {placed and placed.digest, entry and entry.expected_digest} - {None}

    def _entry(self, folder: StrPath) -> Entry | None:
        placed = self._placed.get(self._key(folder))
        return placed.entry if placed else self._entries.get(self._key(folder))

    def is_tracked(self, folder: StrPath, path: str = "") -> bool:
        key = self._key(folder)
        if os.path.isabs(key) or is_link(folder):
            return path in self._tracked_in(Path(folder).resolve())
        return f"{key}/{path}".rstrip("/") in self._tracked_in(self._store.root)

    def privacy(self, folder: StrPath, *, for_scripts: bool = False) -> Callable[[str], bool]:
        """Make the test of whether a file is private: by the list, or by the skill's .gitignore.

        A model's scripts keep the packages and the build output that .gitignore names.
        """
        folder, prefix = self._in_plugin(folder)

        def read(path: str) -> bytes | None:
            location = os.path.join(folder, path)
            return read_regular(location, limits.HEADER_FILE) if os.path.isfile(location) else None

        is_ignored = gitignore_test(read)
        was_shipped = cache(lambda: self._shipping_test(folder))

        def is_withheld(path: str) -> bool:
            if is_private(path):
                return True
            if for_scripts and is_built(path):
                return False
            return is_ignored(prefix + path) and not was_shipped()(prefix + path)

        return is_withheld

    def _shipping_test(self, folder: StrPath) -> Callable[[str], bool]:
        """Make the test of whether a git or web source shipped a file that .gitignore names."""
        entry, placed = self._entry(folder), self._placed.get(self._key(folder))
        if entry is None or (entry.commit is None and is_local(entry.source)):
            return lambda _: False
        if placed and placed.shipped is not None:
            shipped = set(placed.shipped)
            return lambda path: not shipped.isdisjoint((path, *parents(path)))
        with suppress(OSError):
            if digest(self.split(folder, read_folder(folder)).own) in self._locked_digests(folder):
                return lambda _: True
        return lambda path: self.is_tracked(folder, path)


def _tracked_in(folder: Path) -> set[str]:
    """List the files that git tracks below a folder, and the folders that hold them."""
    files = paths_in(git_output(folder, "ls-files", "-z"))
    holders = {path.rpartition("/")[0] for path in files}
    return {*files, *holders, *(above for each in holders for above in parents(each))}


def privacy_of(
    store: Store, folder: StrPath, *, for_scripts: bool = False
) -> Callable[[str], bool]:
    return SkillFiles(store).privacy(folder, for_scripts=for_scripts)
