"""What `check` finds inside the skills: what validate and audit find, less what is approved."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillctl.agents.detect import agents_in_use
from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.nodes import MemoryNode, Tree, without
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.ignored import never_checked
from skillctl.base.results import Problem
from skillctl.base.userdirs import key_for
from skillctl.engine.health.forecast import BEYOND_THE_SPEC
from skillctl.engine.health.problems import finding_problem
from skillctl.engine.health.refusals import refusal_problem
from skillctl.engine.health.targets import AgentSkill, Target, on_disk
from skillctl.formats.header import SKILL_MD, main_file
from skillctl.formats.model import SEVERITIES, Finding
from skillctl.rules.agent_rules import broken_rules
from skillctl.rules.audit import audit_skill, is_at_least
from skillctl.rules.fix import fixed_skill_md
from skillctl.rules.validate import validate_skill
from skillctl.sources.source import Source
from skillctl.store.content_cache import ContentCache, Question
from skillctl.store.lockfile import Lock
from skillctl.store.policy import Policy, approval_digest
from skillctl.store.skill_files import SkillFiles
from skillctl.store.store import Store

# Needs are judged on their own, with the whole store in view.
_LEFT_TO_NEEDS = ("outside-link",)


class Contents:
    def __init__(self, store: Store, lock: Lock, policy: Policy, cache: ContentCache) -> None:
        self._store, self._lock, self._policy, self._cache = store, lock, policy, cache
        self._agents, self._files = agents_in_use(store), SkillFiles(store)
        # The folders whose present content is approved.
        self.approved: set[str] = set()
        settings = key_for(
            sorted(self._agents),
            store.flags,
            [threshold.severity for threshold in policy.thresholds()],
            # They make a role's backend known.
            sorted(each for each in os.environ if each.endswith("_BASE_URL")),
        )
        self._of_locked = Question(f"problems {settings}", self._plain_problems)
        self._of_own = Question(f"own problems {settings}", self._plain_problems)
        self._seen: dict[str, list[Target]] = {}
        self.checked = 0
        # The problems of each folder that a teammate's agent reads too.
        self.shared: dict[str, list[Problem]] = {}

    def questions(self, name: str) -> list[Question]:
        """What to ask the cache about a skill. An approval is judged on the bytes alone."""
        approvals = (self._policy.approved, *(file.approved or () for file in self._policy.files))
        if any(name in each for each in approvals):
            return []
        return [self._of_locked if name in self._lock.skills else self._of_own]

    def problems_in(self, skill: AgentSkill) -> list[Problem]:
        target = skill.target
        report.progress("Checking skills", self.checked)
        try:
            with os_errors():
                found = self._recalled(target)
                if found is None:
                    found = self._read(target)
            if found is None:
                return []
        except SkillError as error:
            finding = Finding("unreadable", "error", SKILL_MD, 1, error.message, error.hint)
            found = [_problem(target, finding, "error")]
        self.checked += 1
        if skill.is_shared:
            self.shared[target.path] = found
            return found
        for each in found:
            each.severity = "warning"
        return [each for each in found if not each.is_agents_rule]

    def _plain_problems(self, name: str, tree: Tree) -> list[dict[str, Any]]:
        target = on_disk(self._store, self._store.root / name)
        loaded = Source(without(tree, never_checked), name).load("").tree
        rows = []
        for each in self._judged(target, loaded):
            each.path = each.path.removeprefix(target.path)
            # A skill's problems share many words, and marshal writes an interned one once.
            rows.append(
                {k: sys.intern(v) if isinstance(v, str) else v for k, v in vars(each).items()}
            )
        return rows

    def _recalled(self, target: Target) -> list[Problem] | None:
        name = target.name
        is_stored = target.path == os.path.join(self._store.root, name)
        if not is_stored or name in self._seen or not (questions := self.questions(name)):
            return None
        if (rows := self._cache.recall(name, questions[0])) is None:
            return None
        self._seen[name] = [target]
        problems = [Problem(**row) for row in rows]
        for each in problems:
            each.path = target.path + each.path
        return problems

    def _read(self, target: Target) -> list[Problem] | None:
        """Judge a skill from its files. Gives None for a copy of one that was checked."""
        tree = target.load()
        own, caches = tree, Tree()
        if target.name in self._policy.approved and not self._policy.is_approved(target.name, tree):
            own, caches = self._files.split(target.path, tree)
        if not self._policy.is_approved(target.name, own):
            return None if self._is_a_copy(target, tree) else list(self._judged(target, tree))
        self.approved.add(target.path)
        if self._is_a_copy(target, tree):
            return None
        # An approval does not cover the caches that tools have left since.
        return [*self._audited(target, own, True), *self._audited(target, caches, False)]

    def _is_a_copy(self, target: Target, tree: Tree) -> bool:
        """Whether a skill equals one that was checked, so that its problems count once."""
        namesakes = self._seen.setdefault(target.name, [])
        for other in namesakes:
            with suppress(SkillError, OSError):
                if approval_digest(other.load()) == approval_digest(tree):
                    return True
        namesakes.append(target)
        return False

    def _judged(self, target: Target, tree: Tree) -> Iterator[Problem]:
        findings = validate_skill(tree, target.name, agents=self._agents)
        mends = self._mended_rules(target, tree, findings)
        for found in _with_refusals(target, tree, findings):
            found.is_fixable = found.code in mends
            yield found
        yield from self._audited(target, tree, is_approved=False)

    def _audited(self, target: Target, tree: Tree, is_approved: bool) -> Iterator[Problem]:
        thresholds = self._policy.thresholds(target.name, tree)
        refused = [threshold.severity for threshold in thresholds]
        shown = max(
            refused if is_approved else [*refused, "medium"], key=SEVERITIES.index, default=None
        )
        if shown is None:
            return
        for each in audit_skill(tree, shown):
            is_refused = any(is_at_least(each.severity, least) for least in refused)
            found = _problem(
                target, each, "error" if is_refused or each.severity == "high" else "warning"
            )
            if is_approved:
                found.code, found.hint = (
                    "policy",
                    "An approval lifts only the policy in its own file.",
                )
            elif found.severity == "error":
                found.hint = f"{each.hint} {command('approve', target.name)} accepts it."
            yield found

    def _mended_rules(self, target: Target, tree: Tree, findings: list[Finding]) -> set[str]:
        """Find the rules that `--fix` would satisfy, which it does only for hand-written skills."""
        folder = Path(target.path)
        is_own = folder.parent == self._store.root and target.name not in self._lock.skills
        if not (is_own and any(each.severity == "error" for each in findings)) or is_link(folder):
            return set()
        if (content := fixed_skill_md(tree, target.name, in_store=True, strict=False)) is None:
            return set()
        after = {p: n for p, n in tree.items() if p != main_file(tree)} | {
            SKILL_MD: MemoryNode(content)
        }
        left = validate_skill(after, target.name, agents=self._agents)
        return {each.rule for each in findings} - {each.rule for each in left}


def _with_refusals(target: Target, tree: Tree, findings: list[Finding]) -> Iterator[Problem]:
    """Make findings into problems, and say of each breach of the spec which agents it stops."""
    is_linked = is_link(os.path.join(target.path, SKILL_MD))
    is_readable = all(each.rule != "unreadable" for each in findings)
    rules = []
    if is_readable and (findings or is_linked):
        rules = broken_rules(target.name, tree, is_link=is_linked)
    agents_own = {rule.id: rule for rule in rules if rule.refused_by and not rule.breach}
    for each in findings:
        if each.rule in _LEFT_TO_NEEDS:
            continue
        found = _problem(target, each, each.severity)
        refused_by = [agent for r in rules if r.breach == each.rule for agent in r.refused_by]
        if rule := agents_own.pop(each.rule, None):
            found.message, found.is_agents_rule = rule.message, True
            found.refused_by = list(rule.refused_by)
        elif refused_by or (each.severity == "error" and each.rule not in BEYOND_THE_SPEC):
            found.refused_by = refused_by
        yield found
    # `validate` sees the file, and not that it is a link.
    if rule := agents_own.get("linked-file"):
        yield refusal_problem(target.path, rule)


def _problem(target: Target, finding: Finding, severity: str) -> Problem:
    """Make a finding into a problem in the form of `check`, whose path is the file's."""
    problem = finding_problem(target, finding)
    problem.severity, problem.path = severity, os.path.join(target.path, finding.file)
    del problem.rule, problem.file
    return problem
