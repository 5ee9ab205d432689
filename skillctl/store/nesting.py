"""A library's own repository may sort its skills into folders, as in `skills/backend/x`."""

import os
from pathlib import Path

from skillctl.base.ignored import never_searched
from skillctl.formats.header import SKILL_MD, main_file
from skillctl.store.layout import Store


def nested_skills(folder: Path) -> list[Path]:
    """List the skills below a folder that is not a skill itself."""
    if os.path.isfile(f"{folder}/{SKILL_MD}"):
        return []
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [] if main_file(files) else sorted(f for f in folders if not never_searched(f))
        found += [Path(parent)] if main_file(files) else []
    return [each for each in found if each != folder]


def skills_in(store: Store) -> list[Path]:
    """List the store's folders, with the skills inside it in place of a folder that groups some."""
    tops = (store.root / name for name in store.skill_names())
    return [folder for top in tops for folder in nested_skills(top) or [top]]
