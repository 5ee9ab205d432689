"""Reading a stored skill's files, and never anything outside it."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath, is_within, node_at, read_folder
from skillctl.base.filetree.nodes import Node, Tree
from skillctl.base.ignored import is_junk
from skillctl.base.names import did_you_mean
from skillctl.base.system import long_path
from skillctl.formats.header import SKILL_MD, read_body
from skillctl.store.holdings import has_skill_md, outline, plugin_folder, skill_folders_in
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store

_PLUGIN_ROOT = r"\$\{(?:(?:CLAUDE_)?PLUGIN_ROOT|extensionPath)\}"


def stored_tree(store: Store, folder: StrPath, skip: Callable[[str], bool] = is_junk) -> Tree:
    """List a skill's files. An editable skill may hold the store, which is no part of it."""
    real = os.path.realpath(folder)
    inner = ""
    if is_within(store.root, real):
        inner = Path(os.path.relpath(os.path.realpath(store.root), real)).as_posix()
    return read_folder(real, lambda path: path == inner or skip(path))


def body_of(skill: StoredSkill) -> str:
    body = read_body(skill.header.file, bundled_file(skill.folder, skill.header.file).read())
    return with_plugin_root(skill, body)


def with_plugin_root(skill: StoredSkill, text: str) -> str:
    """Fill in the plugin's folder, as the agent that the text was written for would."""
    folder = plugin_folder(skill.name, skill.folder)
    return re.sub(_PLUGIN_ROOT, lambda _: folder, text) if folder else text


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


def count_skills(folders: Iterable[str]) -> int:
    """Count a plugin for as many as it has, and a broken or missing folder for one."""
    return sum(1 if has_skill_md(each) else len(skills_at(Path(each))) or 1 for each in folders)


def skills_at(folder: Path) -> list[Path]:
    """List the skill in a folder or, if it sorts skills into subfolders, the skills below it."""
    if os.path.isfile(f"{folder}/{SKILL_MD}"):
        return [folder]
    return [folder / each for each in skill_folders_in(outline(folder))]
