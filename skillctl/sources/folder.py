"""A local folder as a source."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from skillctl.base.filetree.disk import StrPath, is_within, read_tree
from skillctl.base.filetree.nodes import Tree, link_to, parents
from skillctl.base.ignored import never_installed
from skillctl.formats.header import SKILL_MD, find_file
from skillctl.sources.source import Source


def open_folder(folder: StrPath, without: Iterable[StrPath] = ()) -> Source:
    """Open a folder as a source. `without` keeps a project's store out of it."""
    root = os.path.realpath(folder)
    inside = [os.path.realpath(each) for each in without if is_within(each, root)]
    excluded = {Path(os.path.relpath(each, root)).as_posix() for each in inside}

    @cache
    def is_skill(path: str) -> bool:
        return find_file(os.listdir(os.path.join(root, path)), SKILL_MD) is not None

    def skip(path: str) -> bool:
        name = path.rpartition("/")[2]
        if name == "node_modules":
            # Walking it is slow, and only a skill that bundles it needs it.
            return not any(map(is_skill, [*parents(path), ""]))
        return never_installed(name) or path in excluded

    return folder_source(root, read_tree(root, skip))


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
