"""show and tree: look inside one skill, and never outside it."""

import os
from pathlib import Path
from typing import Literal, NamedTuple, NotRequired, TypedDict

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.ignored import never_shown
from skillctl.formats.header import main_file
from skillctl.store.consistency import reading
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import Entry
from skillctl.store.lookup import Found, archives, entry_of, find
from skillctl.store.scan import Problem, StoredSkill, read_skill


class FileTree(TypedDict):
    """A file, link or folder of a skill. A folder's size is that of all the files in it."""

    name: str
    path: str
    type: Literal["file", "link", "folder"]
    size: int
    children: NotRequired[list["FileTree"]]
    target: NotRequired[str]


class Shown(NamedTuple):
    store: Store
    found: Found
    skill: StoredSkill | Problem
    file: str
    content: bytes


def show(store: Store, name: str, file: str | None = None, *, archived: bool = False) -> Shown:
    def read() -> Shown:
        found = find(store, name, archived=archived)
        skill = read_skill(str(found.folder), found.name).result
        chosen = file or (found.folder.is_dir() and main_file(os.listdir(found.folder)))
        if not chosen:
            assert isinstance(skill, Problem)
            raise SkillError("invalid-skill", f"cannot show {name}: {skill.message}", skill.hint)
        return Shown(store, found, skill, chosen, bundled_file(found.folder, chosen).read())

    return reading(store, read)


def origin(store: Store, found: Found) -> Entry | None:
    """A damaged lock should not keep anyone from reading a skill."""
    try:
        return reading(store, lambda: entry_of(store, found))
    except SkillError as error:
        report.warn(
            "ignored-file",
            f"the origin is unknown: {error.message.replace(str(store.root / LOCK), LOCK)}",
        )
        return None


def structure(store: Store, name: str | None = None, *, archived: bool = False) -> FileTree:
    """One skill's files, or with no name those of all the skills."""

    def read() -> FileTree:
        if name is not None:
            return _of_skill(store, find(store, name, archived=archived).folder)
        folders = [store.root / each for each in store.folder_names() if store.allows(each)]
        if archived:
            folders = [found.folder for found in archives(store)]
        children = [_of_skill(store, folder) for folder in folders]
        size = sum(child["size"] for child in children)
        return FileTree(name=store.root.name, path="", type="folder", size=size, children=children)

    return reading(store, read)


def _of_skill(store: Store, folder: Path) -> FileTree:
    root = FileTree(name=folder.name, path="", type="folder", size=0, children=[])
    if folder.is_symlink():
        root["target"] = os.readlink(folder)
    tree = (
        stored_tree(store, folder, never_shown)
        if folder.is_dir() and os.access(folder, os.R_OK)
        else {}
    )
    items = {"": root}
    for path, node in sorted(tree.items())[1:]:
        parent, _, name = path.rpartition("/")
        item = items[path] = FileTree(name=name, path=path, type="file", size=node.size)
        if node.kind == "folder":
            item["type"], item["children"] = "folder", []
        elif node.kind == "link":
            item["type"], item["size"], item["target"] = "link", 0, os.fsdecode(node.read())
        items[parent]["children"].append(item)
    for path in sorted(items, reverse=True)[:-1]:
        items[path.rpartition("/")[0]]["size"] += items[path]["size"]
    return root
