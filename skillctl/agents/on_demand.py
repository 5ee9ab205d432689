"""The one small skill through which an agent reaches the skills that it does not list."""

import os

from skillctl.base.filetree.delete import discard, own_place, replacing
from skillctl.base.filetree.disk import read_regular
from skillctl.base.hints import acting_on, command
from skillctl.formats.header import SKILL_MD
from skillctl.store.layout import DEFAULT_NAME, STATE
from skillctl.store.store import Store

FINDER = "skillctl"
# Its folder in the store, where the lock, git and the list of skills pass over it.
FINDER_PATH = f"{STATE}/{FINDER}"
# The first line of what `show --for-model` gives. `usage` knows a use by it.
OPENING = "[The skill {name} is in the folder {folder}]"


def finder_text(store: Store) -> bytes:
    # Unlike `store.flags`, these must not depend on where `sync` happens to run.
    flags = ["-g"] if store.is_global else []
    if store.root.name != DEFAULT_NAME:
        flags = ["--dir", str(store.root)]
    with acting_on(lambda: flags):
        return os.fsencode(f"""\
---
name: {FINDER}
description: Finds more skills than are listed. Use it first for any specialised task.
---
Run {command("search --for-model", "WORDS")}, then {command("show --for-model", "NAME")}.
If none fits, you may propose one from {command("find", "WORDS")}. Install nothing unasked.
""")


def is_on_demand(store: Store) -> bool:
    """Whether an agent on this machine has been given the store's skills on demand."""
    return (store.root / FINDER_PATH / SKILL_MD).is_file()


def is_finder_current(store: Store) -> bool:
    file = store.root / FINDER_PATH / SKILL_MD
    return file.is_file() and read_regular(file) == finder_text(store)


def keep_finder(store: Store, is_wanted: bool) -> None:
    if is_wanted and not is_finder_current(store):
        file = store.path_of(f"{FINDER_PATH}/{SKILL_MD}")
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file, own_place, durable=False) as stream:
            stream.write(finder_text(store))
    elif not is_wanted and is_on_demand(store):
        discard(store.path_of(FINDER_PATH), own_place)
