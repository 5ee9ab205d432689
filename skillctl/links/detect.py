"""Which agents seem to be in use, judged by the folders that they leave."""

import os
from contextlib import suppress

from skillctl.base.errors import SkillError
from skillctl.store.agents import Agent, known_agents
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import read_lock

ARCHIVES_VISIBLE = (
    "the store is itself an agent's folder, and some agents also load the skills in .archived"
)
# Folders that many agents share say nothing about which one is installed.
_SHARED = (".agents", "agents")


def detected_agents(store: Store) -> list[str]:
    return [agent.id for agent in known_agents().values() if _is_detected(store, agent)]


def _is_detected(store: Store, agent: Agent) -> bool:
    signs = [os.path.expanduser(f"~/.{agent.id}")]
    per_user = os.path.dirname(agent.global_folder or "")
    if per_user and os.path.basename(per_user) not in _SHARED:
        signs.append(per_user)
    if agent.formerly:
        signs.append(os.path.dirname(agent.per_user(agent.formerly)))
    own = agent.project_dir.rpartition("/")[0]
    if own.startswith(".") and own not in _SHARED:
        signs.append(os.path.join(store.project, own))
    return any(map(os.path.isdir, signs))


def agents_in_use(store: Store) -> set[str]:
    """Give the agents that are linked, or read the store itself. A damaged lock links none."""
    agents = set(agents_reading_the_store(store))
    with suppress(SkillError, OSError):
        agents.update(read_lock(store.root / LOCK).agents)
    return agents


def agents_reading_the_store(store: Store) -> list[str]:
    """List the agents whose own folder, for the project or the user, is the store."""
    root, ending = os.path.realpath(store.root), f"/{store.root.name}"
    return [
        agent.id
        for agent in known_agents().values()
        if f"/{agent.project_dir}".endswith(ending) or agent.global_dir.endswith(ending)
        for folder in (store.project / agent.project_dir, agent.global_folder)
        if folder and os.path.realpath(folder) == root
    ]
