"""sync and revert: make folders what the lock says. Neither ever changes the lock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashing import fingerprint
from skillctl.engine.applying import change
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.prefetching import prefetch_locked
from skillctl.engine.pristine import check_unmoved, locked_pin
from skillctl.operations.status import locked_standings, standings
from skillctl.store.consistency import reading
from skillctl.store.layout import LOCK, Store
from skillctl.store.plan import Pin, Plan
from skillctl.store.state import Standing


@dataclass
class Synced:
    restored: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    modified: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)
    # Once installed, no longer in the lock, and still here.
    unlocked: list[str] = field(default_factory=list)
    failed: dict[str, SkillError] = field(default_factory=dict)


def sync(
    store: Store, *, prune: bool = False, offline: bool = False, dry_run: bool = False
) -> Synced:
    found = reading(store, lambda: list(standings(store)))
    if not reading(store, (store.root / LOCK).exists):
        raise SkillError(
            "no-lock",
            f"there is no {LOCK} in {store.root}",
            "Install a skill first, with `skillctl install SOURCE`, or choose a store with --dir.",
        )
    result = Synced()
    with fetcher_for(store, offline=offline) as fetcher:
        needed = [each for each in found if _needs_files(each)]
        prefetch_locked(store, fetcher, (each.entry for each in needed if each.entry))
        pins = {}
        for each in needed:
            try:
                pins[each.name] = locked_pin(store, fetcher, each)
            except SkillError as error:
                if each.state != "clean":
                    result.failed[each.name] = error
        for each in found:
            if each.name not in result.failed and (outcome := _outcome(each, pins, prune)):
                getattr(result, outcome).append(each.name)
        change(store, "sync", lambda plan: _fill(plan, found, pins, result), dry_run)
    return result


def _needs_files(found: Standing) -> bool:
    if found.state != "clean":
        return found.entry is not None and found.state in ("missing", "stale")
    # The digest is blind to modes and line ends, which a new commit may still have changed.
    return bool(
        found.placed
        and found.placed.entry != found.entry
        and found.placed.fingerprint == fingerprint(found.tree)
    )


def _outcome(found: Standing, pins: dict[str, Pin], prune: bool) -> str | None:
    if found.entry is None:
        return ("pruned" if prune and found.is_untouched else "unlocked") if found.placed else None
    if found.name not in pins:
        return "modified" if found.state == "modified" else "unchanged"
    if found.state == "missing":
        return "restored"
    return (
        "unchanged"
        if fingerprint(pins[found.name].pristine) == fingerprint(found.tree)
        else "updated"
    )


def _fill(plan: Plan, found: list[Standing], pins: dict[str, Pin], result: Synced) -> None:
    plan.names = sorted([*result.restored, *result.updated, *result.pruned])
    changing = set(plan.names)
    for each in found:
        check_unmoved(plan, each)
        if each.name in changing and each.entry is None:
            plan.remove_skill(each.name, fingerprint(each.tree))
        elif each.name in changing:
            _restore(plan, each, pins[each.name])
        elif (
            each.entry
            and each.state == "clean"
            and (each.placed and each.placed.entry) != each.entry
        ):
            # It came through git. Noting that is the proof that a later sync needs.
            plan.pin(each.name, Pin(each.entry, each.tree, each.tree, records_in_lock=False))


def _restore(plan: Plan, found: Standing, pin: Pin) -> None:
    if found.tree:
        plan.remove(found.name, fingerprint(found.tree))
    elif plan.exists(found.name):
        # Another sync was quicker.
        return
    plan.add(found.name, pin.pristine)
    plan.pin(found.name, pin)


def revert(
    store: Store, names: Sequence[str], *, offline: bool = False, dry_run: bool = False
) -> list[str]:
    """Returns the skills that had anything to drop."""
    found = locked_standings(store, names)
    with fetcher_for(store, offline=offline) as fetcher:
        prefetch_locked(store, fetcher, (each.entry for each in found if each.entry))
        pins = {each.name: locked_pin(store, fetcher, each) for each in found}
        edited = [e for e in found if fingerprint(e.tree) != fingerprint(pins[e.name].pristine)]

        def fill(plan: Plan) -> list[str]:
            for each in edited:
                check_unmoved(plan, each)
                _restore(plan, each, pins[each.name])
            plan.names = [each.name for each in edited]
            return plan.names

        return change(store, "revert", fill, dry_run)
