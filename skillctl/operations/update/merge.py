"""Merging what upstream changed in a skill with what the user changed."""

from typing import NamedTuple

from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.engine.git import is_tracked
from skillctl.engine.upstream.latest import Upstream
from skillctl.engine.upstream.locked import as_named, locked_tree
from skillctl.engine.upstream.merge_base import left_out_by_git, merge_base
from skillctl.formats.header import read_header
from skillctl.formats.set_name import with_name
from skillctl.merging.text import Strategy
from skillctl.merging.trees import Conflict, are_related, merge_trees
from skillctl.sources.fetcher import Fetcher
from skillctl.store.state import SkillState
from skillctl.store.store import Store
from skillctl.store.transaction.plan import PendingEntry

_NO_BASE = Conflict(
    path=".", reason="it has edits, and the version that they were made to is unknown"
)


class Merge(NamedTuple):
    upstream: Upstream
    pending: PendingEntry
    merged: Tree
    # With a strategy these were settled; without one they stop the skill.
    conflicts: list[Conflict]

    @property
    def name(self) -> str:
        return self.upstream.installed.name

    @property
    def new_name(self) -> str:
        return self.upstream.new_name or self.name

    @property
    def keeps_edits(self) -> bool:
        return fingerprint(self.merged) != fingerprint(self.pending.pristine)


def merge_skill(
    store: Store, fetcher: Fetcher, upstream: Upstream, strategy: Strategy | None
) -> Merge | None:
    """Work out what a skill becomes. None means that there is nothing to do."""
    installed, entry = upstream.installed, upstream.entry
    if upstream.error is not None:
        raise upstream.error
    tree, name = upstream.tree, upstream.new_name or installed.name
    if tree is None:
        # A teammate's update is in the lock, and has yet to reach this folder.
        is_edited_and_behind = installed.state == "modified" and installed.is_behind
        if not (installed.state == "stale" or is_edited_and_behind):
            return None
        tree = locked_tree(store, fetcher, installed.name, entry)
    if installed.entry and installed.entry.path != entry.path:
        entry = entry._replace(former_path=installed.entry.path)
    records_in_lock = entry != installed.entry or upstream.tree is not None
    pending = PendingEntry(entry, tree, as_named(tree, name, entry), records_in_lock)
    if installed.state == "missing":
        return Merge(upstream, pending, pending.pristine, [])
    if installed.tree[""].kind != "folder":
        raise SkillError("not-a-folder", "it is not a readable folder", "Mend or remove it first.")
    base = merge_base(store, fetcher, installed)
    if installed.state == "modified" and installed.placed is None:
        _check_related(store, installed, base)
    local = installed.tree | left_out_by_git(store, fetcher, installed)
    if base and upstream.new_name:
        # Or the new name would conflict with an edit of the line below it. One set by hand stays.
        if _name(local) == _name(base):
            local = with_name(local, name)
        base = with_name(base, name)
    merged, conflicts = merge_trees(base or {}, local, pending.pristine, strategy)
    only_catches_up = base and upstream.tree is None and not conflicts
    if only_catches_up and fingerprint(merged) == fingerprint(installed.tree):
        return None
    return Merge(upstream, pending, merged, conflicts if base else [_NO_BASE, *conflicts])


def _name(tree: Tree) -> str | None:
    with ignoring("invalid-skill", "limit"):
        return read_header(tree).name
    return None


def _check_related(store: Store, installed: SkillState, base: Tree | None) -> None:
    """Refuse a folder that is the user's own skill, and not a teammate's edit of the locked one."""
    tracked = is_tracked(store, installed.name)
    if tracked is False or (tracked is None and base and not are_related(base, installed.tree)):
        raise SkillError(
            "name-taken",
            "the folder is a hand-written skill that only shares the locked skill's name",
            f"Move it to another name, then run {command('sync')}.",
        )
