"""All the skills that one agent finds here, whoever put them there, and what it makes of each."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from skillctl.agents.audience import Audience
from skillctl.agents.copies import recognise_copies
from skillctl.agents.detect import detected_agents
from skillctl.agents.folders import agent_folders, occupant
from skillctl.agents.plugins import AgentPlugin, manifest_at, plugins_of
from skillctl.agents.reading import SkillReading, read_on_disk
from skillctl.agents.records import read_records
from skillctl.agents.settings import AgentSettings
from skillctl.base.errors import ignoring
from skillctl.base.filetree.disk import is_within, node_at
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.report import short_path
from skillctl.formats.header import SKILL_MD, main_file, read_file, read_header
from skillctl.formats.model import Header
from skillctl.rules.agent_rules import broken_rules, refusing
from skillctl.store.agents import known_agents, modelled_agents
from skillctl.store.scan import StoredSkill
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
# What an agent's settings can say of a skill. Other values leave it as it is.
_SWITCHES: dict[str, tuple[AgentState, str]] = {
    "off": ("refused", "it is off in {}"),
    "deny": ("refused", "it is off in {}"),
    "user-invocable-only": ("manual", "{} lets only you start it"),
    "blocked": ("manual", "{} denies the model's call of it, though it stays in the list"),
    "name-only": ("offered", "{} keeps its description from the model"),
}
_WORKFLOW_META = re.compile(r"""\b(name|description):\s*(['"`])(.*?)(?<!\\)\2""")
_DEEPEST = 6


class AgentPlace(NamedTuple):
    """A skill's folder or a command's file, as an agent comes to it. A built-in has only a name."""

    path: str
    # The agent's folder or the plugin that it is in or below, and whether that is the project's.
    top: Path
    is_in_project: bool
    # Set if the agent comes to it by loading a plugin, and not in a skills folder.
    loaded_by: AgentPlugin | None = None
    is_built_in: bool = False

    @property
    def name(self) -> str:
        commands = self.loaded_by.commands if self.loaded_by else None
        return (commands and commands.get(Path(self.path))) or os.path.basename(self.path)


class SeenSkill(NamedTuple):
    place: AgentPlace
    reading: SkillReading
    # As the agent shows it.
    name: str
    # The plugin that it belongs to, however the agent comes to it.
    plugin: str | None
    state: AgentState = "offered"
    reason: str = ""
    # What the agent's settings say of it: a key of _SWITCHES.
    switch: str = ""
    # The skill of the same name that the agent takes instead, or as well.
    rival: "SeenSkill | None" = None

    @property
    def stored(self) -> StoredSkill | None:
        """The skill for those who read its files. A command's file stands for a SKILL.md."""
        header, path = self.reading.header, self.place.path
        if header and os.path.isfile(path):
            path, file = os.path.split(path)
            header = header._replace(file=file)
        return header and StoredSkill(self.name, path, header)

    @property
    def title(self) -> str:
        if self.place.is_built_in:
            return f"the built-in {self.name}"
        if self.place.loaded_by:
            return f"{self.place.name} of the plugin {self.plugin}"
        return short_path(self.place.path)


class AgentViews:
    """Reads each skill once, however many agents are asked about."""

    def __init__(self, store: Store, stored: Mapping[str, SkillReading] = {}) -> None:
        """`stored` has the readings that are at hand, by their real folders."""
        self._store = store
        self._readings = {(path, os.path.basename(path)): each for path, each in stored.items()}
        self._plugins: dict[str, tuple[str, str] | None] = {}
        self._real: dict[str, str] = {}
        self._listing = cache(_listing)

    def real(self, path: str) -> str:
        """Follow the links in a path. Thousands of skills share all but its last part."""
        if path not in self._real:
            folder, name = os.path.split(path)
            if name in ("", "..") or not is_link(path):
                real = os.path.join(self.real(folder), name) if name else os.path.realpath(path)
            else:
                # Until it is known, a loop of links leads to itself.
                self._real[path] = path
                real = self.real(os.path.join(self.real(folder), read_link(path)))
            self._real[path] = os.path.normpath(real)
        return self._real[path]

    def places(self, settings: AgentSettings, skip: Collection[str] = ()) -> Iterator[AgentPlace]:
        """Yield an agent's skills, the one that wins first. `skip` has paths not to look at."""
        agent = settings.agent
        seen = set()

        def below(folder: str, depth: int) -> Iterator[str]:
            names = self._listing(folder)
            if depth == 0:
                names = self._store.whitelist.keep(names)
            elif main_file(names):
                yield folder
                if not agent.lists_nested or self.read(folder).inner == {}:
                    return
            elif not (agent.lists_grouped or agent.lists_nested):
                return
            if depth == _DEEPEST:
                return
            start = os.path.join(folder, "")
            for name in names:
                if (path := start + name) in skip:
                    continue
                is_hidden = name.startswith(".") and not agent.reads_hidden
                if is_hidden or not os.path.isdir(path):
                    continue
                if (real := self.real(path)) not in seen:
                    seen.add(real)
                    yield from below(path, depth + 1)

        in_project = set()
        for top, is_in_project in settings.folders():
            before = set(seen)
            yield from (AgentPlace(each, top, is_in_project) for each in below(str(top), 0))
            if is_in_project:
                in_project |= seen - before
        if agent.plugins.loads_folders:
            # Only a per-user link to a plugin's skill takes the place of that skill.
            seen -= in_project
        for plugin in plugins_of(settings):
            paths = [str(each) for each in plugin.commands]
            for folder in plugin.skills:
                if not main_file(_listing(str(folder))):
                    paths += below(str(folder), 0)
                # A plugin with a SKILL.md of its own may have been found as a skill.
                elif folder != plugin.folder or not _is_in_skills_folder(settings, folder):
                    paths.append(str(folder))
            for path in dict.fromkeys(paths):
                yield AgentPlace(path, plugin.folder, plugin.is_in_project, plugin)

    def skills(self, settings: AgentSettings, skip: Collection[str] = ()) -> list[SeenSkill]:
        agent = settings.agent
        skills = [self.judge(settings, e, self.read(e.path)) for e in self.places(settings, skip)]
        if agent.plugins.prefix == "on-clash":
            names = Counter(each.name for each in skills if each.place.loaded_by)
            for index, each in enumerate(skills):
                if each.place.loaded_by and names[each.name] > 1:
                    skills[index] = each._replace(name=f"{each.plugin}:{each.name}")
        for name in (*agent.built_in, *agent.built_in_manual):
            place = AgentPlace(name, Path(), False, is_built_in=True)
            skills.append(self.judge(settings, place, SkillReading(None, [])))
        return list(_with_rivals(settings, skills))

    def judge(
        self, settings: AgentSettings, place: AgentPlace, reading: SkillReading, near: str = ""
    ) -> SeenSkill:
        """Judge a skill without regard to others of its name.

        For an estimate over many, a plugin is looked for only from `near` up.
        """
        agent, header, loaded_by = settings.agent, reading.header, place.loaded_by
        name, plugin = name_for(settings, place.name, header), None
        if loaded_by:
            plugin = loaded_by.name
            is_self_named = Path(place.path) == loaded_by.folder or place.path.endswith(".js")
            if header and header.name and is_self_named:
                name = header.name
            if agent.plugins.prefix in ("always", "above"):
                name = f"{plugin}:{name}"
        elif not place.is_built_in and (above := self.plugin_above(near or place.path)):
            if agent.plugins.prefix == "above":
                name = f"{above[0]}:{name}"
            # A project that is itself a plugin does not ship what is in its agents' folders.
            plugin = None if is_within(place.top, above[1]) else above[0]
        switch, file = settings.switch(name, place.path, is_in_plugin=bool(loaded_by)) or ("", "")
        if place.is_built_in and (off := settings.off_in(agent.settings.built_in_enabled)):
            switch, file = "off", off
        state, reason = _SWITCHES.get(switch, ("offered", ""))
        reason = reason and reason.format(short_path(file))
        if refusal := _refusal(settings, place, reading):
            state, reason, switch = "refused", refusal, ""
        elif state != "refused" and (why := _why_manual(settings, place, reading)):
            state, reason, switch = "manual", why, ""
        elif not agent.is_modelled:
            reason = "a guess, since this agent's rules are not known"
        return SeenSkill(place, reading, name, plugin, state, reason, switch)

    def plugin_above(self, path: str) -> tuple[str, str] | None:
        """Give the name and the folder of the nearest plugin at or above where a path leads."""
        folder = self.real(path)
        if folder not in self._plugins:
            found = None
            if manifest := manifest_at(folder, known_agents()["codex"].plugins.manifests):
                found = str(manifest.get("name") or os.path.basename(folder)), folder
            elif folder != os.path.dirname(folder):
                found = self.plugin_above(os.path.dirname(folder))
            self._plugins[folder] = found
        return self._plugins[folder]

    def read(self, folder: str) -> SkillReading:
        key = (self.real(folder), os.path.basename(folder))
        if key not in self._readings:
            self._readings[key] = (_read_command if os.path.isfile(folder) else read_on_disk)(
                folder
            )
        return self._readings[key]


def _read_command(file: str) -> SkillReading:
    """Read a command or a workflow, which agents list as a skill but hold to none of its rules."""
    with suppress(OSError), ignoring("invalid-skill", "limit"):
        tree = {SKILL_MD: node_at(file, os.stat(file))}
        if file.endswith(".js"):
            text = read_file(file, tree[SKILL_MD]).decode(errors="replace")
            meta = {key: value for key, _, value in reversed(_WORKFLOW_META.findall(text))}
            name, about = meta.get("name", ""), meta.get("description", "")
            return SkillReading(Header(SKILL_MD, name, about, None, None, [], meta, []), [])
        rules = [each for each in broken_rules("", tree) if each.manual_in]
        return SkillReading(read_header(tree), rules)
    return SkillReading(None, [])


def _is_in_skills_folder(settings: AgentSettings, folder: Path) -> bool:
    return any(top == folder.parent for top, _ in settings.folders())


def _refusal(settings: AgentSettings, place: AgentPlace, reading: SkillReading) -> str:
    agent = settings.agent
    if place.loaded_by and place.loaded_by.obstacle:
        return place.loaded_by.obstacle
    is_gated = place.loaded_by or not settings.trusts_project
    if place.is_in_project and is_gated and not settings.is_trusted:
        return UNTRUSTED
    guess = "" if agent.is_modelled else "a guess, since other agents skip it: "
    return next(
        (guess + e.message for e in reading.rules if refusing([agent.id], e.refused_by)), ""
    )


def _why_manual(settings: AgentSettings, place: AgentPlace, reading: SkillReading) -> str:
    agent, header = settings.agent, reading.header
    if place.is_built_in and place.name in agent.built_in_manual:
        return "only you can start it"
    is_described = header and header.fields.get("description")
    if place.loaded_by and agent.plugins.needs_description and not is_described:
        return "its header has no description, so only you can start it"
    return next((each.message for each in reading.rules if agent.id in each.manual_in), "")


def _with_rivals(settings: AgentSettings, skills: list[SeenSkill]) -> Iterator[SeenSkill]:
    """Say of each skill which earlier one has its name, or would have but for a plugin's prefix."""
    same_name = settings.agent.same_name
    winners: dict[str, SeenSkill] = {}
    loose: dict[str, SeenSkill] = {}
    for skill in skills:
        place = skill.place
        if skill.state == "refused":
            yield skill
            continue
        bare = name_for(settings, place.name, skill.reading.header)
        if (rival := winners.setdefault(skill.name, skill)) is not skill:
            way = "first" if place.is_built_in and same_name == "any" else same_name
            skill = skill._replace(reason=_SAME_NAME[way].format(rival.title), rival=rival)
            if way in ("first", "any"):
                skill = skill._replace(state="shadowed", switch="")
        elif not place.loaded_by:
            loose.setdefault(bare, skill)
        elif twin := loose.get(bare):
            reason = f"it also lists {twin.title}, and takes '{twin.name}' for that one"
            skill = skill._replace(reason=skill.reason or reason, rival=twin)
        yield skill


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def name_for(settings: AgentSettings, folder_name: str, header: Header | None) -> str:
    """Give the name by which an agent knows a skill."""
    is_declared = settings.agent.is_modelled and not settings.agent.names_by_folder
    return header.name if is_declared and header and header.name else folder_name


def own_paths(audience: Audience, only: Collection[str] | None = None) -> set[str]:
    """List the paths at which agents should find the store's skills, without looking there."""
    names = audience.store.skill_names() if only is None else only
    tops = [os.path.join(each, "") for each in (audience.store.root, *audience.paths)]
    return {top + name for top in tops for name in names}


def managed_paths(store: Store) -> set[str]:
    """List the store's skills, and the links and copies that skillctl made of them."""
    names = set(store.skill_names())
    paths = {os.path.join(store.root, name) for name in names}
    audience = Audience(store)
    for folder in agent_folders(store, audience.linked, read_records(store)):
        recognise_copies(store, audience.lock, folder, names)
        for name in store.names_in(folder.path):
            is_ours = occupant(folder, name) not in ("foreign", "nothing")
            if is_ours or (name in names and is_within(store.root / name, folder.path / name)):
                paths.add(os.path.join(folder.path, name))
    return paths


def other_skills(audience: Audience, views: AgentViews) -> dict[str, list[AgentPlace]]:
    """Find the skills that are not the store's, each under the likeliest agent that finds it."""
    store = audience.store
    ours = own_paths(audience)
    found: dict[str, list[AgentPlace]] = {}
    seen = set()
    root = os.path.join(os.path.realpath(store.root), "")
    for agent in dict.fromkeys([*audience.agents, *detected_agents(store), *modelled_agents()]):
        if agent not in known_agents():
            continue
        for place in views.places(audience.settings_of(agent), ours):
            real = os.path.realpath(place.path)
            if real not in seen and not real.startswith(root):
                seen.add(real)
                found.setdefault(agent, []).append(place)
    return found
