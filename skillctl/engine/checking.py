"""Running a check over skills, for `validate` and `audit`."""

from collections.abc import Callable

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.nodes import Tree
from skillctl.base.results import Record, Result
from skillctl.engine.targets import Target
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
    _is_on_disk: bool


class Checked(Result):
    findings: list[SkillFinding]
    # How many skills were looked at.
    checked: int


def findings_in(
    targets: list[Target], check: Callable[[Target, Tree], list[Finding]], worst: str
) -> list[SkillFinding]:
    """A skill that cannot be read gives one finding, of the severity `worst`."""
    found = []
    for done, target in enumerate(targets):
        report.progress("Checking skills", done, len(targets))
        try:
            with os_errors():
                findings = check(target, target.load())
        except SkillError as error:
            findings = [Finding("unreadable", worst, SKILL_MD, 1, error.message, error.hint)]
        found += [
            SkillFinding(
                skill=target.name, path=target.path, **each._asdict(), _is_on_disk=target.on_disk
            )
            for each in findings
        ]
    return found
