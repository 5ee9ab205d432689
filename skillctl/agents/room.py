"""Estimating whether an agent's list of skills fits the room that it gives that list."""

from collections.abc import Mapping
from typing import NamedTuple

from skillctl.agents.settings import AgentSettings
from skillctl.base.report import count, some
from skillctl.formats.model import Header


class Overrun(NamedTuple):
    # The skills that lose their place or their description, if those that come first are kept.
    dropped: list[str]
    message: str


def overrun(settings: AgentSettings, skills: Mapping[str, Header]) -> Overrun | None:
    """Say by how much the offered skills exceed an agent's room, and which cost the most."""
    agent = settings.agent
    room = agent.room
    if room is None:
        return None

    def cost(folder: str, header: Header) -> int:
        name = folder if agent.names_by_folder else header.name or folder
        about = header.description
        if room.longest_description:
            about = f"{about} {header.fields.get('when_to_use', '')}"[: room.longest_description]
        text = room.entry.format(name=name, folder=folder, description=about.strip())
        return (len(text.encode(errors="replace")) + 3) // 4 if room.unit == "token" else len(text)

    costs = {name: cost(name, header) for name, header in skills.items()}
    size = max(settings.room_size() - room.own, 0)
    total = sum(costs.values())
    if total <= size:
        return None
    bare = {name: len(room.bare_entry.format(name=name)) for name in skills}
    left = size - sum(bare.values())
    dropped = []
    for name in skills:
        if costs[name] - bare[name] <= left:
            left -= costs[name] - bare[name]
        else:
            dropped.append(name)
    what = count(len(dropped), "description" if room.describes else "skill")
    costliest = [f"{name} ({costs[name]})" for name in sorted(costs, key=lambda n: -costs[n])[:3]]
    return Overrun(
        dropped,
        f"{agent.name} has room for about {count(size, room.unit)} of skills, and these take "
        f"{total:,}, so it may leave out about {what}. The costliest are {some(costliest)}",
    )
