"""All the skills that one agent finds here, whoever put them there, and what it makes of each."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from skillctl.agents.audience import Audience, settings_of
from skillctl.agents.copies import recognise_copies
from skillctl.agents.detect import detected_agents
from skillctl.agents.folders import agent_folders, occupant
from skillctl.agents.records import read_records
from skillctl.agents.settings import AgentSettings
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import is_within, node_at
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.report import short_path
from skillctl.formats.header import SKILL_MD, find_file, main_file
from skillctl.formats.model import Header
from skillctl.rules.agent_rules import OPENAI_YAML, AgentRule, broken_rules, refusing
from skillctl.store.agents import known_agents, modelled_agents
from skillctl.store.scan import StoredSkill, read_skill
from skillctl.store.store import Store

AgentState = Literal["offered", "manual", "shadowed", "refused"]
UNTRUSTED = "it does not trust this folder"
TRUST_IT = "Start it here, and choose to trust the folder."
_SAME_NAME = {
    "first": "it uses {} instead",
    "any": "it uses either this or {}, and not always the same one",
    "all": "it also lists {}, under the same name",
    None: "it also finds {}, and which one it uses is not known",
}
_DEEPEST = 6


class AgentPlace(NamedTuple):
    """A skill's folder, as an agent comes to it."""

    path: str
    # The agent's folder that it is in or below, and whether that is the project's.
    top: Path
    is_in_project: bool

    @property
    def name(self) -> str:
        return os.path.basename(self.path)


class SkillReading(NamedTuple):
    header: Header | None
    rules: list[AgentRule]
    # Why skillctl cannot read its header.
    fault: str = ""


class SeenSkill(NamedTuple):
    place: AgentPlace
    reading: SkillReading
    state: AgentState
    reason: str
    # The skill of the same name that the agent takes instead, or as well.
    rival: AgentPlace | None = None


class AgentViews:
    """Reads each skill once, however many agents are asked about."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._readings: dict[tuple[str, str], SkillReading] = {}

    def places(self, settings: AgentSettings, skip: Collection[str] = ()) -> Iterator[AgentPlace]:
        """Yield an agent's skills, the one that wins first. `skip` has paths not to look at."""
        agent = settings.agent
        seen = set()

        def below(folder: str, depth: int) -> Iterator[str]:
            names = _listing(folder)
            if depth == 0:
                names = self._store.whitelist.keep(names)
            elif main_file(names):
                yield folder
                if not agent.lists_nested:
                    return
            elif not (agent.lists_grouped or agent.lists_nested):
                return
            if depth == _DEEPEST:
                return
            for name in names:
                path = os.path.join(folder, name)
                is_hidden = name.startswith(".") and not agent.reads_hidden
                if path in skip or is_hidden or not os.path.isdir(path):
                    continue
                if (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    yield from below(path, depth + 1)

        for top, is_in_project in settings.folders():
            yield from (AgentPlace(each, top, is_in_project) for each in below(str(top), 0))

    def skills(self, settings: AgentSettings, skip: Collection[str] = ()) -> list[SeenSkill]:
        agent = settings.agent
        skills = []
        winners: dict[str, AgentPlace] = {}
        for place in self.places(settings, skip):
            skill = self._alone(settings, place)
            name = name_for(settings, place.name, skill.reading.header)
            if skill.state != "refused" and (rival := winners.setdefault(name, place)) != place:
                reason = _SAME_NAME[agent.same_name].format(short_path(rival.path))
                state = "shadowed" if agent.same_name in ("first", "any") else skill.state
                skill = SeenSkill(place, skill.reading, state, reason, rival)
            skills.append(skill)
        return skills

    def _alone(self, settings: AgentSettings, place: AgentPlace) -> SeenSkill:
        """Judge a skill without regard to others of its name."""
        agent = settings.agent
        reading = self.read(place.path)
        if place.is_in_project and not settings.trusts_project:
            return SeenSkill(place, reading, "refused", UNTRUSTED)
        for rule in reading.rules:
            if refusing([agent.id], rule.refused_by):
                guess = "" if agent.is_modelled else "a guess, since other agents skip it: "
                return SeenSkill(place, reading, "refused", guess + rule.message)
        if switch := settings.switch(name_for(settings, place.name, reading.header), place.path):
            state, file = switch
            if state == "refused":
                return SeenSkill(place, reading, "refused", f"it is off in {short_path(file)}")
            reason = f"{short_path(file)} lets only you start it"
            return SeenSkill(place, reading, "manual", reason)
        for rule in reading.rules:
            if agent.id in rule.manual_in:
                return SeenSkill(place, reading, "manual", rule.message)
        reason = "" if agent.is_modelled else "a guess, since this agent's rules are not known"
        return SeenSkill(place, reading, "offered", reason)

    def read(self, folder: str) -> SkillReading:
        name = os.path.basename(folder)
        key = (os.path.realpath(folder), name)
        if key not in self._readings:
            result = read_skill(folder, name).result
            if isinstance(result, StoredSkill):
                self._readings[key] = SkillReading(result.header, rules_on_disk(folder))
            else:
                self._readings[key] = SkillReading(None, rules_on_disk(folder), result.message)
        return self._readings[key]


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def name_for(settings: AgentSettings, folder_name: str, header: Header | None) -> str:
    """Give the name by which an agent knows a skill."""
    is_declared = settings.agent.is_modelled and not settings.agent.names_by_folder
    return header.name if is_declared and header and header.name else folder_name


def rules_on_disk(folder: str | Path) -> list[AgentRule]:
    """List the rules that apply to a folder. One that has no readable SKILL.md breaks one."""
    cause = f"it has no {SKILL_MD}"
    if file := find_file(_listing(os.fspath(folder)), SKILL_MD):
        paths = {each: os.path.join(folder, each) for each in (file, OPENAI_YAML)}
        try:
            with os_errors():
                tree = {
                    each: node_at(path, os.stat(path))
                    for each, path in paths.items()
                    if each == file or os.path.isfile(path)
                }
                return broken_rules(os.path.basename(folder), tree, is_link=is_link(paths[file]))
        except SkillError as error:
            cause = error.message
    return [AgentRule("unreadable", cause, "Correct it.", refused_by=modelled_agents())]


def own_paths(audience: Audience) -> set[str]:
    """List the paths at which agents should find the store's skills, without looking there."""
    names = audience.store.skill_names()
    tops = [os.path.join(each, "") for each in (audience.store.root, *audience.paths)]
    return {top + name for top in tops for name in names}


def managed_paths(store: Store) -> set[str]:
    """List the store's skills, and the links and copies that skillctl made of them."""
    names = store.skill_names()
    paths = {os.path.join(store.root, name) for name in names}
    audience = Audience(store)
    for folder in agent_folders(store, audience.linked, read_records(store)):
        recognise_copies(store, audience.lock, folder, set(names))
        for name in names:
            is_source = is_within(store.root / name, folder.path / name)
            if is_source or occupant(folder, name) not in ("foreign", "nothing"):
                paths.add(os.path.join(folder.path, name))
    return paths


def other_skills(audience: Audience) -> dict[str, list[AgentPlace]]:
    """Find the skills that are not the store's, each under the likeliest agent that finds it."""
    store = audience.store
    views = AgentViews(store)
    ours = own_paths(audience)
    found: dict[str, list[AgentPlace]] = {}
    seen = {os.path.realpath(store.root)}
    for agent in dict.fromkeys([*audience.agents, *detected_agents(store), *modelled_agents()]):
        if agent not in known_agents():
            continue
        for place in views.places(settings_of(store, agent), ours):
            real = os.path.realpath(place.path)
            if seen.isdisjoint((real, os.path.dirname(real))):
                seen.add(real)
                found.setdefault(agent, []).append(place)
    return found
