"""Recognising a skill that its source has renamed or moved."""

from contextlib import suppress
from typing import TYPE_CHECKING

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree, join
from skillctl.base.names import safe_name
from skillctl.formats.header import main_file, read_header
from skillctl.formats.model import HEADER_FILES
from skillctl.sources.discovery import Candidate, rank
from skillctl.sources.skill_folders import is_fixture
from skillctl.sources.source import Source
from skillctl.store.lockfile import Entry

if TYPE_CHECKING:
    pass


def has_skill(source: Source, folder: str) -> bool:
    if (advertised := source.advertised()) is not None:
        return folder in advertised
    real = source.resolve(folder)
    files = [] if real is None else [p for p, _ in source.below(real) if p.lower() in HEADER_FILES]
    # A link that was left behind and leads nowhere must not hide where the skill went.
    return main_file([name for name in files if source.resolve(join(folder, name))]) is not None


def new_home(
    stored_name: str, entry: Entry, old: Tree, old_source: Tree, offers: list[Candidate]
) -> Candidate | None:
    """Find the folder, new since the locked version, whose skill or own name is the old one."""
    folder_name = entry.folder.rpartition("/")[2]
    name = folder_name if entry.renamed else stored_name
    with suppress(SkillError):
        name = safe_name(read_header(old).name, name)
    heirs = [
        each
        for each in offers
        if each.header
        and each.status != "nested"
        and (each.status != "fixture" or is_fixture(entry.folder))
        and (
            safe_name(each.header.name, each.folder_name) == name or each.folder_name == folder_name
        )
        and join(each.folder, each.header.file) not in old_source
    ]
    return min(heirs, key=lambda each: (each.name != name, rank(each), each.folder), default=None)
