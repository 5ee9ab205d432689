"""copy: a new skill of the user's own, made from another."""

from skillctl.base import report
from skillctl.base.ignored import is_junk
from skillctl.base.names import copy_name, top_of
from skillctl.base.results import Result
from skillctl.engine.git import refuse_exposure
from skillctl.engine.transaction import change
from skillctl.formats.plugin import is_plugin, keeps_its_name
from skillctl.formats.set_name import with_name
from skillctl.store import lookup
from skillctl.store.files import stored_tree
from skillctl.store.holdings import outline
from skillctl.store.lookup import find_one
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Copied(Result):
    name: str


def copy(store: Store, name: str, new_name: str | None = None, *, dry_run: bool = False) -> Copied:
    """Make a copy of a skill that has no lock entry, and so is the user's own."""
    if new_name is not None:
        new_name = lookup.new_name(store, new_name)

    def fill(plan: Plan) -> str:
        original = find_one(store, name, inner=True)
        if is_plugin(outline(original.folder)):
            raise keeps_its_name(original.name)
        plan.reuse(top_of(original.name))
        chosen = new_name or copy_name(original.name)
        plan.check_free(chosen, "Choose another name, or give none to get a random suffix.")
        refuse_exposure(store, original.folder, store.root / chosen)
        tree = stored_tree(store, original.folder, skip=is_junk)
        plan.create_skill(chosen, with_name(tree, chosen), exact=True)
        plan.set_config(f"packages/{chosen}", plan.config.packages.get(original.name))
        return chosen

    made = change(store, "copy", fill, dry_run)
    if not store.whitelist.allows(made):
        report.warn("not-whitelisted", f"the copy, {made}, is outside the whitelist")
    return Copied(name=made)
