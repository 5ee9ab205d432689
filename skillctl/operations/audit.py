"""audit: what a reviewer would want to see in skills."""

from pathlib import Path

from skillctl.base.names import StrPaths, as_paths
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.health.examine import Checked, problems_of
from skillctl.engine.health.project import open_project
from skillctl.engine.health.targets import (
    Target,
    find_targets,
    nothing_to_check,
    plugins_in,
    skills_among,
)
from skillctl.formats.model import Severity, is_at_least
from skillctl.formats.plugin import is_plugin
from skillctl.store.consistency import reading
from skillctl.store.holdings import skill_folders_in
from skillctl.store.store import Store


def audit(store: Store, targets: StrPaths = (), *, fail_on: Severity = "high") -> Checked:
    """Audit skills, paths or sources, by default the store. It fails at `fail_on` or above."""
    typed = as_paths(targets)

    def check() -> Checked:
        found = find_targets(store, fetcher, typed)
        plugins = (e for each in typed for e in plugins_in(store, fetcher, each))
        # One that is a skill, or lies inside one, is audited with that.
        seen = {Path(each.path) for each in found}
        rest = [e for e in plugins if seen.isdisjoint((Path(e.path), *Path(e.path).parents))]
        with open_project(store, "audit", ("audit",), found + rest) as project:
            findings = problems_of(project)
        # Any folder is audited, but that nothing is wrong with it says nothing of a skill.
        if not findings and not any(map(_holds_a_skill, found)):
            raise nothing_to_check(store, typed)
        passed = not any(is_at_least(each.severity, fail_on) for each in findings)
        return Checked(findings=findings, checked=skills_among(found), passed=passed)

    with fetcher_for(store) as fetcher:
        return reading(store, check)


def _holds_a_skill(target: Target) -> bool:
    files = target.load()
    return bool(skill_folders_in(files)) or is_plugin(files)
