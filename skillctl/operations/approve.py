"""approve: accept a skill's present content, with its findings and edits, for `check`."""

from collections.abc import Iterable

from skillctl.base.names import as_list
from skillctl.base.results import Record, Result
from skillctl.engine.lint.targets import Target, on_disk, skills_agents_read
from skillctl.engine.policy import approval_digest
from skillctl.engine.transaction import change
from skillctl.store.lookup import NoSuchSkill, find_skill
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Approval(Record):
    name: str
    digest: str


class Approved(Result):
    approved: list[Approval]


def approve(store: Store, names: Iterable[str], *, dry_run: bool = False) -> Approved:
    """Record each skill's digest in skillctl.toml. Any change to the skill ends the approval."""
    typed = as_list(names)

    def fill(plan: Plan) -> Approved:
        targets = {each.name: each for each in (_target(store, name) for name in typed)}
        approved = [Approval(name=n, digest=approval_digest(t.load())) for n, t in targets.items()]
        for each in approved:
            plan.set_config(f"approved/{each.name}", each.digest)
        plan.names = list(targets)
        return Approved(approved=approved)

    return change(store, "approve", fill, dry_run)


def _target(store: Store, name: str) -> Target:
    """Find a skill by its exact name: in the store, or else wherever an agent reads it."""
    try:
        return on_disk(store, find_skill(store, name).folder)
    except NoSuchSkill:
        for target, _ in skills_agents_read(store):
            if target.name == name:
                return target
        raise
