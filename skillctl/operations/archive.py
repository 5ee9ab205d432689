"""archive and unarchive: put skills away with their lock entries, and bring them back."""

from collections.abc import Iterable

from skillctl.agents.detect import ARCHIVES_VISIBLE
from skillctl.base import report
from skillctl.base.hints import command
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import as_list
from skillctl.base.results import Record, Result
from skillctl.engine.git import refuse_exposure
from skillctl.engine.needs.dependents import dependents_of, warn_of_links
from skillctl.engine.rename import carry_settings, move_and_name
from skillctl.engine.transaction import change
from skillctl.sources.git.worktree import git_ignored_in
from skillctl.store import lookup
from skillctl.store.files import stored_tree
from skillctl.store.layout import ARCHIVED
from skillctl.store.lookup import find_skills
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

# For more skills than this, one search of the whole store for ignored files is quicker.
_ASKED_SINGLY = 5


class Archive(Record):
    name: str
    id: str


class Archived(Result):
    archived: list[Archive]


def archive(store: Store, names: Iterable[str], *, dry_run: bool = False) -> Archived:
    """Put skills away, where no agent sees them."""
    typed = as_list(names)

    def fill(plan: Plan) -> list[Archive]:
        plan.names = [found.name for found in find_skills(store, typed)]
        suspects = set(plan.names)
        if len(suspects) > _ASKED_SINGLY:
            suspects &= {path.partition("/")[0] for path in git_ignored_in(store.root)}
        for name in suspects:
            refuse_exposure(store, store.root / name, store.path_of(f"{ARCHIVED}/{name}"))
        return [
            Archive(name=n, id=plan.archive_skill(n, plan.lock.skills.get(n))) for n in plan.names
        ]

    dependents = dependents_of(store, typed)
    archived = change(store, "archive", fill, dry_run)
    gone = {each.name for each in archived}
    dependents.warn(gone, f"{command('undo')} brings it back")
    warn_of_links(store, gone)
    if store.readers and not store.is_an_agents_own:
        report.warn("archives-visible", ARCHIVES_VISIBLE)
    return Archived(archived=archived)


class Unarchived(Result):
    name: str


def unarchive(
    store: Store, archive_id: str, *, name: str | None = None, dry_run: bool = False
) -> Unarchived:
    """Bring an archive back, under its old name or as `name`."""
    new_name = None if name is None else lookup.new_name(store, name)

    def fill(plan: Plan) -> str:
        found = lookup.find_archive(store, archive_id)
        chosen = new_name or found.name
        plan.check_free(chosen, "Bring it back under another name, with --as NEW-NAME.")
        # An editable skill's folder may be gone.
        files = stored_tree(store, found.folder, is_unshareable) if found.folder.is_dir() else {}
        plan.arrive(chosen, files, is_own=True)
        plan.remove(found.sidecar)
        entry = lookup.entry_of(store, found)
        move_and_name(plan, found, entry, chosen)
        if chosen != found.name and not plan.holder_of(found.name):
            carry_settings(plan, found, entry, chosen)
        return chosen

    return Unarchived(name=change(store, "unarchive", fill, dry_run))
