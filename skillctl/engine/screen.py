"""The policy and the audit, applied to every skill that a plan brings into the store."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, can_fork
from skillctl.base.hints import command
from skillctl.base.names import check_holdable
from skillctl.base.parallel import parallel_map
from skillctl.checks.audit import audit_skill, is_at_least
from skillctl.formats.model import SEVERITIES, Finding, Severity
from skillctl.formats.source.canonical import LOCAL
from skillctl.store.files import stored_tree
from skillctl.store.lockfile import Entry
from skillctl.store.policy import Policy, Threshold, approval_digest, policy_of
from skillctl.store.store import Store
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
        return _revoked_of_reused(plan) | (self._of_arrivals(plan) if plan.arrivals else {})

    def _of_arrivals(self, plan: Plan) -> dict[str, SkillError]:
        policy, to_audit = policy_of(plan.store), []
        refusal_of = cache(policy.refusal_of)
        for arrival in plan.arrivals.values():
            judged = self._judged.get(arrival.name)
            if judged is None or judged[0] is not arrival.files:
                source = _source_of(plan, arrival)
                verdict = (
                    (refusal_of(source) if source else None)
                    or _misfit(arrival)
                    or _revoked(plan, arrival, policy)
                    or _badly_signed(plan, arrival, policy)
                )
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
        thresholds = policy.thresholds(arrival.name, arrival.files)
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
                content = approval_digest(arrival.files)
                approve, line = command("approve", name, digest=content), f'{name} = "{content}"'
                hint = (
                    f"Review it. To accept it, run {approve} and retry, "
                    f"or add under [approved] in that file: {line}"
                )
                return SkillError("policy", message, _ASK if file.approved is None else hint)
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


def _revoked(plan: Plan, arrival: Arrival, policy: Policy) -> SkillError | None:
    if not policy.revokes:
        return None
    from skillctl.engine.bundle import unbundled

    name, upstream = arrival.name, arrival.upstream
    digests = {approval_digest(arrival.files)}
    if upstream is None:
        placed = plan.placed.get(name)
        digests |= digests_in(plan.store, name, placed.entry if placed else _entry_of(plan, name))
    else:
        digests |= {digest(upstream), digest(unbundled(upstream))}
        # Files that come from a snapshot may be bundled or renamed already.
        if (pending := plan.pending_entries.get(name)) and not pending.records_in_lock:
            digests |= digests_in(plan.store, name, pending.entry)
    return policy.revocation(name, digests)


def _revoked_of_reused(plan: Plan) -> dict[str, SkillError]:
    refused: dict[str, SkillError] = {}
    store = plan.store
    # These skills are in the store already, so a policy that cannot be read does not stop them.
    with suppress(SkillError):
        if not (plan.reused and (policy := policy_of(store)).revokes):
            return {}
        for name in plan.reused:
            digests = digests_in(store, name, plan.lock_before.skills.get(name))
            if placed := plan.placed_before.get(name):
                digests |= digests_in(store, name, placed.entry)
            with suppress(OSError):
                digests.add(approval_digest(stored_tree(store, store.root / name)))
            if refusal := policy.revocation(name, digests):
                refused[name] = refusal
    return refused


def digests_in(store: Store, name: str, entry: Entry | None) -> set[str]:
    """List the digests of a locked version: as its source has it, bundled, and renamed."""
    if entry is None:
        return set()
    return {entry.digest, entry.renamed_digest or entry.digest, source_digest(store, name, entry)}


def source_digest(store: Store, name: str, entry: Entry) -> str:
    """Give the digest of a locked version before it was bundled, as far as that is known."""
    if entry.bundled and entry.digest not in entry.unbundled:
        from skillctl.engine.bundle import unbundled
        from skillctl.engine.guarded_fetcher import fetcher_for
        from skillctl.engine.upstream.locked import locked_tree

        # An older skillctl wrote the entry. The cache may still have the source.
        with suppress(SkillError), fetcher_for(store, offline=True) as fetcher:
            return digest(unbundled(locked_tree(store, fetcher, name, entry)))
    return entry.unbundled.get(entry.digest, entry.digest)


def _badly_signed(plan: Plan, arrival: Arrival, policy: Policy) -> SkillError | None:
    name, source = arrival.name, _source_of(plan, arrival)
    if source is None or not policy.signers_of(source):
        return None
    from skillctl.engine.bundle import unbundled
    from skillctl.engine.signatures import signature_refusal

    entry, is_stored = _entry_of(plan, name), arrival.upstream is None
    tree = arrival.files if arrival.upstream is None else arrival.upstream
    # A new entry gets its digest only when it is staged.
    is_changed = entry is not None and entry.digest not in ("", digest(tree))
    if is_changed or (entry and entry.bundled and unbundled(tree) is tree):
        message = f"{name} comes back renamed, bundled or edited, so its signature was not checked"
        report.warn("not-verified", message)
        return None
    locked = plan.lock_before.skills.get(name)
    is_new = not is_stored and (locked is None or locked.digest != digest(tree))
    try:
        return signature_refusal(
            policy, source, name, unbundled(tree), is_stored=is_stored, is_new=is_new
        )
    except SkillError as error:
        return error


def _entry_of(plan: Plan, name: str) -> Entry | None:
    pending = plan.pending_entries.get(name)
    return pending.entry if pending else plan.lock.skills.get(name)


def _source_of(plan: Plan, arrival: Arrival) -> str | None:
    """Give the source that the policy judges, or None for a hand-written skill."""
    if entry := _entry_of(plan, arrival.name):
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
