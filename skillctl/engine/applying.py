"""How every verb changes the store: one screened transaction, then the agents' folders follow."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.links.reconcile import note_copies, reconcile
from skillctl.store.consistency import reading
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import read_lock
from skillctl.store.plan import Plan
from skillctl.store.transaction import Hooks, transact

if TYPE_CHECKING:
    from skillctl.checks.auditing import Severity
    from skillctl.engine.screening import Screen

T = TypeVar("T")
# For these, links are the point: all trouble with them is told, and a failure is the command's.
_ABOUT_LINKS = ("link", "unlink", "sync")


def change(
    store: Store,
    action: str,
    fill: Callable[[Plan], T],
    dry_run: bool,
    *,
    fail_on: "Severity | None" = None,
) -> T:
    """Have `fill` make a plan, screen what it brings, and apply it. `fill` may run repeatedly."""

    @cache
    def screen() -> "Screen":
        # The audit is slow to import, and many changes bring nothing.
        from skillctl.engine.screening import Screen

        return Screen(fail_on)

    def planned() -> tuple[Plan, T]:
        refused: dict[str, SkillError] = {}
        while True:
            plan = Plan(store, action, refused)
            result = fill(plan)
            if not (plan.arrivals and (more := screen().refusals(plan.arrivals))):
                return plan, result
            refused |= more

    def follow(plan: Plan) -> None:
        changed = set(plan.names)
        everything = action in _ABOUT_LINKS or plan.lock.agents != plan.lock_before.agents
        try:
            failures = reconcile(store, plan.lock, lambda name: everything or name in changed)
        except KeyboardInterrupt:
            report.warn(
                "links-out-of-step",
                "the change is made, but the agents' folders may lag; run `skillctl sync`",
            )
            raise
        if failures and action in _ABOUT_LINKS:
            raise failures[0]
        for failure in failures:
            report.warn(
                "links-out-of-step",
                f"an agent's folder is out of step: {failure.message}. {failure.hint}",
            )

    def first() -> None:
        note_copies(store, read_lock(store.root / LOCK))

    return transact(store, planned, Hooks(first, follow), dry_run=dry_run)


def refresh_agents(store: Store, changed: Iterable[str]) -> None:
    """Bring the agents' folders in step with changes that were made by hand."""
    if reading(store, lambda: read_lock(store.root / LOCK)).agents:
        change(store, "refresh", lambda plan: plan.names.extend(changed), dry_run=False)
