"""archive and unarchive: put a skill to rest, with its provenance, and bring it back."""

from typing import NamedTuple

from skillctl.base import report
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.base.names import check_new_name, random_suffix
from skillctl.engine.applying import change
from skillctl.links.detect import agents_reading_the_store
from skillctl.operations.rename import move_and_name
from skillctl.store.layout import ARCHIVED, Store
from skillctl.store.lockfile import Lock
from skillctl.store.lookup import Found, entry_of, find_archive, find_skills
from skillctl.store.plan import Plan

ARCHIVES_VISIBLE = (
    "the store is itself an agent's folder, and some agents also load the skills in .archived"
)


class Archived(NamedTuple):
    name: str
    id: str


def archive(store: Store, names: list[str], *, dry_run: bool = False) -> list[Archived]:
    def fill(plan: Plan) -> list[Archived]:
        plan.names = [found.name for found in find_skills(store, names)]
        return [Archived(name, _put_to_rest(plan, name)) for name in plan.names]

    archived = change(store, "archive", fill, dry_run)
    if agents_reading_the_store(store):
        report.warn("archives-visible", ARCHIVES_VISIBLE)
    return archived


def _put_to_rest(plan: Plan, name: str) -> str:
    key = f"{ARCHIVED}/{name}-{random_suffix()}"
    resting = Found(name, key, plan.store.path_of(key))
    plan.move_skill(name, key)
    if entry := plan.lock.skills.pop(name, None):
        plan.add_file(resting.sidecar, MemoryNode(Lock({name: entry}).dump()))
    return resting.folder.name


def unarchive(
    store: Store, archive_id: str, new_name: str | None = None, *, dry_run: bool = False
) -> str:
    if new_name is not None:
        new_name = check_new_name(new_name)
        store.check_allowed(new_name)

    def fill(plan: Plan) -> str:
        found = find_archive(store, archive_id)
        name = new_name or found.name
        plan.check_free(name, "Bring it back under another name, with --as NEW-NAME.")
        plan.remove(found.sidecar)
        move_and_name(plan, found, entry_of(store, found), name)
        return name

    return change(store, "unarchive", fill, dry_run)
