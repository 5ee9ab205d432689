"""Taking single skills out of an installed plugin."""

from collections.abc import Collection

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import in_memory
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.signatures import SIGNATURE
from skillctl.engine.status import skill_states
from skillctl.engine.upstream.locked import locked_tree
from skillctl.formats.plugin import MANIFESTS, leave_out, members_of
from skillctl.store.policy import approval_digest, policy_of
from skillctl.store.skill_files import SkillFiles
from skillctl.store.transaction.plan import PendingEntry, Plan


def remove_parts(plan: Plan, plugin: str, names: Collection[str]) -> None:
    """Remove some of a plugin's skills, so that they stay out. It is no edit, and no arrival."""
    store = plan.store
    if is_link(store.root / plugin):
        message = f"{plugin} is editable, so its files are not skillctl's to remove"
        raise SkillError("usage", message, f"Delete it there, or use {command('disable NAME')}.")
    (found,) = skill_states(store, [plugin])
    files = SkillFiles(store).read(store.root / plugin).own
    kept = leave_out(files, names)
    for name in names:
        plan.remove(f"{plugin}/{members_of(files)[name]}")
        plan.disabled.discard(f"{plugin}:{name}")
    for path in (each for each in MANIFESTS if kept.get(each) is not files.get(each)):
        plan.replace_file(f"{plugin}/{path}", kept[path], fingerprint({"": files[path]}))
    if plan.config.approved.get(plugin) == approval_digest(files):
        plan.set_config(f"approved/{plugin}", approval_digest(kept))
    if (entry := found.entry) is None:
        return
    if SIGNATURE in files and policy_of(store).signers_of(entry.source):
        message = f"{plugin} is signed as a whole, and the policy wants all that was signed"
        raise SkillError("policy", message, f"Use {command('disable NAME')}.")
    if found.is_behind:
        message = f"{plugin} is not the version in the lock"
        raise SkillError("usage", message, f"Run {command('update', plugin)} first.")
    with fetcher_for(store) as fetcher:
        base = files
        if found.state != "clean":
            # The plan reads them after the fetcher has closed.
            base = in_memory(locked_tree(store, fetcher, plugin, entry))
    pristine, whole = leave_out(base, names), entry.unbundled.get(entry.digest, entry.digest)
    without = tuple(sorted({*entry.without, *members_of(base).keys() & names}))
    entry = entry._replace(without=without, unbundled={digest(pristine): whole})
    plan.set_entry(plugin, PendingEntry(entry, pristine, pristine))
