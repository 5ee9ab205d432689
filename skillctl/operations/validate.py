"""validate: check that skills will load, and make the fixes that need no decision."""

from collections.abc import Sequence
from contextlib import suppress

from skillctl.base.errors import ignoring
from skillctl.base.names import StrPaths, as_paths
from skillctl.base.results import Record, internal, passes
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.health.examine import Checked, problems_of
from skillctl.engine.health.fix import Fix, apply_fixes, fix_for
from skillctl.engine.health.project import open_project
from skillctl.engine.health.targets import Target, find_targets, skills_among
from skillctl.formats.header import SKILL_MD
from skillctl.merging.diff import FileDiff, diff_trees
from skillctl.store.consistency import reading
from skillctl.store.store import Store


class FixedSkill(Record):
    name: str
    path: str
    diffs: list[FileDiff] = internal()


class Validated(Checked):
    fixed: Sequence[FixedSkill] = ()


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

    def check_all() -> Validated:
        fixes.clear()
        found = find_targets(store, fetcher, typed)
        with open_project(
            store, "validate", ("spec",), list(map(mended, found)), strict=strict
        ) as project:
            findings = problems_of(project)
        return Validated(findings=findings, checked=skills_among(found), passed=passes(findings))

    def mended(target: Target) -> Target:
        # One that cannot be read is left to the check, which says why.
        with ignoring("limit", "invalid-skill"), suppress(OSError):
            if fix and (made := fix_for(target, target.load(), strict)):
                fixes[target.path] = made
                return target._replace(load=made.after.copy, on_disk=False)
        return target

    with fetcher_for(store) as fetcher:
        result = reading(store, check_all)
    if fix:
        result.fixed = [_described(each, dry_run) for each in apply_fixes(store, fixes, dry_run)]
        result.passed &= len(result.fixed) == len(fixes)
    return result


def _described(fix: Fix, dry_run: bool) -> FixedSkill:
    name = fix.target.name
    diffs = diff_trees(name, fix.before, {SKILL_MD: fix.after[SKILL_MD]}) if dry_run else []
    return FixedSkill(name=name, path=fix.target.path, diffs=diffs)
