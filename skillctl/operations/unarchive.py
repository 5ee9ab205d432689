"""unarchive: bring an archived skill back."""

from skillctl.base.ignored import is_unshareable
from skillctl.base.results import Result
from skillctl.engine.needs.dependents import warn_of_links
from skillctl.engine.rename import move_and_name
from skillctl.engine.transaction import change
from skillctl.store import lookup
from skillctl.store.files import stored_tree
from skillctl.store.layout import Store
from skillctl.store.plan import Plan


class Unarchived(Result):
    name: str


def unarchive(
    store: Store, archive_id: str, *, name: str | None = None, dry_run: bool = False
) -> Unarchived:
    """Bring an archive back, under its old name or as `name`."""
    new_name = None if name is None else lookup.new_name(store, name)

    def fill(plan: Plan) -> tuple[str, str]:
        found = lookup.find_archive(store, archive_id)
        chosen = new_name or found.name
        plan.check_free(chosen, "Bring it back under another name, with --as NEW-NAME.")
        # An editable skill's folder may be gone.
        files = stored_tree(store, found.folder, is_unshareable) if found.folder.is_dir() else {}
        plan.arrive(chosen, files)
        plan.remove(found.sidecar)
        move_and_name(plan, found, lookup.entry_of(store, found), chosen)
        return found.name, chosen

    old_name, chosen = change(store, "unarchive", fill, dry_run)
    if old_name != chosen and old_name not in store.every_folder():
        warn_of_links(store, {old_name: chosen})
    return Unarchived(name=chosen)
