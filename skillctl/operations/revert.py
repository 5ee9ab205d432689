"""revert: drop local edits. It never changes the lock."""

from collections.abc import Iterable

from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.names import as_list
from skillctl.base.results import Named, Result, named
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.status import locked_states
from skillctl.engine.transaction import change, planned_again
from skillctl.engine.upstream.locked import check_unmoved, locked_version, prefetch_locked, restore
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Reverted(Result):
    # The skills that had anything to drop.
    reverted: list[Named]


@planned_again
def revert(
    store: Store, names: Iterable[str], *, offline: bool = False, dry_run: bool = False
) -> Reverted:
    """Make the named skills their locked versions again."""
    typed = as_list(names)
    found = locked_states(store, typed) if typed else []
    with fetcher_for(store, offline=offline) as fetcher:
        prefetch_locked(store, fetcher, (each.entry for each in found if each.entry))
        locked = {each.name: locked_version(store, fetcher, each) for each in found}
        edited = [e for e in found if fingerprint(e.tree) != fingerprint(locked[e.name].pristine)]

        def fill(plan: Plan) -> Reverted:
            for each in edited:
                check_unmoved(plan, each)
                restore(plan, each, locked[each.name])
            return Reverted(reverted=named(plan.names))

        return change(store, "revert", fill, dry_run)
