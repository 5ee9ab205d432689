"""The checks that run by themselves when skills arrive or leave."""

from functools import cache

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.nodes import Tree
from skillctl.base.names import check_holdable
from skillctl.checks.auditing import SEVERITIES, Severity, audit_skill, is_at_least
from skillctl.engine.policy import Policy, approval_digest, policy_of
from skillctl.formats.canonical import LOCAL
from skillctl.formats.model import Finding
from skillctl.store.plan import Arrival, Plan

_ASK = "Have its author mend that, or ask whoever keeps that policy."


class Screen:
    """Judges the skills that one change brings. Every arrival passes here, before it is staged."""

    def __init__(self, fail_on: Severity | None) -> None:
        self._fail_on = fail_on
        # A plan is made more than once, and an audit is slow.
        self._judged: dict[str, tuple[Tree, SkillError | None]] = {}
        self._told: set[str] = set()

    def refusals(self, plan: Plan) -> dict[str, SkillError]:
        policy, refused = policy_of(plan.store), {}
        refusal_of = cache(policy.refusal_of)
        for done, arrival in enumerate(plan.arrivals):
            report.progress("Auditing skills", done, len(plan.arrivals))
            judged = self._judged.get(arrival.name)
            if judged is None or judged[0] is not arrival.files:
                source = _source_of(plan, arrival)
                verdict = (refusal_of(source) if source else None) or _misfit(arrival)
                verdict = verdict or self._audit(arrival, policy)
                judged = self._judged[arrival.name] = (arrival.files, verdict)
            if judged[1] is not None:
                refused[arrival.name] = judged[1]
        return refused

    def _audit(self, arrival: Arrival, policy: Policy) -> SkillError | None:
        """Warn of the new high findings, and refuse any that the policy or `fail_on` bars."""
        name, is_approved = arrival.name, policy.is_approved(arrival.name, arrival.files)
        bars = policy.bars(is_approved)
        refused = [*(bar.severity for bar in bars), *filter(None, [self._fail_on])]
        if is_approved and not refused:
            return None
        try:
            findings = new_findings(
                arrival.files, arrival.before, max(refused, key=SEVERITIES.index, default="high")
            )
        except PermissionError as error:
            if refused:
                raise
            report.warn("unreadable", f"{name} was not audited: {from_os_error(error).message}")
            return None
        for each in findings:
            text = f"{name}/{each.file}:{each.line}: {each.message} [{each.severity}: {each.rule}]"
            if text not in self._told:
                self._told.add(text)
                report.warn("audit-finding", text)
        for severity, file in bars:
            if found := _described(name, findings, severity):
                message = f"{found}, which the policy in {report.short_path(file.path)} refuses"
                line = f'{name} = "{approval_digest(arrival.files)}"'
                hint = f"Review it. To accept it, add under [approved] in that file: {line}"
                return SkillError("policy", message, hint if file.heeds_approvals else _ASK)
        if self._fail_on and (found := _described(name, findings, self._fail_on)):
            hint = "Review it; to take it anyway, leave out --fail-on."
            return SkillError("audit-failed", found, hint)
        return None


def _misfit(arrival: Arrival) -> SkillError | None:
    try:
        check_holdable(arrival.name, arrival.files)
    except SkillError as refusal:
        return refusal
    return None


def _source_of(plan: Plan, arrival: Arrival) -> str | None:
    """None for a hand-written skill."""
    pin = plan.pins.get(arrival.name)
    if entry := pin.entry if pin else plan.lock.skills.get(arrival.name):
        return entry.source
    # An editable skill, or a zip from stdin, has no entry.
    return LOCAL if plan.action in ("install", "import") else None


def _described(name: str, findings: list[Finding], least: Severity) -> str:
    count = sum(is_at_least(each.severity, least) for each in findings)
    return f"{name} has {report.count(count, 'new audit finding')} of {least} or above" * (
        count > 0
    )


def new_findings(files: Tree, before: Tree | None, least: Severity) -> list[Finding]:
    findings = audit_skill(files, least)
    known = set(map(_identity, audit_skill(before, least))) if findings and before else set()
    return [each for each in findings if _identity(each) not in known]


def _identity(finding: Finding) -> tuple[str, str, str]:
    """Without the line, which any edit above it moves."""
    return finding.rule, finding.file, finding.message


def warn_of_keys(name: str, tree: Tree) -> None:
    for each in audit_skill(tree, "high"):
        if each.rule == "embedded-key":
            report.warn(
                "embedded-key", f"{name}/{each.file}:{each.line}: {each.message}. {each.hint}"
            )
