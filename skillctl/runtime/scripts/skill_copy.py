"""Finding a script, and copying its skill to a folder that lasts for one run."""

import os
from pathlib import Path
from typing import NamedTuple

from skillctl.base import userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import write_tree
from skillctl.base.ignored import is_junk, is_unshareable, never_installed, never_watched
from skillctl.base.names import random_suffix
from skillctl.engine.needs.python import SkillPackages
from skillctl.runtime.library.content import is_shareable, require_for_models
from skillctl.runtime.scripts.request import Request
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layers import Layers
from skillctl.store.lookup import live_entry
from skillctl.store.records import identity_of
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store


def _is_readable(folder: str, path: str) -> bool:
    location = os.path.join(folder, path)
    return is_link(location) or os.access(location, os.R_OK)


def copy_skill(store: Store, folder: str, scratch: Path, *, with_secrets: bool) -> str:
    """Copy a skill and return the copy's folder, so that no update changes it under a script."""

    def is_left_out(path: str) -> bool:
        name = path.rpartition("/")[2].lower()
        is_secret = is_unshareable(name) and name != "node_modules"
        return is_junk(path) or not _is_readable(folder, path) or (is_secret and not with_secrets)

    copy = str(scratch / f"skill-{random_suffix()}")
    tree = stored_tree(store, folder, is_left_out)
    # Nobody edits the files of node_modules and its like, and there are many, so they are linked.
    bulk = {p: node for p, node in tree.items() if isinstance(node, DiskFile) and never_watched(p)}
    write_tree({path: node for path, node in tree.items() if path not in bulk}, copy)
    for path, node in bulk.items():
        try:
            os.link(node.location, f"{copy}/{path}")
        except OSError:
            write_tree({"": node}, f"{copy}/{path}")
    return copy


class Script(NamedTuple):
    # Its path as it was asked for, and where in the skill that leads. Empty for a command.
    typed: str
    path: str
    opening: bytes
    # The skill's own folder.
    skill: str
    # The folder that it is run from, which may be a copy of the skill's.
    folder: str
    lasting_work: Path
    packages: SkillPackages
    # The skill's, if that was asked for.
    digest: str


def find_script(layers: Layers, request: Request, scratch: Path, *, with_digest: bool) -> Script:
    def find(store: Store, skill: StoredSkill) -> Script:
        if request.by_model:
            require_for_models(skill)
        real = folder = os.path.realpath(skill.folder)
        file = _bundled(skill, real, request) if request.command is None else ("", "", b"")
        # The host's run needs no copy of an editable skill, which no update replaces, and gets
        # none without the sandbox, where a script may write to its skill.
        if request.by_model or (request.grants.sandboxed and not is_link(skill.folder)):
            folder = copy_skill(store, real, scratch, with_secrets=not request.by_model)
        work = _lasting_work(layers, store, skill)
        packages = SkillPackages(store, skill.name, folder)
        version = _digest_of(store, real) if with_digest else ""
        return Script(*file, real, folder, work, packages, version)

    return layers.with_skill(request.name, find)


def _bundled(skill: StoredSkill, real: str, request: Request) -> tuple[str, str, bytes]:
    """Give the script's path as typed, where that leads, and its first bytes."""
    typed = os.fspath(request.script).replace("\\", "/")
    if not os.path.exists(f"{real}/{typed}") and os.path.isfile(f"{real}/scripts/{typed}"):
        typed = f"scripts/{typed}"
    opening = next(bundled_file(real, typed).chunks(), b"")
    if request.by_model and not is_shareable(skill, typed):
        raise SkillError("not-allowed", f"{typed} is private", "Run one of the listed files.")
    path = Path(os.path.relpath(os.path.realpath(f"{real}/{typed}"), real)).as_posix()
    return typed, path, opening


def _digest_of(store: Store, folder: str) -> str:
    def is_left_out(path: str) -> bool:
        return never_installed(path) or not _is_readable(folder, path)

    return digest(stored_tree(store, folder, is_left_out))


def _lasting_work(layers: Layers, store: Store, skill: StoredSkill) -> Path:
    """Give the working folder that all runs of a skill share, unless they name another."""
    # With the source in it, a stranger's skill of the same name starts with an empty folder.
    entry = live_entry(store, skill.name)
    owner = userdirs.key_for(layers.store.root, entry and entry.source)
    return userdirs.state_dir() / "workspaces" / owner / identity_of(store, skill.name)
