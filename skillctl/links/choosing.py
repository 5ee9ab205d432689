"""From what a user typed, or has on this machine, to the agents to link."""

import os
from collections.abc import Sequence
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.links.detect import agents_reading_the_store, detected_agents
from skillctl.store.agents import find_agent
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import read_lock


def advice_to_link(store: Store) -> str | None:
    """Say how to link the detected agents, or give None if one can see the store already."""
    if read_lock(store.root / LOCK).agents or agents_reading_the_store(store):
        return None
    if agents := [agent for agent in detected_agents(store) if store.agent_folder(agent)]:
        return f"run {store.command('link', *agents)}."
    return f"try {store.command('link', 'claude-code')}."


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
