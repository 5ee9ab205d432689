"""The public descriptions of a skill."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillctl.store.scan import StoredSkill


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
