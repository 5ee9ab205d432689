"""The policy and the audit, applied to every skill that a plan brings into the store."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import UNAVAILABLE, SkillError, ignoring
from skillctl.base.filetree.caches import cache_folders, split_off, without_caches
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, can_fork
from skillctl.base.hints import rerun
from skillctl.base.names import check_holdable
from skillctl.base.parallel import parallel_map
from skillctl.formats.model import SEVERITIES, Finding, Severity, is_at_least
from skillctl.formats.source.canonical import LOCAL
from skillctl.rules.audit import audit_skill, new_findings
from skillctl.store.layout import CONFIG
from skillctl.store.lockfile import Entry
from skillctl.store.policy import Policy, Threshold, approval_digest, policy_of
from skillctl.store.records import digests_of_parts
from skillctl.store.revoked import digests_of_entry, digests_of_files, revoked_skills
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Arrival, Plan

_ASK = "Have its author mend that, or ask whoever keeps that policy."


class HeldBack(SkillError):
    """Skills whose new high findings nobody has approved."""

    def __init__(self, names: Sequence[str]) -> None:
        what = "a high audit finding" if len(names) == 1 else "high audit findings"
        hint = f"Read those lines. If they are harmless, run {rerun('--approve')}."
        super().__init__("audit-failed", f"held back {report.some(list(names))}, for {what}", hint)


class _Audit(NamedTuple):
    arrival: Arrival
    # The policies' audits that apply to it, and the least severity that anything refuses.
    thresholds: list[Threshold]
    least: Severity
    is_approved: bool

    def may_fork(self) -> bool:
        return can_fork(self.arrival.files, self.arrival.before or {})

    def findings(self) -> list[Finding]:
        return new_findings(self.arrival.files, self.arrival.before, self.least)


class Screen:
    """Judges the skills that one change brings. Every arrival passes here, before it is staged."""

    def __init__(self, fail_on: Severity | None, approve: bool) -> None:
        self._fail_on, self._approve = fail_on, approve
        # A plan is made more than once, and an audit is slow.
        self._judged: dict[str, Tree] = {}
        self._refused: dict[str, SkillError] = {}
        self._approvals: dict[str, str] = {}

    def refusals(self, plan: Plan) -> dict[str, SkillError]:
        """Give the skills that may not come, and add the others' approvals to the plan."""
        arrivals = plan.arrivals.values()
        if unjudged := [e for e in arrivals if self._judged.get(e.name) != e.files]:
            self._judge(plan, unjudged)
        names = {each.name for each in arrivals}
        for name in sorted(names & self._approvals.keys()):
            plan.set_config(f"approved/{name}", self._approvals[name])
        return _revoked_of_reused(plan) | {n: e for n, e in self._refused.items() if n in names}

    def _judge(self, plan: Plan, arrivals: list[Arrival]) -> None:
        policy, audits = policy_of(plan.store), []
        refusal_of = cache(policy.refusal_of)
        for arrival in arrivals:
            self._judged[arrival.name] = arrival.files
            source = _source_of(plan, arrival)
            if refusal := (
                (refusal_of(source) if source else None)
                or _misfit(arrival)
                or _revoked(plan, arrival, policy)
                or _badly_signed(plan, arrival, policy)
            ):
                self._refused[arrival.name] = refusal
            elif audit := self._audit_for(plan, arrival, policy):
                audits.append(audit)
        doubted: list[tuple[Arrival, list[Finding]]] = []
        performed = parallel_map(_Audit.findings, audits, _Audit.may_fork)
        for done, (audit, findings) in enumerate(zip(audits, performed, strict=True)):
            report.progress("Auditing skills", done, len(audits))
            arrival, name = audit.arrival, audit.arrival.name
            is_high = any(each.severity == "high" for each in findings)
            if refusal := self._barred(audit, findings):
                self._refused[name] = refusal
            elif is_high and not audit.is_approved and _is_new(plan, arrival):
                doubted.append((arrival, findings))
                continue
            _warn_of(name, findings)
        if doubted:
            self._settle(doubted)

    def _audit_for(self, plan: Plan, arrival: Arrival, policy: Policy) -> _Audit | None:
        """Say how closely to look at a skill. An approved one may need no look."""
        name, files = arrival.name, arrival.files
        thresholds = policy.thresholds(name, files)
        is_approved = policy.is_approved(name, files)
        # For a first version under no policy's audit, the one look below tells all.
        is_plain = not (arrival.before or thresholds)
        if not (is_approved or is_plain) and self._earns_approval(plan, arrival, policy):
            self._record_approval(arrival)
            thresholds = [e for e in thresholds if e.file.path != plan.store.root / CONFIG]
            is_approved = True
        refused = [*(each.severity for each in thresholds), *filter(None, [self._fail_on])]
        if is_approved and not (refused or self._approve):
            return None
        least: Severity = max(refused, key=SEVERITIES.index, default="high")
        return _Audit(arrival, thresholds, least, is_approved)

    def _earns_approval(self, plan: Plan, arrival: Arrival, policy: Policy) -> bool:
        """Whether --approve has something to approve, or the old approval carries over."""
        files, before = arrival.files, arrival.before
        has_approval = before and not digests_of_files(before).isdisjoint(policy.approved.values())
        if not (_is_new(plan, arrival) and (self._approve or has_approval)):
            return False
        audits = (each.severity for each in policy.thresholds())
        least: Severity = max(audits, key=SEVERITIES.index, default="high")
        findings = audit_skill(files, least)
        if self._approve:
            # An edited skill that was approved stays so.
            return bool(findings or has_approval)
        assert before is not None
        locked = {each.expected_digest for each in plan.before.lock.skills.values()}
        if locked.isdisjoint((digest(before), digest(without_caches(before)))):
            return False
        flagged = {each.file for each in findings}
        old, new = ({p: tree[p] for p in flagged if p in tree} for tree in (before, files))
        return digest(old) == digest(new) and not new_findings(files, before, "medium")

    def _barred(self, audit: _Audit, findings: list[Finding]) -> SkillError | None:
        """Refuse the findings that a policy or `fail_on` bars."""
        name = audit.arrival.name
        for severity, file in audit.thresholds:
            if found := _described(name, findings, severity):
                message = f"{found}, which the policy in {report.short_path(file.path)} refuses"
                content = approval_digest(audit.arrival.files)
                approve = Store(file.path.parent).command("approve", name, digest=content)
                line = f'{name} = "{content}"'
                hint = (
                    f"Review it. To accept it, run {approve} and retry, "
                    f"or add under [approved] in that file: {line}"
                )
                return SkillError("policy", message, _ASK if file.approved is None else hint)
        if self._fail_on and (found := _described(name, findings, self._fail_on)):
            hint = "Review it; to take it anyway, leave out --fail-on."
            return SkillError("audit-failed", found, hint)
        return None

    def _settle(self, doubted: list[tuple[Arrival, list[Finding]]]) -> None:
        """Ask once about all the skills with new high findings. Without a yes they stay out."""
        lines = []
        for arrival, findings in doubted:
            for each in findings:
                lines += [f"{arrival.name}/{each.file}:{each.line}", f"    {each.message}"]
        which = doubted[0][0].name if len(doubted) == 1 else f"these {len(doubted)} skills"
        answer = self._approve or report.ask(
            f"That may be dangerous. Approve {which} all the same?", lines
        )
        for arrival, findings in doubted:
            if answer is None or self._approve:
                _warn_of(arrival.name, findings)
            if answer:
                self._record_approval(arrival)
            else:
                self._refused[arrival.name] = HeldBack([arrival.name])

    def _record_approval(self, arrival: Arrival) -> None:
        """Approve a skill's own files, without the caches that an update keeps in its folder."""
        caches = cache_folders(arrival.files) - cache_folders(arrival.upstream or arrival.files)
        self._approvals[arrival.name] = approval_digest(split_off(arrival.files, caches)[0])


def _warn_of(name: str, findings: list[Finding]) -> None:
    for each in findings:
        text = f"{name}/{each.file}:{each.line}: {each.message} [{each.severity}: {each.rule}]"
        report.warn("audit-finding", text)


def _is_new(plan: Plan, arrival: Arrival) -> bool:
    """Whether this is a version that neither the lock nor the user has had, and no restoring."""
    pending = plan.pending_entries.get(arrival.name)
    return not arrival.is_own and (pending is None or pending.records_in_lock)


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
    digests = digests_of_files(arrival.files)
    if upstream is None:
        placed = plan.placed.get(name)
        digests |= digests_in(plan.store, name, placed.entry if placed else _entry_of(plan, name))
    else:
        digests |= {digest(upstream), digest(unbundled(upstream)), *digests_of_parts(upstream)}
        if entry := _entry_of(plan, name):
            digests.update(entry.unbundled.values())
        # Files that come from a snapshot may be bundled or renamed already.
        if (pending := plan.pending_entries.get(name)) and not pending.records_in_lock:
            digests |= digests_in(plan.store, name, pending.entry)
    return policy.revocation(name, digests)


def _revoked_of_reused(plan: Plan) -> dict[str, SkillError]:
    if not plan.reused:
        return {}
    revoked = revoked_skills(plan.store, digests_of=partial(digests_in, plan.store))
    return {name: revoked[name] for name in plan.reused if name in revoked}


def digests_in(store: Store, name: str, entry: Entry | None) -> set[str]:
    return {*digests_of_entry(entry), source_digest(store, name, entry)} if entry else set()


def source_digest(store: Store, name: str, entry: Entry) -> str:
    """Give the digest of a locked version before it was bundled, as far as that is known."""
    if entry.bundled and entry.digest not in entry.unbundled:
        from skillctl.engine.bundle import unbundled
        from skillctl.engine.guarded_fetcher import fetcher_for
        from skillctl.engine.upstream.locked import locked_tree

        # A lock of version 2 does not say. The cache may still have the source.
        with ignoring(*UNAVAILABLE), fetcher_for(store, offline=True) as fetcher:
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
    locked = plan.before.lock.skills.get(name)
    is_new = _is_new(plan, arrival) and not (
        is_stored or (locked and locked.digest == digest(tree))
    )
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
