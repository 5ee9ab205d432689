"""link, unlink and agents."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.engine.applying import change
from skillctl.links.detect import agents_reading_the_store, detected_agents
from skillctl.links.reconcile import obstacle
from skillctl.store.agents import Agent, find_agent, known_agents
from skillctl.store.consistency import reading
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import read_lock
from skillctl.store.plan import Plan


class AgentStatus(NamedTuple):
    agent: Agent
    folder: Path | None
    detected: bool
    # "link" or "copy"; None when it is not linked.
    mode: str | None


class Linked(NamedTuple):
    id: str
    folder: Path | None
    mode: str


def list_agents(store: Store) -> list[AgentStatus]:
    linked = reading(store, lambda: read_lock(store.root / LOCK)).agents
    detected = detected_agents(store)
    return [
        AgentStatus(agent, store.agent_folder(agent.id), agent.id in detected, linked.get(agent.id))
        for agent in known_agents().values()
    ]


def agents_to_suggest(store: Store) -> list[str] | None:
    """The detected agents, if none can see the store yet; None if one can."""
    if read_lock(store.root / LOCK).agents or agents_reading_the_store(store):
        return None
    return [agent for agent in detected_agents(store) if store.agent_folder(agent)]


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


def link(
    store: Store, agents: Sequence[str], *, copy: bool = False, dry_run: bool = False
) -> list[Linked]:
    modes = dict.fromkeys(checked_agents(store, agents), "copy" if copy else "link")
    change(store, "link", lambda plan: plan.lock.agents.update(modes), dry_run)
    return [Linked(agent, store.agent_folder(agent), mode) for agent, mode in modes.items()]


def unlink(store: Store, agents: Sequence[str], *, dry_run: bool = False) -> list[Linked]:
    def fill(plan: Plan) -> list[Linked]:
        linked = plan.lock.agents
        ids = dict.fromkeys(each if each in linked else find_agent(each).id for each in agents)
        return [
            Linked(each, store.agent_folder(each), linked.pop(each))
            for each in ids
            if each in linked
        ]

    unlinked = change(store, "unlink", fill, dry_run)
    if unlinked and not all(map(store.allows, store.folder_names())):
        report.warn(
            "not-whitelisted",
            "hidden skills keep their links until a command runs without the whitelist",
        )
    remaining = [] if dry_run else list(read_lock(store.root / LOCK).agents)
    for agent in unlinked:
        if sharers := [each for each in remaining if store.agent_folder(each) == agent.folder]:
            report.warn(
                "shared-folder",
                f"{agent.id} still sees the skills: it shares a folder with {sharers[0]}",
            )
    return unlinked
