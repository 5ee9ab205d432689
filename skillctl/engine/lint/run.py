"""Running a check over skills, for `validate` and `audit`."""

from collections.abc import Callable

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.nodes import Tree
from skillctl.base.parallel import parallel_map
from skillctl.base.results import Record, Result, internal
from skillctl.engine.lint.targets import Target
from skillctl.formats.header import SKILL_MD
from skillctl.formats.model import Finding


class SkillFinding(Record):
    """A finding, with the skill that it is about."""

    skill: str
    path: str
    rule: str
    severity: str
    file: str
    line: int
    message: str
    hint: str
    is_on_disk: bool = internal()


class Checked(Result):
    findings: list[SkillFinding]
    # How many skills were looked at.
    checked: int


def findings_in(
    targets: list[Target],
    check: Callable[[Target, Tree], list[Finding]],
    worst: str,
    *,
    is_pure: bool = False,
) -> list[SkillFinding]:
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
        found += [
            SkillFinding(
                skill=target.name, path=target.path, **each._asdict(), is_on_disk=target.on_disk
            )
            for each in findings
        ]
    return found
