"""Every skill that the linked agents really read: the store's, and all others in their folders."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillctl.base.filetree.deleting import is_leftover
from skillctl.base.filetree.disk import StrPath
from skillctl.engine.targets import Target, on_disk
from skillctl.formats.header import main_file
from skillctl.links.detect import agents_in_use
from skillctl.store.agents import known_agents
from skillctl.store.layers import Layers
from skillctl.store.layout import Store
from skillctl.store.nesting import nested_skills, skills_in


class Reached(NamedTuple):
    target: Target
    # False for a folder of this machine, which a teammate's agent does not read.
    is_shared: bool


def reached_skills(store: Store) -> list[Reached]:
    """List each real folder once, the store's first."""
    reached: dict[object, Reached] = {}
    for holder in Layers(store).stores:
        for folder in skills_in(holder):
            reached.setdefault(_identity(folder), Reached(on_disk(holder, folder), True))
    for top, is_shared in _agents_folders(store):
        for name in store.names_in(top):
            # Agents keep their own skills in dot-folders.
            is_agents_own = name[0] == "." and not is_leftover(name)
            if not is_agents_own and _identity(f"{top}/{name}") not in reached:
                for folder in _skills_at(top / name):
                    reached.setdefault(
                        _identity(folder), Reached(on_disk(store, folder), is_shared)
                    )
    return list(reached.values())


def _identity(folder: StrPath) -> object:
    """Be the same for every path to one folder. Asking for its real path is ten times slower."""
    with suppress(OSError):
        if (status := os.stat(folder)).st_ino:
            return status.st_dev, status.st_ino
    return os.path.realpath(folder)


def _agents_folders(store: Store) -> Iterator[tuple[Path, bool]]:
    agents = [
        known_agents()[each] for each in sorted(agents_in_use(store)) if each in known_agents()
    ]
    for agent in agents if not store.is_global else ():
        yield from ((store.project / folder, True) for folder in agent.project_dirs)
    for agent in agents:
        own = [agent.global_dir, agent.alone_dir, *agent.other_dirs(per_user=True)]
        yield from ((agent.per_user(folder), store.is_global) for folder in own if folder)


def _skills_at(folder: Path) -> list[Path]:
    """List the skill in a folder or, as some agents search deeper, the skills below it."""
    with suppress(OSError):
        return [folder] if main_file(os.listdir(folder)) else nested_skills(folder)
    return []
