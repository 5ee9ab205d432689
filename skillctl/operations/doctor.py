"""doctor: whatever would keep an agent from seeing a skill."""

import os
from collections.abc import Sequence
from typing import Literal

from skillctl.agents.audience import Audience
from skillctl.agents.detect import detected_agents
from skillctl.agents.view import (
    TRUST_IT,
    UNTRUSTED,
    AgentState,
    SeenSkill,
    own_paths,
)
from skillctl.agents.visibility import AgentVisibility
from skillctl.base.errors import UNREADABLE, ignoring
from skillctl.base.filetree.disk import is_within
from skillctl.base.hints import command
from skillctl.base.names import fold, is_among, top_of
from skillctl.base.report import short_path
from skillctl.base.results import Problem, Record, Result, internal, passes
from skillctl.engine.health.examine import problems_of, setup_fault
from skillctl.engine.health.fix import mending
from skillctl.engine.health.project import Project, open_project
from skillctl.engine.health.targets import stored_targets
from skillctl.store.agents import known_agents, modelled_agents
from skillctl.store.holdings import folder_of
from skillctl.store.lookup import find_skill
from skillctl.store.revoked import revoked_skills
from skillctl.store.store import Store

_TAGS = ("presence", "needs", "links", "reach", "header", "names", "agents")


class AgentVerdict(Record):
    agent: str
    state: AgentState | Literal["absent"]
    reason: str
    # Whether the agent is linked, or was found on this machine.
    is_in_use: bool = internal(default=True)


class Diagnosis(Result):
    problems: list[Problem]
    fixed: list[Problem]
    # For one skill.
    agents: Sequence[AgentVerdict] = ()
    disabled: list[str] = internal(default=[])
    # How many skills that are not the store's each agent finds.
    others: dict[str, int] = internal(default={})


def doctor(
    store: Store, name: str | None = None, *, fix: bool = False, dry_run: bool = False
) -> Diagnosis:
    """Find what keeps agents from seeing skills. It passes when no error is left.

    With a `name`, it is about that skill alone, and says what each agent makes of it.
    """
    if name is not None:
        typed = name.removesuffix("/")
        stored = store.skill_names(Audience(store).lock.skills)
        name = next((each for each in stored if fold(each) == fold(typed)), typed)

    looks: list[Project] = []

    def look() -> list[Problem]:
        fault = setup_fault(store, "doctor")
        targets = None if name is None else stored_targets(store, {top_of(name)} & {*stored})
        with open_project(store, "doctor", ("header",) if fault else _TAGS, targets) as project:
            if fault:
                project.unedited = set()
            found = [*problems_of(project), *filter(None, [fault])]
        looks.append(project)
        return [each for each in found if name is None or _concerns(each, name)]

    problems, fixed = mending(store, "doctor", look, fix, dry_run)
    result = Diagnosis(problems=problems, fixed=fixed, passed=passes(problems))
    if name is None:
        result.disabled = sorted(store.disabled().intersection(store.skill_names()))
        result.others = {agent: len(each) for agent, each in looks[-1].others.items()}
    else:
        result.agents = _verdicts(looks[-1], name)
    return result


def _concerns(problem: Problem, name: str) -> bool:
    """Whether a problem is about this skill, or about a file without which none can be judged."""
    if problem.skill is None:
        return problem.severity == "error"
    return problem.skill in (name, top_of(name))


def _verdicts(project: Project, name: str) -> list[AgentVerdict]:
    store, audience, views = project.store, project.audience, project.views
    ours, visibility = own_paths(audience), AgentVisibility(audience, views, project.headers)
    # The store's other skills count only for the room, unless one calls itself by this name.
    alike = {top_of(name), *(n for n, each in project.headers.items() if each.name == name)}
    others = ours - own_paths(audience, alike)
    folder = folder_of(store, name)
    in_use = [*audience.agents, *detected_agents(store)]
    verdicts = []
    for agent in dict.fromkeys([*in_use, *modelled_agents()]):
        if agent not in known_agents():
            continue
        settings = audience.settings_of(agent)
        skills = views.skills(settings, others)
        # A stored plugin may lose to a twin, and its manifest may give it another name.
        inside = [e for e in skills if e.plugin and is_within(e.place.path, folder)]
        namesakes = inside or [each for each in skills if name in _names_of(each)]
        state: AgentState | Literal["absent"]
        if namesakes:
            # Of the store's own links, the one that the agent comes to first.
            namesakes.sort(key=lambda e: (e.place.path not in ours, os.path.isfile(e.place.path)))
            # A plugin is not offered in full while the agent has no way to one of its skills.
            usable = {each.place.name for each in inside if each.state != "refused"}
            skill = next((e for e in inside if e.place.name not in usable), namesakes[0])
            state, reason = skill.state, _reason(visibility, agent, skill)
            if skill.place.path not in ours:
                reason = "; ".join(filter(None, [_origin(skill), reason]))
        else:
            state, reason = "absent", _why_absent(audience, agent, name)
        is_in_use = agent in in_use or not in_use
        verdicts.append(AgentVerdict(agent=agent, state=state, reason=reason, is_in_use=is_in_use))
    if name not in audience.lock.skills and all(each.state == "absent" for each in verdicts):
        # It raises the error that says where the skill may be.
        find_skill(store, name)
    return verdicts


def _names_of(skill: SeenSkill) -> tuple[str | None, ...]:
    """Give all that a person may call a skill. A plugin's name means its skills."""
    return skill.name, skill.place.name, skill.plugin, f"{skill.plugin}:{skill.place.name}"


def _origin(skill: SeenSkill) -> str:
    if skill.place.is_built_in:
        return "it is built in"
    where = short_path(skill.place.path)
    return (
        f"as {skill.name}, from the plugin {skill.plugin}, in {where}"
        if skill.plugin
        else f"from {where}"
    )


def _reason(visibility: AgentVisibility, agent: str, skill: SeenSkill) -> str:
    if skill.reason == UNTRUSTED:
        return f"{UNTRUSTED}. {TRUST_IT}"
    found = visibility.overrun_of(agent) if skill.state == "offered" else None
    if found and skill.name in found.dropped:
        fewer = command("link", agent, only="NAMES")
        return f"but perhaps not in full: {found.message}. {fewer} gives it fewer"
    return skill.reason


def _why_absent(audience: Audience, agent: str, name: str) -> str:
    store = audience.store
    if not os.path.lexists(folder_of(store, name)):
        restore = f"; {command('sync')} restores it" if name in audience.lock.skills else ""
        return f"it is not installed{restore}"
    with ignoring(*UNREADABLE):
        if is_among(name, revoked_skills(store)):
            return "this version is revoked"
    if is_among(name, store.disabled()):
        return f"it is disabled; {command('enable', name)} turns it on"
    if agent not in audience.agents:
        return f"the agent is not linked; run {command('link', agent)}"
    if not audience.gets(agent, name):
        how = "on demand" if agent in audience.on_demand else "left out"
        return f"it is {how} for this agent; {audience.including(agent, name)} adds it"
    return f"its link is missing; {command('doctor --fix')} makes it"
