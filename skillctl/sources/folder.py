"""A local folder as a source."""

import os
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import ignoring
from skillctl.base.filetree.disk import StrPath, is_within, read_tree
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, join, link_to, parents
from skillctl.base.ignored import is_junk, is_tool_cache, never_installed
from skillctl.formats.header import SKILL_MD, find_file
from skillctl.sources.source import Loaded, Source


def open_folder(
    folder: StrPath, without: Iterable[StrPath] = (), ignored: Collection[str] = ()
) -> Source:
    """Open a folder as a source. `without` keeps a project's store out of it.

    The `ignored` paths stay behind, unless their whole skill is ignored.
    """
    root = os.path.realpath(folder)
    inside = [os.path.realpath(each) for each in without if is_within(each, root)]
    excluded = {Path(os.path.relpath(each, root)).as_posix() for each in inside}

    @cache
    def header_in(path: str) -> str | None:
        name = find_file(os.listdir(os.path.join(root, path)), SKILL_MD)
        return name and join(path, name)

    def header_above(path: str) -> str | None:
        return next(filter(None, map(header_in, [*parents(path), ""])), None)

    def skip(path: str) -> bool:
        name = path.rpartition("/")[2]
        if never_installed(name) or path in excluded:
            return True
        if path in ignored and (header := header_above(path)) and header not in ignored:
            return True
        # Walking it is slow, and only a skill that bundles it needs it.
        return name == "node_modules" and not header_above(path)

    return folder_source(root, read_tree(root, skip))


class WorkingFolder(Source):
    """A folder as a clone of it would be, so that a teammate gets the same digests."""

    refuses_loops = True

    def __init__(self, folder: StrPath, without: Iterable[StrPath]) -> None:
        from skillctl.sources.git.worktree import git_ignored_in

        without = list(without)
        self._ignored = git_ignored_in(Path(folder))
        self._whole = cache(lambda: open_folder(folder, without))
        clone = open_folder(folder, without, self._ignored)
        super().__init__(clone.nodes, clone.root_name)

    def load(self, folder: str, locked: str | None = None) -> Loaded:
        loaded = super().load(folder)
        prefix = f"{folder}/" if folder else ""
        inside = (each.removeprefix(prefix) for each in self._ignored if each.startswith(prefix))
        left = sorted(each for each in inside if each != "." and each not in loaded.tree)
        if left and locked and digest(loaded.tree) != locked:
            # An earlier release took ignored files too, and its digests cover them.
            with ignoring("limit"):
                if digest((whole := self._whole().load(folder)).tree) == locked:
                    return whole
        if named := [each for each in left if not is_junk(each) and not is_tool_cache(each)]:
            loaded.warnings.append(f"left out {report.some(named)}, which git ignores")
        return loaded


def folder_source(folder: StrPath, nodes: Tree) -> Source:
    """Make a source of a folder's files. Absolute links inside it become relative."""
    root = os.path.realpath(folder)
    for path, node in nodes.items():
        target = os.fsdecode(node.read()) if node.kind == "link" else ""
        if os.path.isabs(target) and is_within(target, root):
            here = os.path.dirname(os.path.join(root, path))
            nodes[path] = link_to(Path(os.path.relpath(os.path.realpath(target), here)).as_posix())
        elif os.sep != "/" and os.sep in target:
            nodes[path] = link_to(Path(target).as_posix())
    source = Source(nodes, os.path.basename(root))
    source.refuses_loops = True
    return source
