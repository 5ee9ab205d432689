"""Settling which real folders in an agent's folder are skillctl's copies, and may be replaced."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from skillctl.agents.folders import AgentFolder, copy_of
from skillctl.agents.records import FOREIGN, LAST
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.symlinks import is_link
from skillctl.store.layout import ARCHIVED
from skillctl.store.lockfile import Lock
from skillctl.store.store import Store


def recognise_copies(
    store: Store, lock: Lock, folder: AgentFolder, skills: Collection[str]
) -> None:
    """Claim the copies that came through git, if they are just what the store or lock holds."""
    protect(store, lock, folder, skills)
    if folder.mode != "copy":
        return
    for name in (*store.skill_names(lock.skills), *folder.inner):
        path = folder.path / name
        marks = folder.copies.get(name, [])
        if is_link(path) or not path.is_dir() or FOREIGN in marks or LAST in marks:
            continue
        with suppress(PermissionError):
            tree = read_tree(path)
            found = digest(tree)
            is_locked = name in lock.skills and found == lock.skills[name].expected_digest
            if is_locked or (
                (name in skills or name in folder.inner)
                and found == digest(copy_of(store, folder, name).tree)
            ):
                folder.copies[name] = [fingerprint(tree)]


def protect(store: Store, lock: Lock, folder: AgentFolder, skills: Collection[str]) -> None:
    """Mark the folders that must stay whatever they hold: sources, and the last copy of a skill."""
    if not (folder.copies or folder.mode == "copy"):
        return
    real = Path(os.path.realpath(folder.path))
    for source in _sources(store, lock):
        if source.is_relative_to(real) and source != real:
            name = source.relative_to(real).parts[0]
            if (real / name).is_dir() and not is_link(real / name):
                folder.copies[name] = [FOREIGN]
    for name in store.whitelist.keep(folder.copies):
        marks = [mark for mark in folder.copies[name] if mark != LAST]
        if name in skills:
            folder.copies[name] = marks
        elif is_link(store.root / name):
            folder.copies[name] = [*marks, LAST]


def _sources(store: Store, lock: Lock) -> Iterator[Path]:
    """List the local folders that skills are installed from, and those of editable skills."""
    links = [store.root / name for name in store.every_folder()]
    links += [store.path_of(f"{ARCHIVED}/{name}") for name in store.every_folder(archived=True)]
    yield from (Path(os.path.realpath(each)) for each in links if is_link(each))
    local = {
        e.source for e in lock.skills.values() if e.source[0] == "." or os.path.isabs(e.source)
    }
    real = {source: Path(os.path.realpath(store.root.parent / source)) for source in local}
    yield from (real[e.source] / e.folder for e in lock.skills.values() if e.source in real)
