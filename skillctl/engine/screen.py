"""The policy and the audit, applied to every skill that a plan brings into the store."""

from functools import cache
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.nodes import Tree, can_fork
from skillctl.base.names import check_holdable
from skillctl.base.parallel import parallel_map
from skillctl.checks.audit import audit_skill, is_at_least
from skillctl.engine.policy import Policy, Threshold, approval_digest, policy_of
from skillctl.formats.model import SEVERITIES, Finding, Severity
from skillctl.formats.source.canonical import LOCAL
from skillctl.store.transaction.plan import Arrival, Plan

_ASK = "Have its author mend that, or ask whoever keeps that policy."


class _Audit(NamedTuple):
    arrival: Arrival
    thresholds: list[Threshold]
    # The least severity that is refused. With none, the high findings are only warned of.
    refuses_from: Severity | None
    is_approved: bool

    def may_fork(self) -> bool:
        return can_fork(self.arrival.files, self.arrival.before or {})

    def findings(self) -> list[Finding] | PermissionError:
        files, before = self.arrival.files, self.arrival.before
        try:
            return new_findings(files, before, self.refuses_from or "high")
        except PermissionError as error:
            return error


class Screen:
    """Judges the skills that one change brings. Every arrival passes here, before it is staged."""

    def __init__(self, fail_on: Severity | None) -> None:
        self._fail_on = fail_on
        # A plan is made more than once, and an audit is slow.
        self._judged: dict[str, tuple[Tree, SkillError | None]] = {}
        self._flagged: set[str] = set()

    def refusals(self, plan: Plan) -> dict[str, SkillError]:
        policy, to_audit = policy_of(plan.store), []
        refusal_of = cache(policy.refusal_of)
        for arrival in plan.arrivals.values():
            judged = self._judged.get(arrival.name)
            if judged is None or judged[0] is not arrival.files:
                source = _source_of(plan, arrival)
                verdict = (refusal_of(source) if source else None) or _misfit(arrival)
                if verdict is None and (audit := self._audit_for(arrival, policy)):
                    to_audit.append(audit)
                else:
                    self._judged[arrival.name] = (arrival.files, verdict)
        performed = parallel_map(_Audit.findings, to_audit, _Audit.may_fork)
        for done, (audit, findings) in enumerate(zip(to_audit, performed, strict=True)):
            report.progress("Auditing skills", done, len(to_audit))
            self._judged[audit.arrival.name] = (audit.arrival.files, self._verdict(audit, findings))
        verdicts = {each.name: self._judged[each.name][1] for each in plan.arrivals.values()}
        plan.flagged = self._flagged & verdicts.keys()
        return {name: verdict for name, verdict in verdicts.items() if verdict}

    def _audit_for(self, arrival: Arrival, policy: Policy) -> _Audit | None:
        """Say how closely to look at a skill. An approved one may need no look."""
        is_approved = policy.is_approved(arrival.name, arrival.files)
        thresholds = policy.thresholds(is_approved)
        refused = [
            *(threshold.severity for threshold in thresholds),
            *filter(None, [self._fail_on]),
        ]
        if is_approved and not refused:
            return None
        return _Audit(
            arrival, thresholds, max(refused, key=SEVERITIES.index, default=None), is_approved
        )

    def _verdict(
        self, audit: _Audit, findings: list[Finding] | PermissionError
    ) -> SkillError | None:
        """Warn of the new findings, and refuse any that the policy or `fail_on` bars."""
        arrival, thresholds, refuses_from, is_approved = audit
        name = arrival.name
        if isinstance(findings, PermissionError):
            if refuses_from:
                raise findings
            report.warn("unreadable", f"{name} was not audited: {from_os_error(findings).message}")
            return None
        for each in findings:
            text = f"{name}/{each.file}:{each.line}: {each.message} [{each.severity}: {each.rule}]"
            report.warn("audit-finding", text)
        if not is_approved and any(each.severity == "high" for each in findings):
            self._flagged.add(name)
        for severity, file in thresholds:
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
    """Give the source that the policy judges, or None for a hand-written skill."""
    pending = plan.pending_entries.get(arrival.name)
    if entry := pending.entry if pending else plan.lock.skills.get(arrival.name):
        return entry.source
    # An editable skill, or a zip from stdin, has no entry.
    return None if arrival.is_own else LOCAL


def _described(name: str, findings: list[Finding], least: Severity) -> str:
    count = sum(is_at_least(each.severity, least) for each in findings)
    found = report.count(count, "new audit finding")
    return f"{name} has {found} of {least} or above" if count else ""


def new_findings(files: Tree, before: Tree | None, least: Severity) -> list[Finding]:
    findings = audit_skill(files, least)
    known = set(map(_identity, audit_skill(before, least))) if findings and before else set()
    return [each for each in findings if _identity(each) not in known]


def _identity(finding: Finding) -> tuple[str, str, str]:
    """Identify a finding without its line, which any edit above it moves."""
    return finding.rule, finding.file, finding.message


def warn_of_keys(name: str, tree: Tree) -> None:
    for each in audit_skill(tree, "high"):
        if each.rule == "embedded-key":
            report.warn(
                "embedded-key", f"{name}/{each.file}:{each.line}: {each.message}. {each.hint}"
            )
