"""The store's skills among an agent's others: their twins, and the room for them all."""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from skillctl.agents.audience import Audience
from skillctl.agents.plugins import plugins_of
from skillctl.agents.reading import SkillReading
from skillctl.agents.room import Overrun, overrun
from skillctl.agents.settings import AgentSettings
from skillctl.agents.view import (
    AgentPlace,
    AgentViews,
    SeenSkill,
    name_for,
    own_paths,
)
from skillctl.base.hints import command
from skillctl.base.names import is_among
from skillctl.base.results import Fact, store_fact
from skillctl.formats.header import ROLE_JSON
from skillctl.formats.model import Header
from skillctl.rules.agent_rules import keeps_manual
from skillctl.store.agents import Agent, known_agents, modelled_agents

_RENAME_ONE = "Rename or remove one of the two."
_RIVALRY = {
    "ours": "{agent} uses this store's {name}, and not {other}",
    "both": "{agent} lists both {other} and this store's {name}; a bare '{name}' is the store's",
    "first": "{agent} uses {other}, and not this store's {name}",
    "any": "{agent} uses either {other} or this store's {name}, and not always the same one",
    "all": "{agent} lists both {other} and this store's {name}",
    "None": "{agent} finds both {other} and this store's {name}; which one it uses is not known",
}


class AgentVisibility:
    """Judges a store's skills, as a whole, for the agents that read them."""

    def __init__(
        self, audience: Audience, views: AgentViews, headers: Mapping[str, Header]
    ) -> None:
        """`headers` are those of all the store's skills."""
        self.audience, self._store = audience, audience.store
        self._headers = {n: h for n, h in sorted(headers.items()) if h.file.lower() != ROLE_JSON}
        self._views = views
        known = (each for each in audience.agents if each in known_agents())
        self._settings = {agent: audience.settings_of(agent) for agent in known}

    @cached_property
    def _own_paths(self) -> set[str]:
        return own_paths(self.audience)

    @cached_property
    def _others(self) -> dict[str, list[SeenSkill]]:
        """What each agent finds beside the store's skills, which need not be read for this."""
        return {a: self._views.skills(s, self._own_paths) for a, s in self._settings.items()}

    def rivals(self, concerning: Collection[str] | None = None) -> Iterator[Fact]:
        """Find the skills elsewhere that an agent takes instead of the store's, or beside them."""
        names = self._headers if concerning is None else self._headers.keys() & concerning
        for agent, others in self._others.items():
            settings = self._settings[agent]
            taken = {name_for(settings, e.place.name, e.reading.header) for e in others}
            clashing = {n for n in names if name_for(settings, n, self._headers[n]) in taken}
            if not clashing:
                continue
            skip = self._own_paths - own_paths(self.audience, clashing)
            for skill in self._views.skills(settings, skip):
                if problem := self._rivalry(settings.agent, skill):
                    yield problem

    def _rivalry(self, agent: Agent, skill: SeenSkill) -> Fact | None:
        """Tell of a skill and its rival, if just one is the store's."""
        if skill.rival is None:
            return None
        is_ours = skill.place.path in self._own_paths
        if is_ours == (skill.rival.place.path in self._own_paths):
            return None
        ours, theirs = (skill, skill.rival) if is_ours else (skill.rival, skill)
        name, path, way = ours.place.name, theirs.place.path, str(agent.same_name)
        if theirs.name != ours.name:
            way = "both"
        elif way != "all" and (theirs.place.is_built_in or (way == "first" and not is_ours)):
            way = "ours"
        if theirs.place.is_built_in:
            path, hint = ours.place.path, f"{command('rename', name, 'NEW')} keeps them apart."
        elif theirs.place.loaded_by:
            hint = f"Turn the plugin off in {agent.name}, or run {command('remove', name)}."
        elif way == "ours":
            # To win over a per-user skill is what a project's skill is for.
            return None
        else:
            hint = _RENAME_ONE
        message = _RIVALRY[way].format(agent=agent.name, name=name, other=theirs.title)
        return Fact("shadowed", name, path, message, hint, kind="twin")

    def overruns(self) -> Iterator[Fact]:
        for agent in modelled_agents():
            if found := self.overrun_of(agent):
                fewer = command("link", agent, on_demand=True, only="NAMES")
                unused = command("usage --unused")
                hint = f"{fewer} keeps the rest within reach; {unused} fills in the used skills."
                if found.has_plugins:
                    hint = f"Turn off a plugin; {unused} names the idle ones."
                folder = self._store.agent_folder(agent) or self._store.root
                yield store_fact("over-budget", folder, found.message, hint)

    def overrun_of(self, agent: str) -> Overrun | None:
        settings = self.audience.settings_of(agent)
        is_linked = agent in self._settings
        # Plugins fill an agent's room whether or not it is linked.
        if not (settings.agent.room and (is_linked or plugins_of(settings))):
            return None
        ours = list(self._given_to(settings, self._store.disabled())) if is_linked else []
        others = self._others[agent] if is_linked else self._views.skills(settings)
        # Of two with one name it lists one; and a stored plugin's skills are among both.
        taken = {each.name for each in ours}
        stored = self._headers if ours else {}
        others = [e for e in others if f"{e.plugin}:{e.place.name}" not in stored]
        return overrun(settings, [*(each for each in others if each.name not in taken), *ours])

    def _given_to(self, settings: AgentSettings, disabled: Collection[str]) -> Iterator[SeenSkill]:
        """Judge the store's skills by their headers alone, whether or not the links are there."""
        agent, root = settings.agent.id, self._store.root
        lists_manual, start = not keeps_manual(agent), os.path.join(root, "")
        for name, header in self._headers.items():
            is_listed = not is_among(name, disabled) and (header.is_for_models or lists_manual)
            if is_listed and self.audience.gets(agent, name):
                place = AgentPlace(start + name, root, False)
                yield self._views.judge(settings, place, SkillReading(header, []), near=str(root))
