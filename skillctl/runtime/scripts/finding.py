"""Finding a script, and copying its skill where it must not change during the run."""

import os
from pathlib import Path
from typing import NamedTuple

from skillctl.base import userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.linking import is_link
from skillctl.engine.needs.python import SkillPackages
from skillctl.runtime.library.content import is_shareable, require_for_models
from skillctl.runtime.scripts.request import Request
from skillctl.runtime.scripts.scratch import copy_skill
from skillctl.store.files import bundled_file
from skillctl.store.identities import identity_of
from skillctl.store.layers import Layers
from skillctl.store.layout import Store
from skillctl.store.lookup import live_entry
from skillctl.store.scan import StoredSkill


class Script(NamedTuple):
    # Its path as it was asked for, and where in the skill that leads.
    typed: str
    path: str
    opening: bytes
    # The skill's own folder.
    skill: str
    # The folder that it is run from, which may be a copy of the skill's.
    folder: str
    lasting_work: Path
    packages: SkillPackages


def find_script(layers: Layers, request: Request, scratch: Path) -> Script:
    def find(store: Store, skill: StoredSkill) -> Script:
        if request.by_model:
            require_for_models(skill)
        real = folder = os.path.realpath(skill.folder)
        typed = os.fspath(request.script).replace("\\", "/")
        if not os.path.exists(f"{real}/{typed}") and os.path.isfile(f"{real}/scripts/{typed}"):
            typed = f"scripts/{typed}"
        opening = next(bundled_file(real, typed).chunks(), b"")
        if request.by_model and not is_shareable(skill, typed):
            raise SkillError("not-allowed", f"{typed} is private", "Run one of the listed files.")
        path = Path(os.path.relpath(os.path.realpath(f"{real}/{typed}"), real)).as_posix()
        # The host's run needs no copy of an editable skill, which no update replaces, and gets
        # none without the sandbox, where a script may write to its skill.
        if request.by_model or (request.grants.sandboxed and not is_link(skill.folder)):
            folder = copy_skill(store, real, scratch, with_secrets=not request.by_model)
        work = _lasting_work(layers, store, skill)
        packages = SkillPackages(store, skill.name, folder)
        return Script(typed, path, opening, real, folder, work, packages)

    return layers.with_skill(request.name, find)


def _lasting_work(layers: Layers, store: Store, skill: StoredSkill) -> Path:
    """Give the working folder that all runs of a skill share, unless they name another."""
    # With the source in it, a stranger's skill of the same name starts with an empty folder.
    entry = live_entry(store, skill.name)
    owner = userdirs.key_for(layers.store.root, entry and entry.source)
    return userdirs.state_dir() / "workspaces" / owner / identity_of(store, skill.name)
