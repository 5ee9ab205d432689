"""agents: the known coding agents, and which are detected and linked."""

from skillctl.agents.detect import detected_agents, serving_path
from skillctl.base.results import Record, Result
from skillctl.store.agents import known_agents
from skillctl.store.consistency import reading
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.store import Store


class AgentStatus(Record):
    name: str
    title: str
    path: str | None
    detected: bool
    linked: bool
    # "link" or "copy"; None when it is not linked.
    mode: str | None


class Agents(Result):
    agents: list[AgentStatus]


def agents(store: Store) -> Agents:
    """List the known agents."""
    linked = reading(store, lambda: read_lock(store.root / LOCK)).agents
    detected = detected_agents(store)
    return Agents(
        agents=[
            AgentStatus(
                name=agent.id,
                title=agent.name,
                path=serving_path(store, agent.id, linked),
                detected=agent.id in detected,
                linked=agent.id in linked,
                mode=linked.get(agent.id),
            )
            for agent in known_agents().values()
        ]
    )
