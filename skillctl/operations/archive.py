"""archive: put skills to rest, with their provenance."""

from collections.abc import Iterable

from skillctl.base import report
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.base.names import as_list, random_suffix
from skillctl.base.results import Record, Result
from skillctl.engine.needs.dependents import dependents_of
from skillctl.engine.transaction import change
from skillctl.links.detect import ARCHIVES_VISIBLE, agents_reading_the_store
from skillctl.store.layout import ARCHIVED, Store
from skillctl.store.lockfile import Lock
from skillctl.store.lookup import Found, find_skills
from skillctl.store.plan import Plan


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
        return [Archive(name=name, id=_put_to_rest(plan, name)) for name in plan.names]

    dependents = dependents_of(store, typed)
    archived = change(store, "archive", fill, dry_run)
    dependents.warn({each.name for each in archived}, "`skillctl unarchive` brings it back")
    if agents_reading_the_store(store):
        report.warn("archives-visible", ARCHIVES_VISIBLE)
    return Archived(archived=archived)


def _put_to_rest(plan: Plan, name: str) -> str:
    key = f"{ARCHIVED}/{name}-{random_suffix()}"
    resting = Found(name, key, plan.store.path_of(key))
    plan.move_skill(name, key)
    if entry := plan.lock.skills.pop(name, None):
        plan.add_file(resting.sidecar, MemoryNode(Lock({name: entry}).dump()))
    return resting.folder.name
