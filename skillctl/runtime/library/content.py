"""The public descriptions of a skill, and what is inside one."""

import os
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.ignored import is_unshareable
from skillctl.formats.encoding import as_text
from skillctl.formats.header import read_body
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.scan import StoredSkill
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


def is_shareable(skill: StoredSkill, path: str) -> bool:
    """Whether a model may read a file. Links are followed, so none can stand in for a `.env`."""
    real = os.path.realpath(os.path.join(skill.folder, path))
    if not is_within(real, skill.folder):
        return False
    inner = Path(os.path.relpath(real, os.path.realpath(skill.folder))).as_posix()
    return not is_unshareable(inner.lower())


def resources_of(store: Store, skill: StoredSkill) -> list[str]:
    """The bundled files, less its own header file, secrets, and links that leave its folder."""

    def is_inner_file(path: str) -> bool:
        location = os.path.join(skill.folder, path)
        return os.path.isfile(location) and is_shareable(skill, path)

    return sorted(
        path
        for path, node in stored_tree(store, skill.folder, is_unshareable).items()
        if path != skill.header.file
        and (node.kind == "file" or (node.kind == "link" and is_inner_file(path)))
    )


def content_of(store: Store, skill: StoredSkill) -> SkillContent:
    content = bundled_file(skill.folder, skill.header.file).read()
    resources = resources_of(store, skill)
    references, scripts, assets = (
        [path for path in resources if path.startswith(f"{folder}/")]
        for folder in ("references", "scripts", "assets")
    )
    body = read_body(skill.header.file, content)
    return SkillContent(
        metadata_of(skill), as_text(content) or "", body, references, scripts, assets
    )
