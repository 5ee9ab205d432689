"""Which agents are detected, in use or named, and which folder serves each."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.store.agents import Agent, find_agent, known_agents
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.store import Store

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


def linkable_agents(store: Store) -> list[str]:
    return [agent for agent in detected_agents(store) if store.agent_folder(agent)]


def advice_to_link(store: Store) -> str | None:
    """Say how to link the detected agents, or give None if one can see the store already."""
    if read_lock(store.root / LOCK).agents or store.readers:
        return None
    if agents := linkable_agents(store):
        return f"run {command('link', *agents)}."
    return f"try {command('link', 'claude-code')}."


def checked_agents(store: Store, typed: Sequence[str]) -> list[str]:
    ids = list(dict.fromkeys(find_agent(one).id for each in typed for one in each.split(",")))
    for agent in ids:
        if (folder := store.agent_folder(agent)) is None:
            raise SkillError(
                "unknown-agent",
                f"{agent} has no per-user folder",
                "Link it in a project, without -g.",
            )
        if blocked := obstacle(folder):
            raise blocked
    return ids


def obstacle(folder: Path) -> SkillError | None:
    """Find a file or a dangling link where an agent's folder, or one above it, should be."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if nearest.is_dir():
        return None
    message = f"{nearest} is not a folder, so nothing can be linked in it"
    return SkillError("not-a-folder", message, "Move it away first.")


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
