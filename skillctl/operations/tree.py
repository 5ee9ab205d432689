"""tree: the files of one skill, or of all."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from skillctl.base.filetree.nodes import Node, Tree, parents
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.ignored import never_shown
from skillctl.base.results import Record, Result
from skillctl.store import lookup
from skillctl.store.consistency import reading
from skillctl.store.files import stored_tree
from skillctl.store.layers import Layers
from skillctl.store.store import Store


class Item(Record):
    """A file, link or folder of a skill. A folder's size is that of all the files in it."""

    name: str
    path: str
    type: Literal["file", "link", "folder"]
    size: int
    children: Sequence["Item"] = ()
    # Where a link leads.
    target: str | None = None


class Structure(Result, Item):
    """The top folder."""


def tree(store: Store, name: str | None = None, *, archived: bool = False) -> Structure:
    """List one skill's files, or with no name those of all the skills.

    `name` may be a source, whose skills are then listed without being installed.
    """
    if name and not archived:
        if lookup.is_source(store, name):
            return _of_source(store, name)
        store = Layers(store).holder_of(name)
    return structure(store, name, archived)


def structure(store: Store, name: str | None, archived: bool) -> Structure:
    def read() -> Item:
        if name is not None:
            return _of_skill(store, lookup.find(store, name, archived=archived).folder)
        lookup.warn_if_unsynced(store)
        folders = [store.root / each for each in store.skill_names()]
        if archived:
            folders = [found.folder for found in lookup.archives(store)]
        children = [_of_skill(store, folder) for folder in folders]
        return _holding(store.root.name, children)

    return Structure(**vars(reading(store, read)))


def _of_source(store: Store, typed: str) -> Structure:
    from skillctl.engine.preview import previews

    with previews(store, [typed]) as skills:
        items = [_of_files(skill.name, skill.files) for skill in skills]
    top = _holding(skills[0].location.spec.location, items) if len(items) > 1 else items[0]
    return Structure(**vars(top))


def _holding(name: str, skills: list[Item]) -> Item:
    size = sum(skill.size for skill in skills)
    return Item(name=name, path="", type="folder", size=size, children=skills)


def _of_skill(store: Store, folder: Path) -> Item:
    is_readable = folder.is_dir() and os.access(folder, os.R_OK)
    item = _of_files(folder.name, stored_tree(store, folder, never_shown) if is_readable else {})
    if is_link(folder):
        item.target = read_link(folder)
    return item


def _of_files(top: str, files: Tree) -> Item:
    children: dict[str, list[Item]] = {"": []}
    items = {"": Item(name=top, path="", type="folder", size=0, children=children[""])}
    # Git lists no folders.
    folders = {each: Node("folder") for path in files for each in parents(path)}
    nodes = folders | files
    paths = sorted(nodes.keys() - {""})
    for path in paths:
        node = nodes[path]
        parent, _, name = path.rpartition("/")
        item = items[path] = Item(name=name, path=path, type="file", size=node.size)
        if node.kind == "folder":
            item.type, item.children = "folder", children.setdefault(path, [])
        elif node.kind == "link":
            item.type, item.size, item.target = "link", 0, os.fsdecode(node.read())
        children[parent].append(item)
    for path in reversed(paths):
        items[path.rpartition("/")[0]].size += items[path].size
    return items[""]
