"""Through which folder a linked agent gets the skills."""

from collections.abc import Collection
from pathlib import Path

from skillctl.store.agents import known_agents
from skillctl.store.layout import Store


def serving_folder(store: Store, agent_id: str, linked: Collection[str]) -> Path | None:
    """Give the agent's own folder, unless it also reads one that another linked agent needs.

    An agent whose home was moved keeps its own folder, since it may then ignore the shared one.
    """
    agent = known_agents().get(agent_id)
    if agent is not None and agent.alone_dir and store.is_global and not agent.is_moved:
        shared = agent.per_user(agent.global_dir)
        if any(store.agent_folder(other) == shared for other in linked):
            return shared
    return store.agent_folder(agent_id)


def serving_path(store: Store, agent_id: str, linked: Collection[str]) -> str | None:
    """Give that folder as text, for a result."""
    folder = serving_folder(store, agent_id, linked)
    return None if folder is None else str(folder)
