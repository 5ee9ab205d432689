"""What the agents make of the skills: which they skip, list twice, or have no room for."""

import os
from collections.abc import Iterator

from skillctl.agents.audience import Audience
from skillctl.agents.plugins import plugins_of
from skillctl.agents.view import TRUST_IT, UNTRUSTED
from skillctl.agents.visibility import AgentVisibility
from skillctl.base import report
from skillctl.base.filetree.nodes import join
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.names import fold, is_among, plugin_of, top_of
from skillctl.base.results import Fact, skill_fact, store_fact
from skillctl.engine.health.checks.content import fact_of
from skillctl.engine.health.examine import setup_fault
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.engine.health.targets import Target
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.formats.model import Finding
from skillctl.formats.plugin import manifest_in, other_parts
from skillctl.rules.agent_rules import AgentRule, linked_file_rule, misleading, refusing, who_skips
from skillctl.store.agents import known_agents, modelled_agents
from skillctl.store.holdings import holdings

# Past this, a command that excludes them all is too long to read.
_MOST_EXCLUDED = 10


@check("header")
def refusals(project: Project) -> Iterator[Fact]:
    """Find the faults for which an agent skips a skill. While none is linked, any may come."""
    facts, refused = [], dict[str, list[str]]()
    for target, _, folder, (_, rules, fault, _) in project.readings:
        if fault:
            finding = Finding("unreadable", "error", join(folder, SKILL_MD), 1, *fault)
            facts.append(fact_of(project, target, finding, "broken"))
            continue
        may_link = target.on_disk and not project.is_plain(target)
        if may_link and is_link(os.path.join(target.path, folder, SKILL_MD)):
            rules = [*rules, linked_file_rule()]
        for fact, skippers in _faults(project, target, folder, rules) if rules else ():
            facts.append(fact)
            if skippers and target.in_store and target.name in project.unedited:
                refused.setdefault(target.name, []).extend(skippers)
    for fact in facts:
        if (
            fact.kind == "skipped"
            and fact.skill in refused
            and project.target_at[fact.path].in_store
        ):
            fact = fact._replace(hint=_way_out(project.audience, refused, fact.skill, fact.hint))
        yield fact


def _faults(
    project: Project, target: Target, folder: str, rules: list[AgentRule]
) -> Iterator[tuple[Fact, list[str]]]:
    """Give each fault that matters to an agent here, with the linked agents that skip the skill."""
    audience, name = project.audience, target.name
    agents = project.agents_of(target)
    by_code: dict[str, list[AgentRule]] = {}
    for rule in rules:
        by_code.setdefault(rule.breach or rule.id, []).append(rule)
    for code, (rule, *others) in by_code.items():
        refused_by = sorted({agent for each in (rule, *others) for agent in each.refused_by})
        culprits = refusing(agents, refused_by)
        named = culprits if audience.agents or rule.is_quiet else refused_by
        if named:
            message = f"{who_skips(named)} {name}: {rule.message}"
        elif rule.is_malformed:
            message = f"{name} has a malformed header: {rule.message}"
        elif not (message := misleading(rule, agents, name) or ""):
            continue
        is_meant = audience.store.is_an_agents_own
        skippers = [each for each in culprits if is_meant or each in audience.linked]
        kind = "skipped" if skippers else "breach" if rule.level == "error" else "advice"
        finding = Finding(code, rule.level, join(folder, rule.file), rule.line, message, rule.hint)
        yield fact_of(project, target, finding, kind), skippers


def _way_out(audience: Audience, refused: dict[str, list[str]], name: str, fix: str) -> str:
    # One command for all of them, since a second `link --only` would replace the first.
    unwanted = refused if len(refused) <= _MOST_EXCLUDED else {name: refused[name]}
    edit = f"{fix} That is an edit, which {command('approve', name)} accepts."
    if exclude := audience.excluding(unwanted):
        return f"To do without it there, run {exclude}. To keep it: {edit[0].lower()}{edit[1:]}"
    return edit


@check("names")
def listed_twice(project: Project) -> Iterator[Fact]:
    root, audience, chosen = project.store.root, project.audience, set(project.names)
    holders: dict[str, list[str]] = {}
    for name, header in sorted(project.headers.items()):
        if header.file.lower() != ROLE_JSON and not plugin_of(name):
            holders.setdefault(fold(header.name or name), []).append(name)
    for declared, names in holders.items():
        if len(names) > 1 and not chosen.isdisjoint(names):
            misnamed = [name for name in names if fold(name) != declared]
            message = (
                f"{report.some(names)} have the same name, '{declared}', in their headers, "
                "so an agent lists it twice or drops one"
            )
            hint = f"{command('validate --fix', *misnamed)} names each after its folder."
            yield skill_fact("listed-twice", root / misnamed[0], message, hint)
    for target, name, _, (*_, inner) in project.readings:
        if not (inner and target.in_store):
            continue
        agents = audience.of(name) if audience.agents else known_agents()
        if readers := [
            a.name for a in known_agents().values() if a.lists_nested and a.id in agents
        ]:
            twice = [path for path, declared in inner.items() if fold(declared) in holders]
            kinds = {
                "listed twice": twice,
                "that you did not install": [p for p in inner if p not in twice],
            }
            details = [f"{len(p):,} {kind} ({report.some(p, 2)})" for kind, p in kinds.items() if p]
            message = f"{', '.join(readers)} will also list the skills inside {name}: "
            message += "; ".join(details)
            hint = f"To avoid that, remove {name} or delete those files from it."
            yield skill_fact("listed-twice", target.path, message, hint)


@check("names")
def roles_and_deprecations(project: Project) -> Iterator[Fact]:
    for name in sorted(project.headers.keys() & project.names):
        header, folder = project.headers[name], project.store.root / name
        if header.file.lower() == ROLE_JSON and project.audience.of(name):
            message = f"{name} is a role with no {SKILL_MD}, which coding agents do not read"
            yield skill_fact("role", folder, message, f"Run it with {command('ask', name)}.")
        # An author knows about their own.
        if name in project.lock.skills and (notice := header.deprecation):
            hint = f"{command('remove', name)} removes it."
            yield skill_fact("deprecated", folder, f"{name} is {notice}", hint)


@check("names")
def plugins(project: Project) -> Iterator[Fact]:
    """Say what each agent does not get of a plugin."""
    store, audience = project.store, project.audience
    whole = [t for t, found in project.answers("header") if t.in_store and all(e[1] for e in found)]
    for target in whole:
        tree, name = target.load(), target.name
        agents = filter(None, map(known_agents().get, audience.of(name)))
        others = [each.name for each in agents if not each.takes_plugins]
        if others and (parts := other_parts([manifest_in(tree) or {}], tree)):
            message = (
                f"{report.some(others)}: only the skills of {name}, and not its {', '.join(parts)}"
            )
            hint = "Claude Code and Copilot get a plugin whole."
            yield skill_fact("plugin-parts", target.path, message, hint)
    has_plugins = whole or any(each.plugin for each in project.lock.skills.values())
    if has_plugins and not setup_fault(store, project.view):
        for folder in audience.folders:
            for name, other in project.assignment.share_of(folder).clashes.items():
                if is_among(name, project.names) or is_among(other, project.names):
                    where = report.short_path(folder.path)
                    message = f"{name} is not in {where}, where {other} has its name"
                    hint = f"Rename that, or run {command('remove', name)}."
                    yield skill_fact(
                        "shadowed", store.root / top_of(name), message, hint, kind="twin"
                    )


@check("agents")
def loading(project: Project) -> Iterator[Fact]:
    # It depends on the machine, and so is nothing for CI.
    yield from unloaded_plugins(project) if project.view == "doctor" else ()


def unloaded_plugins(project: Project) -> Iterator[Fact]:
    """Say why Claude Code would not load a plugin that it was given."""
    store = project.store
    if not (names := holdings(store, project.names).plugins):
        return
    for agent in (a for a in map(known_agents().get, project.audience.agents) if a):
        settings, top = project.audience.settings_of(agent.id), store.agent_folder(agent.id)
        for each in plugins_of(settings) if agent.plugins.loads_folders else ():
            is_untrusted = each.is_in_project and not settings.is_trusted
            why = each.obstacle or (UNTRUSTED if is_untrusted else "")
            if why and each.folder.parent == top and each.folder.name in names:
                message = f"{agent.name} will not load {each.folder.name}: {why}"
                hint = TRUST_IT if why == UNTRUSTED else "Its skills will be missing."
                yield store_fact("not-loaded", each.folder, message, hint)


@check("names")
def among_others(project: Project) -> Iterator[Fact]:
    visibility = AgentVisibility(project.audience, project.views, project.headers)
    yield from visibility.rivals(project.names)
    if project.is_whole:
        yield from visibility.overruns()


@check("agents")
def unlinked_agents_skills(project: Project) -> Iterator[Fact]:
    """Name the broken skills in the folders of other agents. The per-user ones are left to -g."""
    for agent, places in project.others.items():
        for path, _, is_in_project, *_ in places:
            if path in project.target_at or not (is_in_project or project.store.is_global):
                continue
            _, rules, fault, *_ = project.views.read(path)
            where, hint = report.short_path(path), f"See {command('validate', path)}."
            if rule := next((e for e in rules if refusing([agent], e.refused_by)), None):
                message = f"{who_skips([agent])} {where}: {rule.message}"
                yield skill_fact(rule.breach or rule.id, path, message, hint, kind="advice")
            elif cause := next((e.message for e in rules if e.is_malformed), fault and fault[0]):
                yield skill_fact("unreadable", path, f"{where}: {cause}", hint, kind="advice")


@check("agents")
def trust(project: Project) -> Iterator[Fact]:
    """Name the linked agents that have run on this machine, but do not trust the project."""
    store = project.store
    for agent in sorted(project.audience.linked.keys() & modelled_agents()):
        settings = project.audience.settings_of(agent)
        has_run = settings.agent.per_user(settings.agent.settings.files[0]).exists()
        if has_run and not settings.trusts_project:
            message = f"{settings.agent.name} lists no skill of this project: {UNTRUSTED}"
            yield store_fact("untrusted-folder", store.project, message, TRUST_IT)
