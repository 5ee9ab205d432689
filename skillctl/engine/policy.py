"""Which sources and findings a project, and its organisation, accept.

It guards against mistakes, not against someone who can edit the files.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree
from skillctl.base.ignored import never_checked
from skillctl.base.report import short_path
from skillctl.formats.model import Severity
from skillctl.formats.source import canonical
from skillctl.formats.source.spec import SourceSpec
from skillctl.store.config import PolicyRules, parse_config, read_config
from skillctl.store.layout import CONFIG
from skillctl.store.store import Store

VARIABLE = "SKILLCTL_POLICY"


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
            name, where = canonical.canonical(source), f"the policy in {short_path(path)}"
            name = "local folders and zips" if name == canonical.LOCAL else name
            if any(canonical.matches(source, pattern) for pattern in rules.deny):
                hint = "Use another source, or ask whoever keeps that policy."
                return SkillError("policy", f"{where} denies {name}", hint)
            if rules.allow is not None and not any(
                canonical.matches(source, p) for p in rules.allow
            ):
                hint = f"It allows {', '.join(rules.allow) or 'no source'}."
                return SkillError("policy", f"{where} does not allow {name}", hint)
        return None

    def is_approved(self, name: str, files: Tree) -> bool:
        return name in self.approved and self.approved[name] == approval_digest(files)

    def thresholds(self, is_approved: bool) -> list[Threshold]:
        return [
            Threshold(file.rules.audit, file)
            for file in self.files
            if file.rules.audit and not (is_approved and file.heeds_approvals)
        ]


def approval_digest(files: Tree) -> str:
    return digest({path: node for path, node in files.items() if not never_checked(path)})


def policy_of(store: Store) -> Policy:
    config = read_config(store.root)
    files = (
        [_named_file(Path(named).expanduser().absolute())]
        if (named := os.environ.get(VARIABLE))
        else []
    )
    if config.policy is not None:
        files.append(PolicyFile(store.root / CONFIG, config.policy, heeds_approvals=True))
    return Policy(files, config.approved)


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
