"""The checks that run by themselves when skills arrive or leave."""

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.checks.auditing import Severity, audit_skill
from skillctl.formats.model import Finding


def screen(name: str, tree: Tree, before: Tree | None, fail_on: Severity | None) -> None:
    """Warn of the high findings that `before` did not have; raise for any at `fail_on` or above."""
    findings = audit_skill(tree, fail_on or "high")
    if findings and before:
        known = {_identity(each) for each in audit_skill(before, fail_on or "high")}
        findings = [each for each in findings if _identity(each) not in known]
    for each in findings:
        report.warn(
            "audit-finding",
            f"{name}/{each.file}:{each.line}: {each.message} [{each.severity}: {each.rule}]",
        )
    if findings and fail_on:
        raise SkillError(
            "audit-failed",
            f"{name} has {report.count(len(findings), 'new audit finding')} of {fail_on} or above",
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
