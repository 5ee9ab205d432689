"""Reading a stored skill's files, and never anything outside it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath, is_within, node_at, read_folder
from skillctl.base.filetree.nodes import Node, Tree
from skillctl.base.ignored import is_junk, never_searched
from skillctl.base.names import did_you_mean
from skillctl.base.system import long_path
from skillctl.formats.header import SKILL_MD, main_file
from skillctl.formats.model import HEADER_FILES
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store


def stored_tree(store: Store, folder: StrPath, skip: Callable[[str], bool] = is_junk) -> Tree:
    """List a skill's files. An editable skill may hold the store, which is no part of it."""
    real = os.path.realpath(folder)
    inner = ""
    if is_within(store.root, real):
        inner = Path(os.path.relpath(os.path.realpath(store.root), real)).as_posix()
    return read_folder(real, lambda path: path == inner or skip(path))


def tree_of(store: Store, skill: StoredSkill) -> Tree:
    """List the files that an agent may read, with the main file as a file even if it is a link."""
    main = {skill.header.file: bundled_file(skill.folder, skill.header.file)}
    return stored_tree(store, skill.folder, never_searched) | main


def body_of(skill: StoredSkill) -> str:
    from skillctl.formats.header import read_body

    return read_body(skill.header.file, bundled_file(skill.folder, skill.header.file).read())


def bundled_file(folder: StrPath, path: str) -> Node:
    location = os.path.join(folder, path.replace("\\", "/"))
    if "\0" in path or os.path.isabs(path) or not is_within(location, folder):
        raise SkillError(
            "unsafe-path", f"'{path}' is outside the skill", "Give a path inside its folder."
        )
    if not os.path.isfile(location := long_path(location)):
        files = [each for each, node in read_folder(folder, is_junk).items() if node.kind == "file"]
        hint = did_you_mean(path, files, f"It has {report.some(sorted(files)) or 'no files'}.")
        raise SkillError("not-found", f"the skill has no file '{path}'", hint)
    return node_at(location, os.stat(location))


def walk_to_skills(top: Path) -> Iterator[tuple[str, list[str]]]:
    """Walk down as far as each skill below `top`. Yields each folder with its header files."""
    for parent, folders, files in os.walk(top):
        headers = [name for name in files if name.lower() in HEADER_FILES]
        is_skill = parent != str(top) and main_file(headers)
        folders[:] = [] if is_skill else sorted(f for f in folders if not never_searched(f))
        yield parent, headers


def skills_at(folder: Path) -> list[Path]:
    """List the skill in a folder or, if it sorts skills into subfolders, the skills below it."""
    if os.path.isfile(f"{folder}/{SKILL_MD}"):
        return [folder]
    found = [Path(parent) for parent, headers in walk_to_skills(folder) if main_file(headers)]
    return [folder] if folder in found else found


def skills_in(store: Store) -> list[Path]:
    """List the store's folders, with the skills inside it in place of a folder that groups some."""
    tops = (store.root / name for name in store.skill_names())
    return [folder for top in tops for folder in skills_at(top) or [top]]
