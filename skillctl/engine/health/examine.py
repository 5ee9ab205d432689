"""Running the checks, and making their facts into the problems that a command shows."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.results import Fact, Problem, Result, store_fact
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import CHECKS
from skillctl.engine.health.severity import ERROR, View, severity
from skillctl.formats.header import SKILL_MD
from skillctl.formats.model import SEVERITIES
from skillctl.store.config import read_config
from skillctl.store.layout import CONFIG, LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.policy import policy_of
from skillctl.store.store import Store, named_policy

# Each module has the checks of the tags beside it. Of two that tell of one fault, the earlier
# knows more of it.
_MODULES = {
    "lock": ("lock", "presence"),
    "policy": ("policy", "presence"),
    "needs": ("needs",),
    "links": ("links",),
    "reach": ("reach",),
    "agents": ("header", "names", "agents"),
    "content": ("header", "agents", "spec", "audit"),
    "marketplace": ("spec",),
}
EVERY_TAG = frozenset(tag for tags in _MODULES.values() for tag in tags)


class Checked(Result):
    findings: list[Problem]
    # How many skills were looked at.
    checked: int


def facts_of(project: Project) -> list[Fact]:
    """Run the checks that have one of the project's tags."""
    facts: list[Fact] = []
    for module, tags in _MODULES.items():
        if set(tags).isdisjoint(project.tags):
            continue
        name = import_module(f"skillctl.engine.health.checks.{module}").__name__
        for check, its_tags in CHECKS:
            if check.__module__ == name and not its_tags.isdisjoint(project.tags):
                told = {(each.code, each.path) for each in facts if each.level}
                facts += (e for e in check(project) if not (e.level and (e.code, e.path) in told))
    return facts


def problems_of(project: Project, allow_modified: bool = False) -> list[Problem]:
    problems = []
    for fact in facts_of(project):
        context = project.context_of(fact, allow_modified)
        problem = as_problem(fact, severity(fact, context), project.view)
        # Only its author can mend the text of a skill, or supply a file that its source lacks.
        is_lost = fact.need is not None and fact.need.kind == "file" and fact.need.target is None
        if context.standing == "unedited" and problem.severity != ERROR:
            problem.is_for_author = bool(fact.level) or is_lost
        problems.append(problem)
    return problems


def as_problem(fact: Fact, grade: str, view: View) -> Problem:
    code, skill, path, message, hint, file, line, *_ = fact
    problem = Problem(
        code=code, severity=grade, skill=skill, path=path, line=line, message=message, hint=hint
    )
    if view in ("validate", "audit"):
        problem.rule, problem.file = code, file
    elif file:
        problem.path = os.path.join(path, file)
    elif view == "check" and os.path.isfile(main := os.path.join(path, SKILL_MD)):
        # An annotation needs a file.
        problem.path = main
    problem.risk = fact.level if fact.level in SEVERITIES else None
    problem.fix, problem.need = fact.fix, fact.need
    return problem


def setup_fault(store: Store, view: View) -> Problem | None:
    """Find what keeps most else from being judged: an unreadable lock, settings or policy."""
    readers: list[tuple[Path, Callable[[], object]]] = [
        (store.root / LOCK, lambda: read_lock(store.root / LOCK)),
        (store.root / CONFIG, lambda: read_config(store.root)),
        (named_policy() or store.root, lambda: policy_of(store)),
    ]
    for path, read in readers:
        try:
            read()
        except SkillError as error:
            from skillctl.engine.health.lock_conflict import merged_config

            fact = store_fact(error.code, path, error.message, error.hint)
            if error.code == "lock-conflict" or (path.name == CONFIG and merged_config(store)):
                hint = f"{command(view, fix=True)} merges the entries; then run {command('sync')}."
                fact = fact._replace(hint=hint, fix="lock")
            return as_problem(fact, ERROR, view)
    return None
