"""The installed skills that the policy has revoked, or whose signatures fail."""

from collections.abc import Iterator
from contextlib import suppress

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_tree
from skillctl.base.hints import command
from skillctl.base.results import Problem, error_problem, skill_problem, store_problem
from skillctl.engine.health.targets import AgentSkill
from skillctl.engine.screen import digests_in
from skillctl.engine.signatures import SIGNATURE, signature_refusal
from skillctl.store.layout import CONFIG
from skillctl.store.policy import Policy, approval_digest
from skillctl.store.skill_files import SkillFiles
from skillctl.store.state import SkillState
from skillctl.store.store import Store


def revoked_problems(
    store: Store, policy: Policy, states: list[SkillState], skills: list[AgentSkill]
) -> Iterator[Problem]:
    """Find revoked versions: by the lock and the records, and else by the files."""
    if not policy.revokes:
        return
    judged = set()
    for each in states:
        name, folder = each.name, store.root / each.name
        refusal = policy.revocation(name, digests_in(store, name, each.entry))
        hint = _way_out(name) if each.entry else f"Run {command('remove', name)}."
        if refusal is None and each.placed and each.state not in ("clean", "missing"):
            # The folder holds an earlier version than the lock.
            refusal = policy.revocation(name, digests_in(store, name, each.placed.entry))
            if each.state == "stale":
                hint = f"Run {command('sync')}."
        if refusal:
            yield skill_problem("policy", "error", folder, refusal.message, hint)
        if refusal or each.state == "clean":
            judged.add(str(folder))
    for target, is_shared in skills:
        # One that cannot be read is reported with the skills' contents.
        with suppress(SkillError, OSError):
            if target.path in judged:
                continue
            if refusal := policy.revocation(target.name, {approval_digest(target.load())}):
                way = f"Run {command('remove', target.name)}." if target.in_store else "Delete it."
                severity = "error" if is_shared else "warning"
                yield skill_problem("policy", severity, target.path, refusal.message, way)


def signature_problems(store: Store, policy: Policy, states: list[SkillState]) -> Iterator[Problem]:
    """Verify the skills that have their source's bytes, and name those that do not."""
    intact, unverified = {}, []
    for each in states:
        entry = each.entry
        if entry and each.state in ("clean", "modified") and policy.signers_of(entry.source):
            if each.state == "modified":
                unverified.append(f"{each.name} (edited)")
            elif entry.bundled or entry.expected_digest != entry.digest:
                unverified.append(f"{each.name} ({'bundled' if entry.bundled else 'renamed'})")
            else:
                intact[each.name] = entry
    unusable, files = {}, SkillFiles(store)
    for name, entry in intact.items():
        # Read again, since a skill that is remembered as clean comes without its files.
        folder = store.root / name
        tree = files.split(folder, read_tree(folder)).own
        try:
            if refusal := signature_refusal(policy, entry.source, name, tree, is_stored=True):
                yield skill_problem("policy", "error", folder, refusal.message, _way_out(name))
        except SkillError as error:
            unusable[error.message] = error_problem(error, store.root / CONFIG)
    yield from unusable.values()
    if unverified:
        message = f"no {SIGNATURE} was checked for {', '.join(unverified)}"
        hint = "A signature covers only a skill's files as its source gave them."
        yield store_problem("not-verified", "warning", store.root, message, hint)


def _way_out(name: str) -> str:
    update, remove = command("update", name), command("remove", name)
    return f"Run {update} if there is a newer version, or else {remove}."
