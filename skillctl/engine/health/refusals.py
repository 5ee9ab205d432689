"""How grave a fault in a skill is, given the agents that get the skill, and the way out of it."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from skillctl.agents.audience import Audience
from skillctl.base.hints import command
from skillctl.base.results import Problem, skill_problem
from skillctl.engine.status import skill_states
from skillctl.formats.model import FIX_IT
from skillctl.rules.agent_rules import AgentRule, misleading, refusing, who_skips

# Past this, a command that excludes them all is too long to read.
_MOST_EXCLUDED = 10


def rule_problems(audience: Audience, name: str, rules: Sequence[AgentRule]) -> Iterator[Problem]:
    """Make the rules that a stored skill breaks into problems, which `grade` has yet to word."""
    if not rules:
        return
    folder, agents = Path(audience.store.root, name), audience.of(name)
    faults = [rule for rule in rules if rule.is_malformed or (rule.breach and rule.refused_by)]
    if faults:
        first = min(faults, key=lambda rule: not refusing(agents, rule.refused_by))
        severity = "error" if any(rule.is_malformed for rule in faults) else "warning"
        fix = f"Run {command('validate --fix', name)}." if first.hint == FIX_IT else first.hint
        problem = skill_problem("strict-header", severity, folder, first.message, fix)
        problem.refused_by = [agent for rule in faults for agent in rule.refused_by]
        problem.is_agents_rule = severity == "warning"
        yield problem
    for rule in rules:
        if rule.refused_by and rule not in faults:
            if rule.is_told(agents):
                yield refusal_problem(folder, rule)
        elif message := misleading(rule, agents, name):
            yield skill_problem(rule.id, "warning", folder, message, rule.hint)


def refusal_problem(folder: str | Path, rule: AgentRule) -> Problem:
    problem = skill_problem(rule.id, "warning", folder, rule.message, rule.hint)
    problem.refused_by = list(rule.refused_by)
    problem.is_agents_rule = True
    return problem


def grade(
    audience: Audience,
    by_folder: Mapping[str, list[Problem]],
    unedited: Collection[str] | None = None,
) -> None:
    """Set the severity and the words of each skill's problems that have `refused_by`, in place.

    What a linked agent refuses is an error. In an installed skill with no edits, all else is a
    warning as long as every agent that gets the skill loads it. `unedited` saves reading those.
    """
    root = str(audience.store.root)
    refused: dict[str, list[str]] = {}
    # The problems of other people's skills that stay errors.
    errors: list[tuple[str, Problem]] = []
    if unedited is None:
        faulty = (os.path.basename(folder) for folder, problems in by_folder.items() if problems)
        locked = [name for name in faulty if name in audience.lock.skills]
        states = skill_states(audience.store, locked) if locked else ()
        unedited = {each.name for each in states if each.state in ("clean", "stale")}
    for folder, problems in by_folder.items():
        graded = [each for each in problems if each.refused_by is not None]
        if not graded:
            continue
        parent, name = os.path.split(folder)
        agents = audience.of(name) if parent == root else audience.readers_of(parent)
        refusers = refusing(agents, [agent for each in graded for agent in each.refused_by or ()])
        is_theirs = parent == root and name in unedited
        for each in graded:
            culprits = refusing(agents, each.refused_by or ())
            if audience.linked.keys() & culprits:
                each.severity = "error"
            elif is_theirs and not refusers:
                each.severity = "warning"
            # While no agent is linked, any may come.
            named = culprits if audience.agents else sorted(set(each.refused_by or ()))
            if named:
                each.message = f"{who_skips(named)} {name}: {each.message}"
            elif each.is_agents_rule:
                problems.remove(each)
            elif each.line is None:
                each.message = f"{name} has a malformed header: {each.message}"
            if is_theirs and each.severity == "error":
                refused[name] = refusers
                errors.append((name, each))
    for name, each in errors:
        each.hint = _way_out(audience, refused, name, each.hint)


def _way_out(audience: Audience, refused: dict[str, list[str]], name: str, fix: str) -> str:
    # One command for all of them, since a second `link --only` would replace the first.
    unwanted = refused if len(refused) <= _MOST_EXCLUDED else {name: refused[name]}
    edit = f"{fix} That is an edit, which {command('approve', name)} accepts."
    if refused[name] and (exclude := audience.excluding(unwanted)):
        return f"To do without it there, run {exclude}. To keep it: {edit[0].lower()}{edit[1:]}"
    return edit
