"""check: everything that CI or a hook should ask of the skills, at once and with no network."""

from collections.abc import Sequence
from functools import partial

from skillctl.base import report
from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.base.results import (
    Problem,
    StoreResult,
    passes,
    store_fact,
)
from skillctl.engine.health.examine import EVERY_TAG, as_problem, problems_of, setup_fault
from skillctl.engine.health.fix import mending
from skillctl.engine.health.project import open_project
from skillctl.engine.health.severity import APPROVED, ERROR, Context, severity
from skillctl.engine.health.targets import skills_among, warn_of_unchecked
from skillctl.engine.monorepo import in_every_store, nested_stores
from skillctl.store.store import Store


class Verdicts(StoreResult):
    problems: list[Problem]
    # How many skills were looked at.
    checked: int
    fixed: Sequence[Problem] = ()
    # What would be problems, but for an approval or --allow-modified.
    approved: Sequence[Problem] = ()


def check(
    store: Store,
    *,
    allow_modified: bool = False,
    fix: bool = False,
    recursive: bool = False,
    dry_run: bool = False,
) -> Verdicts:
    """Check the store and all else that the linked agents read. An error fails.

    `fix` merges a conflicted lock, mends the links, and mends the headers of hand-written skills.
    `recursive` also checks the stores below the project.
    """

    check_store = partial(_check, allow_modified=allow_modified, fix=fix, dry_run=dry_run)
    if recursive:
        empty = Verdicts(problems=[], checked=0, fixed=[], approved=[])
        return in_every_store(store, check_store, empty)
    result = check_store(store)
    if left_out := [short_path(each.root) for each in nested_stores(store)]:
        message = f"other stores were left out: {report.some(left_out, 3)}"
        hint = f"{command('check --recursive')} covers them."
        fact = store_fact("nested-stores", store.root, message, hint)
        result.problems.append(as_problem(fact, severity(fact, Context("check")), "check"))
    return result


def _check(store: Store, allow_modified: bool, fix: bool, dry_run: bool) -> Verdicts:
    result = Verdicts(problems=[], checked=0)

    def look() -> list[Problem]:
        if not store.root.is_dir():
            hint = "Run it in the project, or name the folder of skills with --dir."
            message = f"{short_path(store.root)} does not exist"
            return [as_problem(store_fact("no-store", store.root, message, hint), ERROR, "check")]
        if fault := setup_fault(store, "check"):
            return [fault]
        with open_project(store, "check", EVERY_TAG) as project:
            warn_of_unchecked(project.audience, project.targets)
            result.checked = skills_among(project.targets)
            return sorted(problems_of(project, allow_modified), key=lambda e: e.severity != ERROR)

    found, fixed = mending(store, "check", look, fix, dry_run)
    result.problems = [each for each in found if each.severity != APPROVED]
    result.passed = passes(found)
    if approved := [each for each in found if each.severity == APPROVED]:
        result.approved = approved
    if fix:
        result.fixed = fixed
    return result
