"""Noticing what a teammate will not get: what git ignores, and the lock cannot restore."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from skillctl.base.filetree.disk import is_within
from skillctl.engine.projectgit import ignored
from skillctl.formats.canonical import is_local
from skillctl.store.layout import WISHES, Store, git_root
from skillctl.store.lockfile import Entry


def unshared(store: Store, entries: Mapping[str, Entry], names: Iterable[str]) -> dict[str, str]:
    """Pick the skills, and skillctl.toml, that reach nobody else. Each comes with what to do."""
    top = None if store.is_global else git_root(store.root)
    if top is None:
        return {}

    def is_restorable(entry: Entry | None) -> bool:
        if entry is None or entry.commit is not None or not is_local(entry.source):
            return entry is not None
        # A folder or a zip is at hand for others only if it is in the repository.
        return is_within(store.root.parent / entry.source, top)

    alone = [name for name in names if not is_restorable(entries.get(name))]
    inside = Path(os.path.relpath(store.root, top))
    return {
        name: f"Add `!{(inside / name).as_posix()}` to .gitignore, and commit it."
        for name in sorted(ignored(store.root, alone))
    }


def why_unshared(name: str) -> str:
    lacking = "" if name == WISHES else ", and the lock cannot restore it"
    return f"git ignores {name}{lacking}, so teammates will not get it"
