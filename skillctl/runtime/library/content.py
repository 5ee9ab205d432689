"""What is inside one skill."""

import os
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.ignored import is_unshareable
from skillctl.formats.encoding import as_text
from skillctl.formats.header import read_body
from skillctl.runtime.library.metadata import SkillContent, metadata_of
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layout import Store
from skillctl.store.scan import StoredSkill


def require_for_models(skill: StoredSkill) -> None:
    if not skill.header.is_for_models:
        message = f"'{skill.name}' sets disable-model-invocation"
        raise SkillError("not-allowed", message, "Only the user can invoke it.")


def is_shareable(skill: StoredSkill, path: str) -> bool:
    """Whether a model may read a file. Links are followed, so none can stand in for a `.env`."""
    real = os.path.realpath(os.path.join(skill.folder, path))
    if not is_within(real, skill.folder):
        return False
    return not is_unshareable(
        Path(os.path.relpath(real, os.path.realpath(skill.folder))).as_posix().lower()
    )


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
