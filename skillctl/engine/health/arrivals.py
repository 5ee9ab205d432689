"""After a change: the pass on the skills that it concerns, told as warnings."""

import os
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from skillctl.agents.audience import Audience
from skillctl.base import report
from skillctl.base.hints import command
from skillctl.base.names import top_of
from skillctl.base.results import Fact
from skillctl.engine.health.checks.agents import unloaded_plugins
from skillctl.engine.health.examine import facts_of, problems_of, setup_fault
from skillctl.engine.health.project import Project, open_project
from skillctl.engine.health.severity import ERROR
from skillctl.engine.health.targets import Target, skills_agents_read, stored_targets
from skillctl.formats.model import HEADER_FILES
from skillctl.store.lockfile import Lock
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

if TYPE_CHECKING:
    from skillctl.base.codes import WarningCode
    from skillctl.engine.needs.status import NeedStatus

_MOST_LINES = 3
_JSON_FILES = {*HEADER_FILES, "mcp.json"} - {"skill.md"}
_WARNINGS: dict[str, "WarningCode"] = {
    "deprecated": "deprecated",
    "listed-twice": "listed-twice",
    "not-loaded": "not-loaded",
    "plugin-parts": "plugin-parts",
    "role": "role",
    "shadowed": "shadowed",
    "shared-folder": "shared-folder",
    "still-needed": "still-needed",
    "still-visible": "still-visible",
}


def warn_of_arrivals(plan: Plan, unmet: Iterable["NeedStatus"], dry_run: bool) -> None:
    """Say what agents make of the skills that a plan brings, and whether `check` now fails."""
    store, arrivals, pending = plan.store, plan.arrivals.values(), plan.pending_entries
    # They are still in memory, and in a dry run only there.
    targets = [
        Target(name, os.path.join(store.root, name), files.copy, on_disk=False, in_store=True)
        for name, files, *_ in arrivals
    ]
    entries = {name: each.entry for name, each in pending.items()}
    with open_project(store, "check", ("header", "names"), targets) as project:
        project.audience = Audience(store, Lock(entries | plan.lock.skills, plan.lock.agents))
        project.unedited = {
            name
            for name, files, *_ in arrivals
            if name in pending and files is pending[name].pristine
        }
        skipped = _warn_of_facts(project) if targets else set()
    # The screen has audited a new skill, and in an unedited one only these can be errors too.
    needy = {each.skill for each in unmet if each.kind == "skill" and each.required}
    suspects = set(needy)
    for name, files, before, *_ in arrivals:
        if before or name not in project.unedited or not _JSON_FILES.isdisjoint(files):
            suspects.add(name)
    if not dry_run:
        tags = ["links"] if plan.lock.agents.keys() - plan.before.lock.agents else []
        _warn_of_failure(store, skipped, suspects, [*tags, "needs"] if needy else tags)


def warn_of_reach(
    store: Store, names: Collection[str] | None = None, linked: Collection[str] = ()
) -> None:
    """Say what agents get of these skills, or of all, and what the newly `linked` make of it."""
    targets = None if names is None else stored_targets(store, sorted(set(map(top_of, names))))
    with open_project(store, "check", ("reach",), targets) as project:
        _warn_of_facts(project)
    if linked:
        gets = project.audience.gets
        given = stored_targets(
            store, (n for n in store.skill_names() if any(gets(e, n) for e in linked))
        )
        with open_project(store, "check", ("header", "names"), given) as project:
            skipped = _warn_of_facts(project)
        _warn_of_failure(store, skipped, set(), ["links"])


def _warn_of_facts(project: Project) -> set[str]:
    """Warn of the first few of each kind, and return the skills that a linked agent skips."""
    facts, groups = facts_of(project), dict["WarningCode", list[Fact]]()
    for each in [*facts, *(unloaded_plugins(project) if "names" in project.tags else ())]:
        if each.code in _WARNINGS:
            groups.setdefault(_WARNINGS[each.code], []).append(each)
        elif each.kind != "breach" or not project.audience.agents:
            code: WarningCode = "strict-header" if each.level == "error" else "agent-rule"
            groups.setdefault(code, []).append(each)
    for code, group in groups.items():
        for each in group[:_MOST_LINES]:
            report.warn(code, f"{each.message}. {each.hint}")
        if rest := list(dict.fromkeys(each.skill or "" for each in group[_MOST_LINES:])):
            report.warn(code, f"likewise {report.some(rest)}; see {command('doctor')}")
    return {str(each.skill) for each in facts if each.kind == "skipped"}


def _warn_of_failure(store: Store, told: set[str], others: set[str], more_tags: list[str]) -> None:
    """Check some skills in full. What to do about those that were `told` of has been said."""
    targets = stored_targets(store, sorted((told | others).intersection(store.skill_names())))
    tags = ["header", "spec", "audit", "lock", *more_tags]
    if "links" in tags:
        targets += (
            e for e in skills_agents_read(Audience(store)) if e.is_shared and not e.in_store
        )
    if not targets or setup_fault(store, "check"):
        return
    with open_project(store, "check", tags, targets) as project:
        errors = [each for each in problems_of(project) if each.severity == ERROR]
    if errors:
        first, *rest = dict.fromkeys(str(each.skill) for each in errors)
        why = (
            errors[0].message if first in errors[0].message else f"in {first}, {errors[0].message}"
        )
        why += f" (likewise {report.some(rest, 3)})" if rest else ""
        hint = "" if first in told else f". {errors[0].hint}"
        report.warn("check-will-fail", f"{command('check')} will fail: {why}{hint}")
