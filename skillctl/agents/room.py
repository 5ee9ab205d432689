"""Estimating whether an agent's list of skills fits the room that it gives that list."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from skillctl.agents.settings import AgentSettings, as_kind
from skillctl.agents.view import SeenSkill
from skillctl.base.report import count, some
from skillctl.formats.model import Header


class Overrun(NamedTuple):
    # The skills that lose their place or their description, if those that come first are kept.
    dropped: list[str]
    message: str
    has_plugins: bool


def overrun(settings: AgentSettings, skills: Iterable[SeenSkill]) -> Overrun | None:
    """Say by how much the offered skills exceed an agent's room, and which cost the most."""
    agent = settings.agent
    room = agent.room
    if room is None:
        return None

    longest = as_kind(int, settings.last(room.longest_setting)) or room.longest_description

    def cost(skill: SeenSkill, header: Header) -> int:
        about = header.description
        if longest:
            about = f"{about} {header.fields.get('when_to_use', '')}"[:longest]
        entry = room.bare_entry if skill.switch == "name-only" else room.entry
        text = entry.format(name=skill.name, folder=skill.place.name, description=about.strip())
        return (len(text.encode(errors="replace")) + 3) // 4 if room.unit == "token" else len(text)

    listed = [each for each in skills if each.state == "offered" or each.switch == "blocked"]
    costs = Counter[str]()
    for each in sorted(listed, key=lambda each: (bool(each.place.loaded_by), each.name)):
        if each.reading.header:
            costs[each.name] += cost(each, each.reading.header)
    own = (e.name for e in listed if e.place.is_built_in and e.switch != "name-only")
    size = max(settings.room_size() - sum(agent.built_in.get(name, 0) for name in own), 0)
    total = sum(costs.values())
    if total <= size:
        return None
    bare = {name: len(room.bare_entry.format(name=name)) for name in costs}
    left = size - sum(bare.values())
    dropped = []
    for name in costs:
        if costs[name] - bare[name] <= max(left, 0):
            left -= costs[name] - bare[name]
        else:
            dropped.append(name)
            # Copilot stops at the first that does not fit.
            left = left if room.bare_entry else 0
    of_plugins = sum(costs[name] for name in {e.name for e in listed if e.place.loaded_by})
    share = f" (plugins' skills take {of_plugins:,})" if of_plugins else ""
    what = count(len(dropped), "description" if room.describes else "skill")
    costliest = [f"{name} ({size})" for name, size in costs.most_common(3)]
    return Overrun(
        dropped,
        f"{agent.name} has room for about {count(size, room.unit)} of skills, and these take "
        f"{total:,}{share}, so it may leave out about {what}. "
        f"The costliest are {some(costliest)}",
        bool(of_plugins),
    )
