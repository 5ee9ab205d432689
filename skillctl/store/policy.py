"""Which sources, versions, signers and findings a project, and its organisation, accept.

It guards against mistakes, not against someone who can edit the files.
"""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, without
from skillctl.base.ignored import never_checked
from skillctl.base.report import short_path
from skillctl.formats.model import Severity
from skillctl.formats.source import canonical
from skillctl.formats.source.spec import SourceSpec
from skillctl.store.config import PolicyRules, parse_config, read_config
from skillctl.store.layout import CONFIG
from skillctl.store.store import POLICY_VARIABLE, Store, named_policy


class PolicyFile(NamedTuple):
    path: Path
    rules: PolicyRules
    # The approvals that lift its audit, which are its own. None for an organisation's file.
    approved: Mapping[str, str] | None


class Threshold(NamedTuple):
    """The least severity that a policy file refuses."""

    severity: Severity
    file: PolicyFile


class Revoked(SkillError):
    def __init__(self, name: str, policy: Path, reason: str) -> None:
        message = f"this version of {name} is revoked in {short_path(policy)}: {reason}"
        hint = "Use another version, or ask whoever keeps that policy."
        super().__init__("policy", message.removesuffix("."), hint)
        self.reason = reason


class Policy(NamedTuple):
    files: list[PolicyFile]
    approved: Mapping[str, str]

    def check_source(self, spec: SourceSpec) -> None:
        if refusal := self.refusal_of(spec.location):
            raise refusal

    def refusal_of(self, source: str) -> SkillError | None:
        for path, rules, _ in self.files:
            where = f"the policy in {short_path(path)}"
            name = canonical.canonical(source)
            if name == canonical.LOCAL:
                name = "local folders and zips"
            if _matches_any(source, rules.deny):
                hint = "Use another source, or ask whoever keeps that policy."
                return SkillError("policy", f"{where} denies {name}", hint)
            if rules.allow is not None and not _matches_any(source, rules.allow):
                hint = f"It allows {', '.join(rules.allow) or 'no source'}."
                return SkillError("policy", f"{where} does not allow {name}", hint)
        return None

    @property
    def revokes(self) -> bool:
        return any(file.rules.revoked for file in self.files)

    def revocation(self, name: str, digests: Collection[str]) -> "Revoked | None":
        """Refuse a skill if one of the digests that it goes by is revoked."""
        for path, rules, _ in self.files:
            if revoked := rules.revoked.keys() & digests:
                return Revoked(name, path, rules.revoked[min(revoked)])
        return None

    def signers_of(self, source: str) -> dict[Path, list[Path]]:
        """Give the keys for a source, by the policy file that names them."""
        found: dict[Path, list[Path]] = {}
        for path, rules, _ in self.files:
            for pattern, key in rules.signers.items():
                if canonical.matches(source, pattern):
                    found.setdefault(path, []).append(path.parent / key)
        return found

    def is_approved(self, name: str, files: Tree) -> bool:
        return name in self.approved and self.approved[name] == approval_digest(files)

    def thresholds(self, name: str = "", files: Tree | None = None) -> list[Threshold]:
        """List the audits that apply, less those whose own file approves these very files."""
        found = []
        for file in self.files:
            approved = (file.approved or {}).get(name)
            if file.rules.audit and not (approved and files and approved == approval_digest(files)):
                found.append(Threshold(file.rules.audit, file))
        return found


def _matches_any(source: str, patterns: Iterable[str]) -> bool:
    return any(canonical.matches(source, pattern) for pattern in patterns)


def approval_digest(files: Tree) -> str:
    return digest(without(files, never_checked))


def policy_of(store: Store) -> Policy:
    """Give all the policies of a store: the organisation's, those above it, and its own."""
    named = named_policy()
    files = [_named_file(named)] if named else []
    for root in (*store.roots_above, store.root):
        config = read_config(root)
        if config.policy is not None:
            files.append(PolicyFile(root / CONFIG, config.policy, config.approved))
    return Policy(files, config.approved)


def _named_file(path: Path) -> PolicyFile:
    """Read the organisation's policy. If that fails all is refused, or a typo would lift it."""
    try:
        with os_errors():
            rules = parse_config(path).policy
    except SkillError as error:
        message = f"the policy that {POLICY_VARIABLE} names cannot be read: {error.message}"
        raise SkillError("policy", message, error.hint) from error
    if rules is None:
        message = f"{path}, which {POLICY_VARIABLE} names, has no [policy]"
        raise SkillError("policy", message, f"Add that table, or unset {POLICY_VARIABLE}.")
    return PolicyFile(path, rules, approved=None)
