"""rename: a skill moves to a new name, and keeps following its source."""

from skillctl.base.filetree.symlinks import is_link
from skillctl.base.results import Result
from skillctl.engine.git import refuse_exposure
from skillctl.engine.needs.dependents import dependents_of, warn_of_links
from skillctl.engine.rename import carry_settings, move_and_name
from skillctl.engine.transaction import change
from skillctl.store import lookup
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Renamed(Result):
    name: str


def rename(store: Store, name: str, new_name: str, *, dry_run: bool = False) -> Renamed:
    """Rename a skill's folder, and the name inside it."""
    new_name = lookup.new_name(store, new_name)

    def fill(plan: Plan) -> str:
        found = lookup.find_one(store, name)
        if found.name != new_name:
            plan.reuse(found.name)
            if plan.holder_of(new_name) != found.name:
                plan.check_free(new_name, "Choose another name, or rename that skill first.")
            if not is_link(found.folder):
                refuse_exposure(store, found.folder, store.root / new_name)
            entry = plan.lock.skills.pop(found.name, None)
            move_and_name(plan, found, entry, new_name)
            carry_settings(plan, found, entry, new_name)
        return found.name

    dependents = dependents_of(store, [name])
    if (old_name := change(store, "rename", fill, dry_run)) != new_name:
        dependents.warn({old_name}, f"an agent will not find it as {new_name}")
        warn_of_links(store, {old_name})
    return Renamed(name=new_name)
