"""How every operation changes the store: one transaction, then the agents' folders follow."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from skillctl.base import report
from skillctl.links.reconcile import note_copies, reconcile
from skillctl.store.consistency import reading
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import read_lock
from skillctl.store.plan import Plan
from skillctl.store.transaction import Hooks, transact

T = TypeVar("T")
# For these, links are the point: all trouble with them is told, and a failure is the command's.
_ABOUT_LINKS = ("link", "unlink", "sync")


def change(store: Store, action: str, fill: Callable[[Plan], T], dry_run: bool) -> T:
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

    return transact(store, action, fill, Hooks(first, follow), dry_run=dry_run)


def refresh_agents(store: Store, changed: Iterable[str]) -> None:
    """Bring the agents' folders in step with changes that were made by hand."""
    if reading(store, lambda: read_lock(store.root / LOCK)).agents:
        change(store, "refresh", lambda plan: plan.names.extend(changed), dry_run=False)
