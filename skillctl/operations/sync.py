"""sync: make the folders what the lock says. It never changes the lock."""

from collections.abc import Sequence
from functools import partial

from skillctl.base import report
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import arguments_for, command
from skillctl.base.results import Failure, Named, StoreResult, by_cause, failures, internal, named
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.monorepo import in_every_store
from skillctl.engine.status import lags_behind, skill_states
from skillctl.engine.transaction import change, planned_again
from skillctl.engine.upstream.locked import (
    check_unmoved,
    heir_of,
    locked_version,
    prefetch_locked,
    restore,
    retire,
    way_on,
)
from skillctl.engine.upstream.merge_base import left_out_by_git, with_likely_base
from skillctl.formats.model import Severity
from skillctl.sources.git.worktree import tracked_names
from skillctl.store.consistency import reading
from skillctl.store.content_cache import open_content_cache
from skillctl.store.layout import LOCK
from skillctl.store.revoked import revoked_skills
from skillctl.store.state import SkillState, state_of
from skillctl.store.store import Store
from skillctl.store.transaction.plan import PendingEntry, Plan


class Synced(StoreResult):
    restored: list[Named]
    updated: list[Named]
    unchanged: list[Named]
    modified: list[Named]
    pruned: list[Named]
    # Once installed, no longer in the lock, and still here.
    unlocked: list[Named]
    failed: list[Failure]
    # Those of `pruned` that cannot be fetched again, and so are archives.
    archived: Sequence[str] = internal(default=())


def sync(
    store: Store,
    *,
    prune: bool = True,
    fail_on: Severity | None = None,
    offline: bool = False,
    recursive: bool = False,
    dry_run: bool = False,
) -> Synced:
    """Make the store what the lock says, and make the agents' links. Edited skills stay.

    `recursive` also syncs the stores below the project, each as a change of its own.
    """
    work = partial(_sync, prune=prune, fail_on=fail_on, offline=offline, dry_run=dry_run)
    if not recursive:
        return work(store)

    def if_locked(each: Store) -> Synced | None:
        with ignoring("no-lock"):
            return work(each)
        return None

    empty = Synced(
        restored=[], updated=[], unchanged=[], modified=[], pruned=[], unlocked=[], failed=[]
    )
    return in_every_store(store, if_locked, empty)


@planned_again
def _sync(
    store: Store, *, prune: bool, fail_on: Severity | None, offline: bool, dry_run: bool
) -> Synced:
    found = reading(store, lambda: _states(store))
    # A branch without a lock may still have the folders that another one installed.
    has_lock = reading(store, (store.root / LOCK).exists)
    if not has_lock and not any(each.placed for each in found):
        raise SkillError(
            "no-lock",
            f"there is no {LOCK} in {store.root}",
            f"Run {command('install SOURCE')} first, or choose a store with --dir.",
        )
    with fetcher_for(store, offline=offline) as fetcher:
        needed = [each for each in found if _needs_files(each)]
        prefetch_locked(store, fetcher, (each.entry for each in needed if each.entry))
        pending_entries, failed = {}, {}
        for each in needed:
            try:
                pending_entries[each.name] = locked_version(store, fetcher, each)
            except SkillError as error:
                if each.state != "clean":
                    failed[each.name] = error
        found = [with_likely_base(store, fetcher, each) for each in found]
        lacking = {each.name: left_out_by_git(store, fetcher, each) for each in found}
        pending_entries |= {
            each.name: locked_version(store, fetcher, each) for each in found if lacking[each.name]
        }
        left = {each.name for each in found if each.entry is None and each.is_untouched}
        going = left - tracked_names(store.root) if left and prune and has_lock else set()
        outcomes = {
            each.name: _outcome(each, pending_entries, each.name in going)
            for each in found
            if each.name not in failed
        }
        fill = partial(
            _fill, found=found, pending_entries=pending_entries, outcomes=outcomes, lacking=lacking
        )
        failed |= change(store, "sync", fill, dry_run, fail_on=fail_on, needs_links=True)
    if store.policy_files():
        from skillctl.engine.screen import digests_in

        for name, why in revoked_skills(store, digests_of=partial(digests_in, store)).items():
            # A dry run leaves in place what its plan replaces.
            if outcomes.get(name) not in ("updated", "pruned"):
                failed[name] = why

    def those(outcome: str) -> list[Named]:
        return named(n for n, each in outcomes.items() if each == outcome and n not in failed)

    result = Synced(
        restored=those("restored"),
        updated=those("updated"),
        unchanged=those("unchanged"),
        modified=those("modified"),
        pruned=those("pruned"),
        unlocked=those("unlocked"),
        failed=failures(failed),
        archived=[each.name for each in found if each.name in going and _is_archived(each)],
        errors=by_cause("could not sync", failed),
    )
    _warn_of_what_stays(store, found, outcomes)
    return result


def _states(store: Store) -> list[SkillState]:
    """Compare the skills with the lock. What the cache does not call clean is read afresh."""
    with open_content_cache(store) as cache:
        found = list(skill_states(store, cache=cache))
    return [
        each
        if each.tree or each.state != "clean" or (each.placed and each.placed.entry == each.entry)
        else state_of(store, each.name, each.entry, each.placed)
        for each in found
    ]


def _needs_files(found: SkillState) -> bool:
    if found.state != "clean":
        return found.entry is not None and found.state in ("missing", "stale")
    # The digest is blind to modes and line ends, which a new commit may still have changed.
    return bool(
        found.placed
        and found.placed.entry != found.entry
        and found.placed.fingerprint == fingerprint(found.tree)
    )


def _outcome(
    found: SkillState, pending_entries: dict[str, PendingEntry], prune: bool
) -> str | None:
    if found.entry is None:
        return ("pruned" if prune else "unlocked") if found.placed else None
    if found.name not in pending_entries:
        return "modified" if found.state == "modified" else "unchanged"
    if found.state in ("missing", "modified"):
        return "restored"
    return (
        "unchanged"
        if fingerprint(pending_entries[found.name].pristine) == fingerprint(found.tree)
        else "updated"
    )


def _fill(
    plan: Plan,
    found: list[SkillState],
    pending_entries: dict[str, PendingEntry],
    outcomes: dict[str, str | None],
    lacking: dict[str, Tree],
) -> dict[str, SkillError]:
    """Plan each skill's outcome, and return the refusals."""
    refused = {}
    for each in found:
        check_unmoved(plan, each)
        outcome = outcomes.get(each.name)
        heir = heir_of(plan.lock, each) if each.name in plan.before.disabled else None
        if heir and outcomes.get(heir) == "restored":
            plan.disabled.add(heir)
        if outcome == "pruned" and each.placed and _is_archived(each):
            plan.archive_skill(each.name, each.placed.entry)
            plan.names.append(each.name)
        elif outcome == "pruned":
            retire(plan, each)
        elif outcome in ("restored", "updated"):
            try:
                files = each.tree | lacking[each.name] if lacking[each.name] else None
                restore(plan, each, pending_entries[each.name], files)
            except SkillError as error:
                refused[each.name] = error
        elif (
            each.entry
            and each.state == "clean"
            and (each.placed and each.placed.entry) != each.entry
        ):
            # It came through git. Noting that is the proof that a later sync needs.
            plan.set_entry(
                each.name, PendingEntry(each.entry, each.tree, each.tree, records_in_lock=False)
            )
        elif each.placed and each.name not in plan.placed and each.state == "modified":
            plan.placed[each.name] = each.placed
    # A skill that another branch brings back must not go live.
    plan.disabled |= plan.before.disabled
    return refused


def _is_archived(found: SkillState) -> bool:
    return found.placed is not None and found.placed.entry.commit is None


def _warn_of_what_stays(
    store: Store, found: list[SkillState], outcomes: dict[str, str | None]
) -> None:
    unedited = []
    for each in found:
        name, outcome = each.name, outcomes.get(each.name)
        if outcome == "modified":
            diff, update = command("diff", name), command("update", name)
            message = f"{name} is modified, so it was left as it is; {diff} shows how"
            if lags_behind(store, each):
                message = f"{name} is modified, and behind the lock; {update} merges them"
            report.warn("modified", message)
        elif outcome == "unlocked" and each.is_untouched:
            unedited.append(name)
        elif outcome == "unlocked":
            report.warn(
                "unlocked", f"{name} has left the lock, but has edits. {way_on(store, each)}"
            )
    if unedited:
        remove = command("remove", *arguments_for(unedited))
        message = f"no longer in the lock, but kept: {report.some(unedited)}; {remove} removes that"
        report.warn("unlocked", message)
