"""What is inside one skill."""

import os

from skillctl.filetree.disk import is_within
from skillctl.filetree.nodes import is_litter
from skillctl.formats.encoding import as_text
from skillctl.formats.header import read_body
from skillctl.runtime.metadata import SkillContent, metadata_of
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layout import Store
from skillctl.store.scan import StoredSkill


def resources_of(store: Store, skill: StoredSkill) -> list[str]:
    """The bundled files, less the skill's own header file and links that leave its folder."""

    def is_noise(path: str) -> bool:
        return is_litter(path) or path.rpartition("/")[2] in (".git", "node_modules")

    def is_inner_file(path: str) -> bool:
        location = os.path.join(skill.folder, path)
        return os.path.isfile(location) and is_within(location, skill.folder)

    return sorted(
        path
        for path, node in stored_tree(store, skill.folder, is_noise).items()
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
