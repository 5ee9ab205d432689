"""doctor: whatever would keep an agent from seeing a skill."""

from collections.abc import Iterator

from skillctl.base.results import Problem, Result, internal
from skillctl.engine.lint.doctor import (
    header_problems,
    lock_problem,
    missing_problem,
    repair_lock,
    setup_problems,
)
from skillctl.engine.needs.installed import need_problems
from skillctl.engine.transaction import change
from skillctl.store.consistency import reading
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.scan import Scanner
from skillctl.store.store import Store


class Diagnosis(Result):
    problems: list[Problem]
    fixed: list[Problem]
    disabled: list[str] = internal()


def doctor(store: Store, *, fix: bool = False, dry_run: bool = False) -> Diagnosis:
    """Find what keeps agents from seeing skills. It passes when no error is left."""
    left, fixed, disputed = reading(store, lambda: list(_examine(store))), [], []
    # Once the lock is merged, the links can be looked at.
    for _ in range(2):
        if fixable := [each for each in left if fix and each.is_fixable and each not in fixed]:
            if fixable[0].code == "lock-conflict":
                disputed = repair_lock(store, dry_run)
            else:
                change(store, "doctor", lambda plan: None, dry_run)
            left = [each for each in left if not each.is_fixable]
            if not dry_run:
                left = reading(store, lambda: list(_examine(store)))
            fixed += fixable
    return Diagnosis(
        problems=disputed + left,
        fixed=[each for each in fixed if each not in left],
        disabled=sorted(store.disabled().intersection(store.skill_names())),
        passed=all(each.severity != "error" for each in disputed + left),
    )


def _examine(store: Store) -> Iterator[Problem]:
    scan = Scanner(store).scan()
    yield from header_problems(store, scan)
    if unreadable := lock_problem(store):
        yield unreadable
        return
    lock = read_lock(store.root / LOCK)
    yield from missing_problem(store, lock)
    yield from need_problems(store)
    yield from setup_problems(store, lock, scan)
