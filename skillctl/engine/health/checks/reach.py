"""Where an agent gets more or less than `link --only` and `disable` seem to say."""

from collections.abc import Iterator

from skillctl.agents.on_demand import FINDER
from skillctl.base.hints import command
from skillctl.base.names import is_among, plugin_of, top_of
from skillctl.base.report import some
from skillctl.base.results import Fact, skill_fact, store_fact
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.formats.header import SKILL_MD
from skillctl.store.agents import known_agents


@check("reach")
def shared_folders(project: Project) -> Iterator[Fact]:
    for folder, message in project.audience.leaks() if project.is_whole else ():
        hint = f"Give them the same skills with {command('link AGENT --only NAMES')}."
        yield store_fact("shared-folder", folder, message, hint)


@check("reach")
def store_that_is_read(project: Project) -> Iterator[Fact]:
    store = project.store
    if store.readers and (off := sorted(store.disabled().intersection(project.names))):
        message = f"{store.readers[0]} reads the store itself, so it still sees {some(off)}"
        yield store_fact("still-visible", store.root, message, "Archive what it must not see.")


@check("reach")
def whole_plugins(project: Project) -> Iterator[Fact]:
    store, audience = project.store, project.audience
    if not (audience.narrowed or store.disabled()):
        return
    assignment = project.assignment
    for agent in filter(None, map(known_agents().get, audience.linked)):
        whole = assignment.whole_plugins([agent.id]) if agent.takes_plugins else []
        members = [n for n in assignment.skills if plugin_of(n) in whole]
        off = set(members).difference(assignment.chosen([agent.id], members))
        if seen := sorted(name for name in off if top_of(name) in project.names):
            message = f"{agent.name} takes a plugin whole, so it still sees {some(seen)}"
            hint = f"{command('remove', *seen)} takes that out."
            yield skill_fact("still-visible", store.root / top_of(seen[0]), message, hint)


@check("reach")
def per_user_skills(project: Project) -> Iterator[Fact]:
    store, audience, disabled = project.store, project.audience, project.store.disabled()
    for agent in () if store.is_global else sorted(audience.linked.keys() & known_agents()):
        settings, seen = audience.settings_of(agent), set()
        for folder, is_in_project in settings.fixed_folders():
            for name in () if is_in_project else store.names_in(folder):
                is_off = is_among(name, disabled) or audience.left_out(agent, name)
                is_asked = name != FINDER and (project.is_whole or name in project.names)
                is_there = is_off and is_asked and (folder / name / SKILL_MD).exists()
                if is_there and not settings.switch(name, str(folder / name), is_in_plugin=False):
                    seen.add(name)
        if names := sorted(seen):
            title, hiding = settings.agent.name, settings.agent.hiding.replace("NAME", names[0])
            message = f"{title} still sees the per-user {some(names)}, which a project cannot hide"
            hint = hiding or "Only its own settings can."
            yield store_fact("still-visible", store.root, message, hint)


@check("reach")
def required_but_left_out(project: Project) -> Iterator[Fact]:
    audience = project.audience
    # An agent that has its skills on demand can reach all of them.
    agents = sorted(audience.narrowed.difference(audience.on_demand)) if project.is_whole else []
    needers: dict[tuple[str, str], list[str]] = {}
    for each in project.needs.statuses(brief=True) if agents else ():
        for agent in agents if each.met_by else ():
            if audience.gets(agent, each.skill) and not audience.gets(agent, str(each.met_by)):
                needers.setdefault((agent, str(each.met_by)), []).append(each.skill)
    for (agent, name), skills in needers.items():
        message = f"{some(skills)} {'need' if len(skills) > 1 else 'needs'} {name}"
        hint = f"{audience.including(agent, name)} adds it."
        path = project.store.root / skills[0]
        yield skill_fact("still-needed", path, f"{message}, which {agent} does not get", hint)
