"""How every verb changes the store: one screened transaction, then the agents' folders follow."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache, wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from skillctl.agents.reconcile import note_copies, reconcile
from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.delete import discard, own_place, replacing
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.base.filetree.write import write_tree
from skillctl.base.names import top_of
from skillctl.store.config import check_requires
from skillctl.store.consistency import reading
from skillctl.store.holdings import holdings
from skillctl.store.layout import CONFIG, LINKING, LOCK
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.store import Store
from skillctl.store.transaction.commit import apply_plan
from skillctl.store.transaction.journal import is_being_written, writing
from skillctl.store.transaction.plan import Plan

if TYPE_CHECKING:
    from skillctl.engine.screen import Screen
    from skillctl.formats.model import Severity

P = ParamSpec("P")
T = TypeVar("T")
_ATTEMPTS = 5


def change(
    store: Store,
    action: str,
    fill: Callable[[Plan], T],
    dry_run: bool,
    *,
    fail_on: "Severity | None" = None,
    approve: bool = False,
    lock: Lock | None = None,
    needs_links: bool = False,
) -> T:
    """Have `fill` make a plan, screen what it brings, and apply it. `fill` may run repeatedly.

    With `needs_links` the agents' folders are the point: a failure to update them is the command's.
    """

    @cache
    def screen() -> "Screen":
        # The audit is slow to import, and many changes bring nothing.
        from skillctl.engine.screen import Screen

        return Screen(fail_on, approve)

    check_requires(store.root)

    refused: dict[str, SkillError] = {}

    def planned() -> tuple[Plan, T]:
        while True:
            plan = Plan(store, action, refused, lock)
            result = fill(plan)
            plan.finish()
            if not ((plan.arrivals or plan.reused) and (more := screen().refusals(plan))):
                return plan, result
            refused.update(more)

    # A first look, so that a refusal or a no-op leaves no trace in a new store.
    if dry_run or not store.state.is_dir():
        plan, result = reading(store, planned)
        if dry_run or (plan.is_empty and not plan.lock.agents):
            return result
    with ExitStack() as stack:
        try:
            stack.enter_context(writing(store))
        except OSError:
            # Having nothing to do succeeds in a read-only store too.
            plan, result = reading(store, planned)
            if plan.is_bookkeeping:
                return result
            raise
        note_copies(store, lock or read_lock(store.root / LOCK))
        plan, result = planned()
        was_lagging = os.path.lexists(store.path_of(LINKING))
        if plan.lock.agents or plan.before.lock.agents:
            _expect_links(store, was_lagging)
        # A whitelist knows a plugin's skills as PLUGIN:SKILL, and an agent's folder does not.
        shown = holdings(store).folders if store.whitelist.hides_any else {}
        if not plan.is_empty:
            apply_plan(plan)
        _warn_of_unshared(plan)
        _update_links(plan, shown, was_lagging, needs_links)
        return result


def _expect_links(store: Store, was_lagging: bool) -> None:
    """Mark on the disk that the agents' folders have yet to follow, and in which project."""
    if not was_lagging:
        write_tree({"": MemoryNode(b"")}, store.path_of(LINKING))
    if not store.is_in_a_project:
        store.project_note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(store.project_note, own_place, durable=False) as file:
            file.write(os.fsencode(store.project))


def _update_links(plan: Plan, shown: Iterable[str], was_lagging: bool, needs_links: bool) -> None:
    store, changed = plan.store, {*plan.names, *map(top_of, plan.names)}
    everything = needs_links or plan.lock.agents != plan.before.lock.agents
    try:
        failures = reconcile(
            store, plan.lock, lambda name: everything or name in changed, {*changed, *shown}
        )
    except OSError as error:
        failures = [from_os_error(error)]
    except SkillError as error:
        failures = [error]
    except KeyboardInterrupt:
        message = "the change is made, and the next command updates the agents' folders"
        report.warn("links-out-of-step", message)
        raise
    may_pass = any(each.code in ("disk-full", "in-use", "invalid-config") for each in failures)
    if not may_pass and not (was_lagging and store.whitelist.hides_any):
        with suppress(OSError):
            discard(store.path_of(LINKING), own_place)
    fatal = failures.pop(0) if failures and needs_links else None
    for failure in failures:
        message = f"an agent's folder could not be updated: {failure.message}. {failure.hint}"
        report.warn("links-out-of-step", message)
    if fatal:
        raise fatal


def _warn_of_unshared(plan: Plan) -> None:
    """Warn if git ignores a new skill that the lock cannot restore, or the edited skillctl.toml."""
    from skillctl.engine.git import unshared, why_unshared

    came = (each.name for each in plan.arrivals.values() if each.before is None)
    names = [*plan.created, *came] if plan.takes_back is None else []
    if plan.config_changes:
        names.append(CONFIG)
    for name, hint in unshared(plan.store, plan.lock.skills, names).items():
        report.warn("ignored-by-git", f"{why_unshared(name)}. {hint}")


def planned_again(verb: Callable[P, T]) -> Callable[P, T]:
    """Start a verb afresh when what it read, before it had the store to itself, has changed."""

    @wraps(verb)
    def attempts(*arguments: P.args, **options: P.kwargs) -> T:
        for _ in range(_ATTEMPTS - 1):
            try:
                return verb(*arguments, **options)
            except (SkillError, FileNotFoundError) as error:
                if isinstance(error, SkillError) and error.code != "changed-meanwhile":
                    raise
                report.debug(f"planning again: {error}")
        return verb(*arguments, **options)

    return attempts


def refresh_agents(store: Store, changed: Iterable[str]) -> None:
    """Bring the agents' folders in step with changes that were made by hand."""
    if reading(store, lambda: read_lock(store.root / LOCK)).agents:
        change(store, "refresh", lambda plan: plan.names.extend(changed), dry_run=False)


def finish_links(store: Store) -> None:
    """Bring the agents' folders in step after a command that was cut short."""
    # Whatever is wrong with the store, the command that comes next will say so.
    try:
        if not is_being_written(store):
            change(store, "refresh", lambda plan: None, dry_run=False)
    except (SkillError, OSError) as error:
        report.debug(f"the agents' folders still lag: {error}")
