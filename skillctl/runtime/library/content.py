"""The public descriptions of a skill, and what is inside one."""

import os
import posixpath
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.nodes import Node
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import did_you_mean
from skillctl.formats.encoding import as_text
from skillctl.formats.header import read_body
from skillctl.store.files import bundled_file, stored_tree, with_plugin_root
from skillctl.store.scan import StoredSkill
from skillctl.store.skill_files import privacy_of
from skillctl.store.store import Store


@dataclass(frozen=True)
class SkillMetadata:
    """`path` is the SKILL.md, `base_dir` its folder, and `frontmatter` every key as typed."""

    name: str
    description: str
    version: str | None
    author: str | None
    tags: list[str]
    path: Path
    base_dir: Path
    frontmatter: dict[str, Any]


@dataclass(frozen=True)
class ArchivedSkill(SkillMetadata):
    id: str


@dataclass(frozen=True)
class SkillContent:
    """`content` is the whole file and `body` its instructions. Paths are from `base_dir`."""

    metadata: SkillMetadata
    content: str
    body: str
    references: list[str]
    scripts: list[str]
    assets: list[str]


def metadata_of(skill: StoredSkill) -> SkillMetadata:
    header, folder = skill.header, Path(skill.folder)
    return SkillMetadata(
        name=skill.name,
        description=header.description,
        version=header.version,
        author=header.author,
        tags=list(header.tags),
        path=folder / header.file,
        base_dir=folder,
        frontmatter=deepcopy(header.fields),
    )


def require_for_models(skill: StoredSkill) -> None:
    if not skill.header.is_for_models:
        message = f"'{skill.name}' sets disable-model-invocation"
        raise SkillError("not-allowed", message, "Only the user can invoke it.")


def files_folder(skill: StoredSkill) -> str:
    """Give the real folder of a skill's files. Kubernetes mounts them behind the link `..data`."""
    mounted = os.path.join(skill.folder, "..data")
    is_mounted = os.path.isdir(mounted) and is_within(mounted, skill.folder)
    return os.path.realpath(mounted if is_mounted else skill.folder)


def _sharing_test(store: Store, skill: StoredSkill, for_scripts: bool) -> Callable[[str], bool]:
    """Make the test of whether a model may have a file. No link stands in for a private one."""
    top = files_folder(skill)
    is_private = privacy_of(store, skill.folder, for_scripts=for_scripts)

    def is_shareable(path: str) -> bool:
        real = Path(os.path.realpath(os.path.join(top, path)))
        if not real.is_relative_to(top):
            return False
        spellings = {posixpath.normpath(path), real.relative_to(top).as_posix()}
        return not any(is_unshareable(each.lower()) or is_private(each) for each in spellings)

    return is_shareable


def shared_file(store: Store, skill: StoredSkill, path: str, *, to_run: bool = False) -> Node:
    """Open a file for a model. Not even an error names a private one that it did not ask for."""
    try:
        node = bundled_file(skill.folder, path)
    except SkillError as error:
        if error.code == "not-found":
            files = resources_of(store, skill)
            error.hint = did_you_mean(path, files, f"It has {report.some(files) or 'no files'}.")
        raise
    if not _sharing_test(store, skill, to_run)(path.replace("\\", "/")):
        raise SkillError("not-allowed", f"{path} is private", "Use one of the listed files.")
    return node


def resources_of(store: Store, skill: StoredSkill) -> list[str]:
    """The bundled files, less its own header file, private ones, and links that leave it."""
    top, is_shareable = files_folder(skill), _sharing_test(store, skill, for_scripts=False)
    return sorted(
        path
        for path in stored_tree(store, top, is_unshareable)
        if path != skill.header.file and os.path.isfile(f"{top}/{path}") and is_shareable(path)
    )


def content_of(store: Store, skill: StoredSkill) -> SkillContent:
    content = bundled_file(skill.folder, skill.header.file).read()
    resources = resources_of(store, skill)
    references, scripts, assets = (
        [path for path in resources if path.startswith(f"{folder}/")]
        for folder in ("references", "scripts", "assets")
    )
    text = with_plugin_root(skill, as_text(content) or "")
    body = with_plugin_root(skill, read_body(skill.header.file, content))
    return SkillContent(metadata_of(skill), text, body, references, scripts, assets)
