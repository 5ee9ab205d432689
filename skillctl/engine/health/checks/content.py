"""What `validate` and `audit` find in a skill's files."""

import os
from collections.abc import Iterator
from contextlib import suppress

from skillctl.base.errors import ignoring
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.results import Fact
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.engine.health.targets import Target
from skillctl.formats.header import SKILL_MD
from skillctl.formats.model import FIX_IT, Finding, Severity, is_at_least
from skillctl.formats.source.spec import spell_path
from skillctl.rules.agent_rules import agents_own_rules

# The errors that are no mere breach of the spec, so that no agent's leniency excuses them.
_BROKEN = ("unreadable", "invalid-json", "mcp-config", "role-field", "role-backend")
# Needs are judged with the whole store in view.
_LEFT_TO_NEEDS = ("outside-link", "missing-script")


@check("header", "spec", "audit")
def unreadable(project: Project) -> Iterator[Fact]:
    level = "high" if project.view == "audit" else "error"
    for target, error in project.unreadable():
        if project.view == "doctor" and not os.path.lexists(target.path):
            # The check of the lock says that it is missing.
            continue
        finding = Finding("unreadable", level, SKILL_MD, 1, error.message, error.hint)
        yield fact_of(project, target, finding, "broken")


@check("agents")
def conflict_markers(project: Project) -> Iterator[Fact]:
    """An agent reads them as instructions, so `doctor` tells of them too."""
    return (each for each in spec(project) if each.code == "conflict-markers")


@check("spec")
def spec(project: Project) -> Iterator[Fact]:
    for target, rows in project.answers("spec"):
        for each in map(Finding._make, rows):
            if each.severity == "error":
                kind = "broken" if each.rule in _BROKEN else "breach"
            else:
                is_moot = each.rule in _LEFT_TO_NEEDS or each.rule in agents_own_rules()
                kind = "remark" if is_moot else "advice"
            yield fact_of(project, target, each, kind)


@check("audit")
def audit(project: Project) -> Iterator[Fact]:
    for target, rows in project.answers("audit"):
        findings = list(map(Finding._make, rows))
        if not project.is_plain(target):
            findings += _in_caches(target)
        barred = _barred_from(project, target) if findings and project.view == "check" else []
        for each in findings:
            is_barred = any(is_at_least(each.severity, least) for least in barred)
            fact = fact_of(project, target, each, "barred" if is_barred else each.severity)
            if project.view == "check" and (is_barred or each.severity == "high"):
                fact = _with_way_out(project, fact)
            yield fact


def _in_caches(target: Target) -> list[Finding]:
    """Audit what tools have left in a folder, unless that is more than a skill may hold."""
    with ignoring("limit"), suppress(OSError):
        if caches := target.caches():
            from skillctl.rules.audit import audit_skill

            return audit_skill(caches)
    return []


def _barred_from(project: Project, target: Target) -> list[Severity]:
    policy = project.policy
    has_approval = any(target.name in (file.approved or ()) for file in policy.files)
    thresholds = policy.thresholds(target.name, target.load() if has_approval else None)
    return [each.severity for each in thresholds]


def _with_way_out(project: Project, fact: Fact) -> Fact:
    if project.context_of(fact).standing != "approved":
        return fact._replace(hint=f"{fact.hint} {command('approve', str(fact.skill))} accepts it.")
    if fact.kind == "barred":
        hint = "An approval lifts only the policy in its own file."
        return fact._replace(code="policy", hint=hint)
    return fact


def fact_of(project: Project, target: Target, finding: Finding, kind: str) -> Fact:
    rule, level, file, line, message, hint = finding
    fact = Fact(rule, target.name, target.path, message, hint, file, line, kind, level)
    if hint != FIX_IT:
        return fact
    argument = target.name if target.in_store else spell_path(target.path)
    is_there = target.on_disk or target.in_store
    fix = command("validate --fix", argument if is_there else "FOLDER", strict=project.strict)
    # In any other skill, a fix would be an edit.
    is_own = target.in_store and target.name not in project.lock.skills and not is_link(target.path)
    return fact._replace(
        hint=f"{fix} mends it.", fix="header" if is_own and level == "error" else ""
    )
