"""approve: accept a skill's present content, with its findings and edits, for `check`."""

from collections.abc import Iterable

from skillctl.agents.audience import Audience
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.nodes import Tree
from skillctl.base.names import as_list, is_folder_name, plugin_of
from skillctl.base.results import Record, Result
from skillctl.engine.health.targets import Target, on_disk, skills_agents_read
from skillctl.engine.transaction import change
from skillctl.rules.audit import audit_skill
from skillctl.rules.validate import check_conflicts
from skillctl.store.lookup import NoSuchSkill, find_skill
from skillctl.store.policy import approval_digest
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan
from skillctl.store.versions import DIGEST


class Approval(Record):
    name: str
    digest: str


class Approved(Result):
    approved: list[Approval]


def approve(
    store: Store, names: Iterable[str], *, digest: str | None = None, dry_run: bool = False
) -> Approved:
    """Record each skill's digest in skillctl.toml. Any change to the skill ends the approval.

    With `digest`, approve that content of one skill, which need not have arrived yet.
    """
    typed = as_list(names)

    def fill(plan: Plan) -> Approved:
        if digest is None:
            targets = {each.name: each for each in (_target(store, name) for name in typed)}
            approved = [_approval(store, each) for each in targets.values()]
        else:
            approved = [_in_advance(store, typed, digest)]
        for each in approved:
            plan.set_config(f"approved/{each.name}", each.digest)
        plan.names = [each.name for each in approved]
        return Approved(approved=approved)

    return change(store, "approve", fill, dry_run)


def _in_advance(store: Store, names: list[str], digest: str) -> Approval:
    if len(names) != 1 or not is_folder_name(names[0]) or not DIGEST.fullmatch(digest):
        message = "--digest takes a whole digest, and the name of one skill"
        raise SkillError("usage", message, "Copy the command from the policy's refusal.")
    store.whitelist.require(names[0])
    return Approval(name=names[0], digest=digest)


def _approval(store: Store, target: Target) -> Approval:
    files = target.load()
    if marker := next(iter(check_conflicts(files)), None):
        message = f"{target.name}/{marker.file}:{marker.line} still has conflict markers"
        raise SkillError("conflict", message, "Edit them out, and approve it again.")
    caches: Tree = {}
    with ignoring("limit"):
        caches = target.caches()
    # A cache changes at every run of its tool, so it is approved only if it needs that.
    approved = files | caches if audit_skill(caches, "high") else files
    return Approval(name=target.name, digest=approval_digest(approved))


def _target(store: Store, name: str) -> Target:
    """Find a skill by its exact name: in the store, or else wherever an agent reads it."""
    try:
        found = find_skill(store, name)
        if found.is_inner and (plugin := plugin_of(found.name)):
            message = f"{found.name} is a part of {plugin}, which is approved only whole"
            raise SkillError("usage", message, f"Name {plugin} instead.")
        return on_disk(store, found.folder)
    except NoSuchSkill:
        for target in skills_agents_read(Audience(store)):
            if target.name == name:
                return target
        raise
