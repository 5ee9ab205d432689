"""Which agents seem to be in use, judged by the folders that they leave."""

import os
from pathlib import Path

from skillctl.agents import Agent, known_agents
from skillctl.store.layout import Store

# Folders that many agents share say nothing about which one is installed.
_SHARED = (".agents", "agents")


def detected_agents(store: Store) -> list[str]:
    return [agent.id for agent in known_agents().values() if _is_detected(store, agent)]


def _is_detected(store: Store, agent: Agent) -> bool:
    signs = [Path.home() / f".{agent.id}"]
    if (per_user := agent.global_folder) and per_user.parent.name not in _SHARED:
        signs.append(per_user.parent)
    own = agent.project_dir.rpartition("/")[0]
    if own.startswith(".") and own not in _SHARED:
        signs.append(store.project / own)
    return any(map(os.path.isdir, signs))


def agents_reading_the_store(store: Store) -> list[str]:
    """Those whose own folder, for the project or the user, is the store."""
    root = os.path.realpath(store.root)
    return [
        agent.id
        for agent in known_agents().values()
        for folder in (store.project / agent.project_dir, agent.global_folder)
        if folder and folder.name == store.root.name and os.path.realpath(folder) == root
    ]
