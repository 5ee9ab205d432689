"""Saying when a change will make `check` fail."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from skillctl.agents.records import FOREIGN, read_records
from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import arguments_for, command
from skillctl.engine.needs.status import NeedStatus
from skillctl.formats.model import HEADER_FILES
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

# The errors of `validate` that are no breach of the spec, so that no agent's leniency excuses them.
BEYOND_THE_SPEC = ("unreadable", "invalid-json", "mcp-config", "role-field", "role-backend")
_JSON_FILES = {*HEADER_FILES, "mcp.json"} - {"skill.md"}


def warn_of_arrivals(plan: Plan, unmet: Iterable[NeedStatus], edited: Collection[str] = ()) -> None:
    """Warn of what `check` will find in the skills that a plan brings."""
    approved = plan.config.approved
    lacking = {e.skill for e in unmet if e.kind == "skill" and e.required and e.declared}
    editable = [e.name for e in plan.arrivals.values() if e.name not in plan.pending_entries]
    lacking |= _lacking_skills(plan.store, [*editable, *edited])
    warn_of_failure(sorted(lacking), "for a missing skill", "deps")
    warn_of_failure(sorted(edited), "for your edits", "diff", is_approvable=True)
    invalid = [
        each.name
        for each in plan.arrivals.values()
        if each.name not in approved
        and _is_invalid(each.name, each.files, is_own=each.name in editable)
    ]
    warn_of_failure(invalid, "for an invalid file", "validate", is_approvable=True)
    if plan.lock.agents.keys() - plan.lock_before.agents.keys():
        warn_of_agents_folders(plan.store)


def warn_of_agents_folders(store: Store) -> None:
    """Warn of the errors in the other skills that the linked agents read in this project."""
    from skillctl.engine.health.targets import skills_agents_read
    from skillctl.rules.audit import audit_skill
    from skillctl.store.policy import policy_of

    policy = policy_of(store)
    stored = set(store.skill_names())
    records = read_records(store).values()
    copies = {name for each in records for name in each if FOREIGN not in each[name]}
    failing = []
    for target, is_shared in skills_agents_read(store):
        name = target.name
        if not is_shared or target.in_store or name in copies:
            continue
        with suppress(SkillError, OSError):
            files = target.load()
            hides = name in stored and not os.path.samefile(target.path, store.root / name)
            is_faulty = hides or _is_invalid(name, files, is_own=True) or audit_skill(files, "high")
            if is_faulty and not policy.is_approved(name, files):
                failing.append(report.short_path(target.path))
    if failing:
        message = f"{command('check')} now also covers {report.some(failing, 3)}, and will fail"
        report.warn("check-will-fail", message)


def _lacking_skills(store: Store, own: list[str]) -> set[str]:
    """Pick the user's own skills that miss another. For those, an inferred need counts too."""
    if not own:
        return set()
    from skillctl.engine.needs.installed import stored_needs

    with stored_needs(store) as needs:
        found = [each for name in own for each in needs.statuses(name)]
    return {each.skill for each in found if each.kind == "skill" and each.required and not each.met}


def _is_invalid(name: str, files: Tree, is_own: bool) -> bool:
    """Whether `validate` has an error that stays one. Most skills need not be read for that."""
    if not is_own and _JSON_FILES.isdisjoint(files):
        return False
    from skillctl.rules.validate import validate_skill

    errors = [each for each in validate_skill(files, name) if each.severity == "error"]
    return any(is_own or each.rule in BEYOND_THE_SPEC for each in errors)


def warn_of_failure(
    names: list[str], why: str, verb: str | None, *, is_approvable: bool = False
) -> None:
    if names:
        typed = arguments_for(names)
        step = f"See {command(verb, *typed)}" if verb else "It names a way out"
        if is_approvable:
            step += f"; {command('approve', *typed)} accepts it"
        message = f"{command('check')} will fail on {report.some(names, 3)}, {why}. {step}"
        report.warn("check-will-fail", message)
