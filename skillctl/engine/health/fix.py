"""Making the fixes that need no decision, in the store or in place."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import move, replacing
from skillctl.base.filetree.disk import StrPath, read_regular, read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.results import Problem
from skillctl.engine.health.examine import as_problem
from skillctl.engine.health.severity import ERROR, View
from skillctl.engine.health.targets import Target, stored_targets
from skillctl.engine.transaction import change
from skillctl.formats.header import SKILL_MD, main_file
from skillctl.rules.fix import fixed_skill_md
from skillctl.store.consistency import reading
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Fix(NamedTuple):
    target: Target
    # The file as it is spelled now.
    file: str
    before: Tree
    after: Tree

    def is_current(self, location: StrPath) -> bool:
        """Whether the file still holds the text that the fix was made from."""
        return os.path.isfile(location) and read_regular(location) == self.before[self.file].read()


def mending(
    store: Store, view: View, look: Callable[[], list[Problem]], fix: bool, dry_run: bool
) -> tuple[list[Problem], list[Problem]]:
    """Look for problems and, with `fix`, mend what can be. Returns the left and the mended."""
    ways = ("lock", "links", "header") if view == "check" else ("lock", "links")
    left, tried, disputed = reading(store, look), [], []
    # Twice, since the links can be looked at only once the lock is merged.
    for _ in range(2 if fix else 0):
        if not (fixable := [each for each in left if each.fix in ways and each not in tried]):
            break
        if fixable[0].fix == "lock":
            from skillctl.engine.health.lock_conflict import merge_conflicts

            disputed = [as_problem(each, ERROR, view) for each in merge_conflicts(store, dry_run)]
        elif not dry_run:
            _fix_headers(store, {str(each.skill) for each in fixable if each.fix == "header"})
            change(store, "doctor", lambda plan: None, dry_run)
        left = [e for e in left if e not in fixable] if dry_run else reading(store, look)
        tried += fixable
    return disputed + left, [each for each in tried if each not in left]


def _fix_headers(store: Store, names: set[str]) -> None:
    mended = (fix_for(each, each.load(), False) for each in stored_targets(store, sorted(names)))
    apply_fixes(store, {each.target.path: each for each in mended if each}, dry_run=False)


def apply_fixes(store: Store, fixes: dict[str, Fix], dry_run: bool) -> list[Fix]:
    """Write the fixes, in the store as one change. Returns those that were made."""
    stored = [each for each in fixes.values() if each.target.in_store]
    made = change(store, "fix", lambda plan: _plan_fixes(plan, stored), dry_run) if stored else []
    for path, each in fixes.items():
        if not each.target.in_store and (dry_run or _write_in_place(each)):
            made.append(path)
        elif path not in made:
            name = each.target.name
            report.warn("not-fixed", f"{name}/{each.file} was edited meanwhile, so it was left")
    return [each for path, each in fixes.items() if path in made]


def fix_for(target: Target, tree: Tree, strict: bool) -> Fix | None:
    if (file := main_file(tree)) is None or tree[file].size > limits.HEADER_FILE.value:
        return None
    # Read once, so that the fix and the proof for it rest on the same bytes.
    before: Tree = {file: MemoryNode(tree[file].read(), tree[file].mode)}
    content = fixed_skill_md(tree | before, target.name, in_store=target.in_store, strict=strict)
    if content is None:
        return None
    if not target.on_disk or (target.in_store and is_link(target.path)):
        where = os.path.realpath(target.path) if target.on_disk else "an unpacked copy"
        report.warn("not-fixed", f"{target.name} is not skillctl's to edit; run --fix on {where}")
        return None
    after = {path: node for path, node in tree.items() if path != file}
    after[SKILL_MD] = MemoryNode(content, tree[file].mode)
    return Fix(target, file, before, after)


def _plan_fixes(plan: Plan, fixes: list[Fix]) -> list[str]:
    """Add the fixes that still apply to a plan, and return their folders."""
    made = []
    for each in fixes:
        name, path = each.target.name, Path(each.target.path, each.file)
        if each.is_current(path):
            plan.remove(f"{name}/{each.file}", fingerprint(read_tree(path)))
            plan.add(f"{name}/{SKILL_MD}", {"": each.after[SKILL_MD]}, exact=True)
            plan.names.append(name)
            made.append(each.target.path)
    return made


def _write_in_place(fix: Fix) -> bool:
    old = Path(fix.target.path, fix.file)
    try:
        # Only a link that stays inside the skill has been read, so only such a one is followed.
        with replacing(old.resolve(), fix.is_current) as file:
            file.write(fix.after[SKILL_MD].read())
    except SkillError:
        return False
    if old.name != SKILL_MD:
        move(old, old.with_name(SKILL_MD))
    return True
