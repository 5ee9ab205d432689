"""The checks that run by themselves when skills arrive or leave."""

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.nodes import Tree
from skillctl.checks.auditing import Severity, audit_skill
from skillctl.formats.model import Finding
from skillctl.store.plan import Arrival


class Screen:
    """Judges the skills that one change brings. Every arrival passes here, before it is staged."""

    def __init__(self, fail_on: Severity | None) -> None:
        self._fail_on = fail_on
        # A plan is made more than once, and an audit is slow.
        self._judged: dict[str, tuple[Tree, SkillError | None]] = {}
        self._told: set[str] = set()

    def refusals(self, arrivals: list[Arrival]) -> dict[str, SkillError]:
        refused = {}
        for done, arrival in enumerate(arrivals):
            report.progress("Auditing skills", done, len(arrivals))
            judged = self._judged.get(arrival.name)
            if judged is None or judged[0] is not arrival.files:
                judged = self._judged[arrival.name] = (arrival.files, self._audit(arrival))
            if judged[1] is not None:
                refused[arrival.name] = judged[1]
        return refused

    def _audit(self, arrival: Arrival) -> SkillError | None:
        """Warn of the new high findings, and refuse any at `fail_on` or above."""
        name, least = arrival.name, self._fail_on or "high"
        try:
            findings = audit_skill(arrival.files, least)
            if findings and arrival.before:
                known = set(map(_identity, audit_skill(arrival.before, least)))
                findings = [each for each in findings if _identity(each) not in known]
        except PermissionError as error:
            if self._fail_on:
                raise
            report.warn("unreadable", f"{name} was not audited: {from_os_error(error).message}")
            return None
        for each in findings:
            text = f"{name}/{each.file}:{each.line}: {each.message} [{each.severity}: {each.rule}]"
            if text not in self._told:
                self._told.add(text)
                report.warn("audit-finding", text)
        if not (findings and self._fail_on):
            return None
        return SkillError(
            "audit-failed",
            f"{name} has {report.count(len(findings), 'new audit finding')} of {least} or above",
            "Review it; to take it anyway, leave out --fail-on.",
        )


def _identity(finding: Finding) -> tuple[str, str, str]:
    """Without the line, which any edit above it moves."""
    return finding.rule, finding.file, finding.message


def warn_of_keys(name: str, tree: Tree) -> None:
    for each in audit_skill(tree, "high"):
        if each.rule == "embedded-key":
            report.warn(
                "embedded-key", f"{name}/{each.file}:{each.line}: {each.message}. {each.hint}"
            )
