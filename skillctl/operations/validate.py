"""validate: check that skills will load, and make the fixes that need no decision."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashing import fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.filetree.writing import replacing
from skillctl.base.names import StrPaths, as_paths
from skillctl.base.results import (
    Record,
)
from skillctl.checks.fixing import fixed_skill_md
from skillctl.checks.validation import validate_skill
from skillctl.engine.applying import change
from skillctl.engine.checking import Checked, findings_in
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.targets import Target, find_targets, is_in_store
from skillctl.formats.header import SKILL_MD, main_file
from skillctl.formats.model import Finding
from skillctl.merging.diff import FileDiff, diff_trees
from skillctl.store.consistency import reading
from skillctl.store.layout import Store
from skillctl.store.plan import Plan, Remove


class FixedSkill(Record):
    name: str
    path: str
    _diffs: list[FileDiff]


class Validated(Checked):
    fixed: Sequence[FixedSkill] = ()


class Fix(NamedTuple):
    target: Target
    # The file as it is spelled now, and its fingerprint.
    file: str
    seen: str
    before: Tree
    after: Tree


def validate(
    store: Store,
    targets: StrPaths = (),
    *,
    strict: bool = False,
    fix: bool = False,
    dry_run: bool = False,
) -> Validated:
    """Check that skills or folders, by default the store, will load. An error fails.

    The findings are those that are left after the fixes, also in a dry run.
    """
    typed = as_paths(targets)
    fixes: dict[str, Fix] = {}

    def check(target: Target, tree: Tree) -> list[Finding]:
        if fix and (mended := _fix(store, target, tree, strict)):
            fixes[target.path], tree = mended, mended.after
        return validate_skill(tree, target.name, strict=strict)

    def check_all() -> Validated:
        fixes.clear()
        found = find_targets(store, fetcher, typed)
        findings = findings_in(found, check, "error")
        passed = all(each.severity != "error" for each in findings)
        return Validated(findings=findings, checked=len(found), _passed=passed)

    with fetcher_for(store) as fetcher:
        result = reading(store, check_all)
    stored = [each for each in fixes.values() if is_in_store(store, each.target)]
    if stored:
        change(store, "fix", lambda plan: _plan_fixes(plan, stored), dry_run)
    for each in fixes.values():
        if not dry_run and not is_in_store(store, each.target):
            _write_in_place(each)
    if fix:
        result.fixed = [_described(each, dry_run) for each in fixes.values()]
    return result


def _described(fix: Fix, dry_run: bool) -> FixedSkill:
    name, after = fix.target.name, {SKILL_MD: fix.after[SKILL_MD]}
    diffs = diff_trees(name, fix.before, after) if dry_run else []
    return FixedSkill(name=name, path=fix.target.path, _diffs=diffs)


def _fix(store: Store, target: Target, tree: Tree, strict: bool) -> Fix | None:
    in_store = is_in_store(store, target)
    content = fixed_skill_md(tree, target.name, in_store=in_store, strict=strict)
    file = main_file(tree)
    if content is None or file is None:
        return None
    if not target.on_disk or (in_store and os.path.islink(target.path)):
        where = os.path.realpath(target.path) if target.on_disk else "an unpacked copy"
        report.warn("not-fixed", f"{target.name} is not skillctl's to edit; run --fix on {where}")
        return None
    after = {path: node for path, node in tree.items() if path != file}
    after[SKILL_MD] = MemoryNode(content, tree[file].mode)
    before = {file: MemoryNode(tree[file].read(), tree[file].mode)}
    return Fix(target, file, fingerprint(read_tree(Path(target.path, file))), dict(before), after)


def _plan_fixes(plan: Plan, fixes: list[Fix]) -> None:
    for each in fixes:
        name = each.target.name
        plan.steps.append(Remove(f"{name}/{each.file}", each.seen))
        plan.add(f"{name}/{SKILL_MD}", {"": each.after[SKILL_MD]}, exact_modes=True)
    plan.names = [each.target.name for each in fixes]


def _write_in_place(fix: Fix) -> None:
    old = Path(fix.target.path, fix.file)
    real = Path(os.path.realpath(old))
    with replacing(real) as file:
        file.write(fix.after[SKILL_MD].read())
        shutil.copymode(real, file.name)
    old.rename(old.with_name(SKILL_MD))
