"""update: merge what upstream changed with what the user changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashing import fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.checks.auditing import Severity
from skillctl.engine.applying import change
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.pristine import as_named, check_unmoved, is_tracked, locked_tree, merge_base
from skillctl.engine.screening import screen
from skillctl.engine.upstream import Checker, Upstream
from skillctl.merging.text import Strategy
from skillctl.merging.trees import Conflict, are_related, merge_trees
from skillctl.operations.status import locked_standings
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import Store
from skillctl.store.plan import Pin, Plan
from skillctl.store.state import Standing

_NO_BASE = Conflict(".", "it has edits, and the version that they were made to is unknown")


@dataclass(frozen=True)
class UpdateOptions:
    to: str | None = None
    strategy: Strategy | None = None
    dry_run: bool = False
    fail_on: Severity | None = None


class Update(NamedTuple):
    upstream: Upstream
    pin: Pin
    merged: Tree
    # With a strategy these were settled; without one they stop the skill.
    conflicts: list[Conflict]

    @property
    def name(self) -> str:
        return self.upstream.standing.name

    @property
    def keeps_edits(self) -> bool:
        return fingerprint(self.merged) != fingerprint(self.pin.pristine)


@dataclass
class Updated:
    updated: list[Update] = field(default_factory=list)
    conflicted: list[Update] = field(default_factory=list)
    unchanged: list[Upstream] = field(default_factory=list)
    gone: list[Upstream] = field(default_factory=list)
    failed: dict[str, SkillError] = field(default_factory=dict)


def update(store: Store, names: Sequence[str], options: UpdateOptions) -> Updated:
    standings = locked_standings(store, names)
    if options.to and not names:
        standings = [each for each in standings if each.entry and each.entry.commit]
    result = Updated()
    with fetcher_for(store) as fetcher:
        for upstream in Checker(store, fetcher, options.to).check(standings):
            try:
                _sort(upstream, _merge(store, fetcher, upstream, options), options, result)
            except SkillError as error:
                result.failed[upstream.standing.name] = error
        change(store, "update", lambda plan: _fill(plan, result.updated), options.dry_run)
    return result


def _merge(
    store: Store, fetcher: Fetcher, upstream: Upstream, options: UpdateOptions
) -> Update | None:
    standing, entry = upstream.standing, upstream.entry
    if upstream.error is not None:
        raise upstream.error
    tree = upstream.tree
    if tree is None:
        # A teammate's update is in the lock, and has yet to reach this folder.
        catches_up = standing.state == "stale" or (
            standing.state == "modified" and standing.is_behind
        )
        if not catches_up:
            return None
        tree = locked_tree(store, fetcher, standing.name, entry)
    pin = Pin(
        entry,
        tree,
        as_named(tree, standing.name, entry),
        entry != standing.entry or upstream.tree is not None,
    )
    if standing.state == "missing":
        return Update(upstream, pin, pin.pristine, [])
    if standing.tree[""].kind != "folder":
        raise SkillError("not-a-folder", "it is not a readable folder", "Mend or remove it first.")
    base = merge_base(store, fetcher, standing)
    if standing.state == "modified" and standing.placed is None:
        _check_related(store, standing, base)
    merged, conflicts = merge_trees(base or {}, standing.tree, pin.pristine, options.strategy)
    if (
        base
        and upstream.tree is None
        and not conflicts
        and fingerprint(merged) == fingerprint(standing.tree)
    ):
        return None
    return Update(upstream, pin, merged, conflicts if base else [_NO_BASE, *conflicts])


def _check_related(store: Store, standing: Standing, base: Tree | None) -> None:
    """Nothing was placed here, so the folder is a teammate's edit or the user's own skill."""
    tracked = is_tracked(store, standing.name)
    if tracked is False or (tracked is None and base and not are_related(base, standing.tree)):
        raise SkillError(
            "name-taken",
            "the folder is a hand-written skill that only shares the locked skill's name",
            "Move it to another name, then run `skillctl sync`.",
        )


def _sort(
    upstream: Upstream, merge: Update | None, options: UpdateOptions, result: Updated
) -> None:
    if merge is None:
        (result.gone if upstream.state == "gone" else result.unchanged).append(upstream)
    elif merge.conflicts and options.strategy is None:
        result.conflicted.append(merge)
    else:
        screen(merge.name, merge.merged, upstream.standing.tree, options.fail_on)
        result.updated.append(merge)


def _fill(plan: Plan, updates: list[Update]) -> None:
    for each in updates:
        standing = each.upstream.standing
        check_unmoved(plan, standing)
        if fingerprint(each.merged) != fingerprint(standing.tree):
            plan.remove(each.name, fingerprint(standing.tree))
            plan.add(each.name, each.merged)
        plan.pin(each.name, each.pin)
    plan.names = [each.name for each in updates]
