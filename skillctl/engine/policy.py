"""Which sources, versions, signers and findings a project, and its organisation, accept.

It guards against mistakes, not against someone who can edit the files.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, without
from skillctl.base.ignored import never_checked
from skillctl.base.report import short_path, warn
from skillctl.formats.model import Severity
from skillctl.formats.source import canonical
from skillctl.formats.source.spec import SourceSpec
from skillctl.store.config import PolicyRules, parse_config, read_config
from skillctl.store.layout import CONFIG
from skillctl.store.store import Store

VARIABLE = "SKILLCTL_POLICY"
# What a canonical source can start with.
_KINDS = ("github:", "gitlab:", "https:", "npm:", "python:", canonical.LOCAL)


class PolicyFile(NamedTuple):
    path: Path
    rules: PolicyRules
    # A project's approvals lift the audit of its own file only.
    heeds_approvals: bool


class Threshold(NamedTuple):
    """The least severity that a policy file refuses."""

    severity: Severity
    file: PolicyFile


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

    def revocation(self, name: str, digests: Collection[str]) -> SkillError | None:
        """Refuse a skill if one of the digests that it goes by is revoked."""
        for path, rules, _ in self.files:
            if revoked := rules.revoked.keys() & digests:
                reason = rules.revoked[min(revoked)].removesuffix(".")
                message = f"this version of {name} is revoked in {short_path(path)}: {reason}"
                hint = "Use another version, or ask whoever keeps that policy."
                return SkillError("policy", message, hint)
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

    def thresholds(self, is_approved: bool) -> list[Threshold]:
        return [
            Threshold(file.rules.audit, file)
            for file in self.files
            if file.rules.audit and not (is_approved and file.heeds_approvals)
        ]


def _matches_any(source: str, patterns: Iterable[str]) -> bool:
    return any(canonical.matches(source, pattern) for pattern in patterns)


def approval_digest(files: Tree) -> str:
    return digest(without(files, never_checked))


def policy_of(store: Store, root: Store | None = None) -> Policy:
    """Give all the policies that apply to a store, with that of its monorepo's `root` if given."""
    config = read_config(store.root)
    files = []
    if named := os.environ.get(VARIABLE):
        files.append(_named_file(Path(named).expanduser().absolute()))
    if root and (inherited := read_config(root.root).policy):
        files.append(PolicyFile(root.root / CONFIG, inherited, heeds_approvals=True))
    if config.policy is not None:
        files.append(PolicyFile(store.root / CONFIG, config.policy, heeds_approvals=True))
    for path, rules, _ in files:
        for pattern in (*(rules.allow or ()), *rules.deny, *rules.signers):
            if surprise := _surprise_in(pattern):
                warn("policy-pattern", f"'{pattern}' in {short_path(path)} {surprise}")
    return Policy(files, config.approved)


def _surprise_in(pattern: str) -> str | None:
    """Say what a pattern does, if it seems to pick a skill, a version or a folder."""
    meant, typed = canonical.canonical(pattern), pattern.lower()
    revoke = "To refuse one version of a skill, put its digest under [policy.revoked]"
    if meant == canonical.LOCAL:
        return None if typed == meant else "covers every local folder and zip, as 'local' does"
    start, *after_wildcard = re.split(r"[*?\[]", meant)
    may_match = meant.startswith(_KINDS) or (
        bool(after_wildcard) and any(kind.startswith(start) for kind in _KINDS)
    )
    if not may_match or re.match(r"(?!https:).*[^:]@", meant):
        return f"matches nothing: a pattern names a source, as github:owner/repo does. {revoke}"
    repository = re.fullmatch(r"(?:github:|gitlab:|https://[^/]*/)(.+)", meant)
    if repository and not typed.rstrip("/").removesuffix(".git").endswith(repository[1]):
        return f"covers all of {meant}: a pattern has no skill, path or ref. {revoke}"
    return None


def _named_file(path: Path) -> PolicyFile:
    """Read the organisation's policy. If that fails all is refused, or a typo would lift it."""
    try:
        with os_errors():
            rules = parse_config(path).policy
    except SkillError as error:
        message = f"the policy that {VARIABLE} names cannot be read: {error.message}"
        raise SkillError("policy", message, error.hint) from error
    if rules is None:
        message = f"{path}, which {VARIABLE} names, has no [policy]"
        raise SkillError("policy", message, f"Add that table, or unset {VARIABLE}.")
    return PolicyFile(path, rules, heeds_approvals=False)
