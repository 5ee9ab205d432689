"""What agents will make of the store's skills. Every command that warns of it asks here."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from skillctl.agents.audience import Audience, settings_of
from skillctl.agents.room import overrun
from skillctl.agents.view import AgentViews, SeenSkill, name_for, own_paths
from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.names import fold
from skillctl.base.report import short_path
from skillctl.base.results import Problem, skill_problem, store_problem
from skillctl.engine.health.forecast import warn_of_failure
from skillctl.engine.health.refusals import grade, rule_problems
from skillctl.formats.header import ROLE_JSON, SKILL_MD, read_header
from skillctl.formats.model import Header
from skillctl.rules.agent_rules import (
    AgentRule,
    broken_rules,
    keeps_manual,
    misleading,
    refusing,
)
from skillctl.store.agents import Agent, known_agents
from skillctl.store.scan import Scanner, StoredSkill, recalling
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.base.codes import WarningCode

_MOST_LINES = 3
RENAME_ONE = "Rename or remove one of the two."
_RIVALRY = {
    "first": "{agent} uses {other}, and not this store's {name}",
    "any": "{agent} uses either {other} or this store's {name}, and not always the same one",
    "all": "{agent} lists both {other} and this store's {name}",
    None: "{agent} finds both {other} and this store's {name}; which one it uses is not known",
}


class AgentVisibility:
    """Judges a store's skills, as a whole, for the agents that read them."""

    def __init__(self, audience: Audience, headers: Mapping[str, Header]) -> None:
        """`headers` are those of all the store's skills."""
        self.audience, self._store = audience, audience.store
        self._headers = {n: h for n, h in sorted(headers.items()) if h.file.lower() != ROLE_JSON}
        self._holders: dict[str, list[str]] = {}
        for name, header in self._headers.items():
            self._holders.setdefault(fold(header.name or name), []).append(name)
        self._views = AgentViews(self._store)
        known = (each for each in audience.agents if each in known_agents())
        self._settings = {agent: settings_of(self._store, agent) for agent in known}

    @cached_property
    def _own_paths(self) -> set[str]:
        return own_paths(self.audience)

    @cached_property
    def _others(self) -> dict[str, list[SeenSkill]]:
        """What each agent finds beside the store's skills, which need not be read for this."""
        return {a: self._views.skills(s, self._own_paths) for a, s in self._settings.items()}

    def rivals(self, concerning: Collection[str] | None = None) -> Iterator[Problem]:
        """Find the skills elsewhere that an agent takes instead of the store's, or beside them."""
        names = self._headers if concerning is None else self._headers.keys() & concerning
        for agent, others in self._others.items():
            settings = self._settings[agent]
            taken = {name_for(settings, e.place.name, e.reading.header) for e in others}
            if not taken:
                continue
            clashing = {n for n in names if name_for(settings, n, self._headers[n]) in taken}
            if not clashing:
                continue
            skip = {path for path in self._own_paths if os.path.basename(path) not in clashing}
            for skill in self._views.skills(settings, skip):
                if problem := self._rivalry(settings.agent, skill):
                    yield problem

    def _rivalry(self, agent: Agent, skill: SeenSkill) -> Problem | None:
        """Tell of a skill and its rival, if just one is the store's and that does not win."""
        if skill.rival is None:
            return None
        is_ours = skill.place.path in self._own_paths
        rival_is_ours = skill.rival.path in self._own_paths
        if is_ours == rival_is_ours or (rival_is_ours and agent.same_name == "first"):
            return None
        ours, theirs = (skill.place, skill.rival) if is_ours else (skill.rival, skill.place)
        message = _RIVALRY[agent.same_name].format(
            agent=agent.name, name=ours.name, other=short_path(theirs.path)
        )
        problem = skill_problem("shadowed", "warning", theirs.path, message, RENAME_ONE)
        problem.skill = ours.name
        return problem

    def overruns(self) -> Iterator[Problem]:
        disabled = self._store.disabled()
        for agent, settings in self._settings.items():
            if settings.agent.room is None:
                continue
            others = (each for each in self._others[agent] if each.state == "offered")
            offered = {e.place.name: e.reading.header for e in others if e.reading.header}
            lists_manual = not keeps_manual(agent)
            for name, header in self._headers.items():
                is_listed = name not in disabled and (header.is_for_models or lists_manual)
                if is_listed and self.audience.gets(agent, name):
                    offered[name] = header
            if found := overrun(settings, offered):
                hint = f"Give it fewer with {command('link', agent, only='NAMES')}."
                folder = self._store.agent_folder(agent) or self._store.root
                yield store_problem("over-budget", "warning", folder, found.message, hint)

    def shared_names(self, concerning: Collection[str] | None = None) -> Iterator[Problem]:
        for declared, names in self._holders.items():
            if len(names) > 1 and (concerning is None or any(n in concerning for n in names)):
                misnamed = [name for name in names if fold(name) != declared]
                yield self._listed_twice(
                    misnamed[0],
                    f"{report.some(names)} have the same name, '{declared}', in their headers, "
                    "so an agent lists it twice or drops one",
                    f"{command('validate --fix', *misnamed)} names each after its folder.",
                )

    def inner_skills(self, name: str, tree: Tree) -> Iterator[Problem]:
        """Tell of the skills inside this one. While no agent is linked, any may come."""
        paths = [p for p in tree if p.endswith(f"/{SKILL_MD}") and "/." not in f"/{p}"]
        if not paths:
            return
        agents = self.audience.of(name) if self.audience.agents else known_agents()
        readers = [a.name for a in known_agents().values() if a.lists_nested and a.id in agents]
        inner = dict(_declared_names(tree, paths)) if readers else {}
        if not inner:
            return
        twice = [path for path, declared in inner.items() if fold(declared) in self._holders]
        others = [path for path in inner if path not in twice]
        kinds = {"listed twice": twice, "that you did not install": others}
        details = [f"{len(ps):,} {kind} ({report.some(ps, 2)})" for kind, ps in kinds.items() if ps]
        yield self._listed_twice(
            name,
            f"{', '.join(readers)} will also list the skills inside {name}: {'; '.join(details)}",
            f"To avoid that, remove {name} or delete those files from it.",
        )

    def _listed_twice(self, name: str, message: str, hint: str) -> Problem:
        return skill_problem("listed-twice", "warning", self._store.root / name, message, hint)


def _declared_names(tree: Tree, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    for path in sorted(paths):
        folder = path.rpartition("/")[0]
        with suppress(SkillError, OSError):
            yield folder, read_header({SKILL_MD: tree[path]}).name or folder.rpartition("/")[2]


def role_problem(store: Store, name: str) -> Problem:
    message = f"{name} is a role with no {SKILL_MD}, which coding agents do not read"
    hint = f"Run it with {command('ask', name)}."
    return skill_problem("role", "warning", store.root / name, message, hint)


def warn_of_visibility(
    store: Store,
    arrived: Mapping[str, Tree],
    agents: Iterable[str] = (),
    known: Mapping[str, Header | None] = {},
) -> None:
    """Warn of what agents will make of skills that just came, or that they just got.

    `agents` are about to be linked, and `known` has the headers that were read already.
    """
    if not arrived:
        return
    audience = Audience(store, coming=agents)
    headers, rules = {}, {}
    for name, tree in arrived.items():
        with suppress(SkillError, OSError):
            header = known.get(name)
            headers[name] = header if header and header.file in tree else read_header(tree)
            is_linked = is_link(os.path.join(store.root, name, SKILL_MD))
            rules[name] = broken_rules(name, tree, is_link=is_linked)
    _warn_of_rules(audience, rules)
    visibility = AgentVisibility(audience, other_headers(store, arrived) | headers)
    twice = list(visibility.shared_names(headers))
    roles = []
    for name, header in headers.items():
        if header.file.lower() != ROLE_JSON:
            twice += visibility.inner_skills(name, arrived[name])
        elif audience.of(name):
            roles.append(role_problem(store, name))
    _warn_of_some("listed-twice", twice)
    _warn_of_some("role", roles)
    _warn_of_some("shadowed", list(visibility.rivals(headers)))


def _warn_of_some(code: "WarningCode", problems: list[Problem]) -> None:
    for each in problems[:_MOST_LINES]:
        report.warn(code, f"{each.message}. {each.hint}")
    if rest := list(dict.fromkeys(str(each.skill) for each in problems[_MOST_LINES:])):
        report.warn(code, f"likewise {report.some(rest)}; see {command('doctor')}")


def _warn_of_rules(audience: Audience, broken: Mapping[str, list[AgentRule]]) -> None:
    """Warn of what the agents that get a skill refuse. While none is linked, any may come."""
    misled: dict[str, tuple[AgentRule, list[str]]] = {}
    by_folder = {}
    for name, rules in broken.items():
        folder = os.path.join(audience.store.root, name)
        by_folder[folder] = list(rule_problems(audience, name, rules))
        for rule in rules:
            if rule.misleads and misleading(rule, audience.of(name), name):
                misled.setdefault(rule.id, (rule, []))[1].append(name)
    grade(audience, by_folder)
    refused, failing = [], set()
    for each in chain(*by_folder.values()):
        culprits = refusing(audience.of(str(each.skill)), each.refused_by or ())
        if audience.linked.keys() & culprits:
            failing.add(str(each.skill))
        if culprits or (each.refused_by is not None and not audience.agents):
            refused.append(each)
    _warn_of_some("strict-header", [each for each in refused if each.code == "strict-header"])
    _warn_of_some("agent-rule", [each for each in refused if each.code != "strict-header"])
    warn_of_failure(sorted(failing), "which a linked agent skips", None)
    for rule, names in misled.values():
        message = misleading(rule, audience.agents, report.some(names))
        report.warn("agent-rule", f"{message}. {rule.hint}")


def other_headers(store: Store, arrived: Collection[str]) -> dict[str, Header]:
    with recalling(Scanner(store)) as scanner:
        scanner.readings = {n: scanner.read(n) for n in store.skill_names() if n not in arrived}
    results = (reading.result for reading in scanner.readings.values())
    return {each.name: each.header for each in results if isinstance(each, StoredSkill)}
