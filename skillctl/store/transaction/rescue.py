"""Keeping what the work folder must not take with it."""

import os

from skillctl.base import report
from skillctl.base.errors import from_os_error
from skillctl.base.filetree.delete import discard, move, own_place
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.names import random_suffix, safe_name
from skillctl.store.layout import AGENT, ARCHIVED, CONFIG, KEPT, LOCK
from skillctl.store.store import Store


def rescue(store: Store, private: str, public: str) -> str:
    """Keep a version of the path `public`, which waits at `private`. Returns where it is now."""
    source = store.path_of(private)
    skill, inner = split_key(public)
    if public in (LOCK, CONFIG):
        kept = f"{KEPT}/{random_suffix()}-{public}"
    else:
        kept = f"{ARCHIVED}/{safe_name(skill.rpartition('/')[2])}-{random_suffix()}"
        # A lone file goes in a folder, since only folders are listed as archives.
        is_lone_file = source.is_file() and not is_link(source)
        if inner or is_lone_file:
            kept += f"/{os.path.basename(inner or skill)}"
    store.path_of(kept).parent.mkdir(parents=True, exist_ok=True)
    move(source, store.path_of(kept))
    return kept


def split_key(key: str) -> tuple[str, str]:
    """Split a path of a plan into the skill's folder and the rest."""
    parts = key.split("/")
    depth = {ARCHIVED: 2, AGENT: 3}.get(parts[0], 1)
    return "/".join(parts[:depth]), "/".join(parts[depth:])


def clear_away(store: Store, key: str) -> None:
    """Delete a private folder. What cannot be deleted is set aside, so that it blocks nothing."""
    path, kept = store.path_of(key), store.path_of(f"{KEPT}/{random_suffix()}")
    try:
        if discard(path, own_place):
            return
        why = "a folder is mounted in it. Unmount that, then delete it."
    except PermissionError as error:
        cause = from_os_error(error)
        why = f"{cause.message}. {cause.hint}"
    kept.parent.mkdir(exist_ok=True)
    move(path, kept)
    why = why.replace(str(path), str(kept))
    report.warn("kept", f"what could not be deleted is set aside in {kept}: {why}")
