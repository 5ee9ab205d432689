"""Turning findings and errors into problems, for `validate`, `audit`, `doctor` and `check`."""

from collections.abc import Callable

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.parallel import parallel_map
from skillctl.base.results import Problem, Result
from skillctl.engine.health.targets import Target
from skillctl.formats.header import SKILL_MD
from skillctl.formats.model import FIX_IT, SEVERITIES, Finding
from skillctl.formats.source.spec import spell_path


class Checked(Result):
    findings: list[Problem]
    # How many skills were looked at.
    checked: int


def findings_in(
    targets: list[Target],
    check: Callable[[Target, Tree], list[Finding]],
    worst: str,
    *,
    is_pure: bool = False,
    strict: bool = False,
) -> list[Problem]:
    """Run a check over skills. One that cannot be read gives a finding of the severity `worst`.

    A check that `is_pure` does nothing but return its findings, and so may use every core.
    """

    def findings_of(target: Target) -> list[Finding]:
        try:
            with os_errors():
                return check(target, target.load())
        except SkillError as error:
            return [Finding("unreadable", worst, SKILL_MD, 1, error.message, error.hint)]

    # A source's files may come through a pipe, which workers cannot share.
    results = parallel_map(findings_of, targets, lambda each: is_pure and each.on_disk)
    found = []
    for done, (target, findings) in enumerate(zip(targets, results, strict=True)):
        report.progress("Checking skills", done, len(targets))
        found += [finding_problem(target, each, strict) for each in findings]
    return found


def finding_problem(target: Target, finding: Finding, strict: bool = False) -> Problem:
    """Say which skill a finding is about."""
    problem = Problem(code=finding.rule, skill=target.name, path=target.path, **finding._asdict())
    if finding.severity in SEVERITIES:
        problem.risk = finding.severity
    if finding.hint == FIX_IT:
        argument = target.name if target.in_store else spell_path(target.path)
        fix = command("validate --fix", argument if target.on_disk else "FOLDER", strict=strict)
        problem.hint = f"{fix} mends it."
    return problem
