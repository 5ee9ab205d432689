"""check: everything that CI or a hook should ask of the skills, at once and with no network."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain

from skillctl.agents.audience import Audience
from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.base.results import (
    Problem,
    Result,
    error_problem,
    passes,
    skill_problem,
    store_problem,
)
from skillctl.engine.git import unshared, why_unshared
from skillctl.engine.health.doctor import Doctor, missing_problem, visibility_of
from skillctl.engine.health.fix import apply_fixes, fix_for
from skillctl.engine.health.refusals import grade
from skillctl.engine.health.targets import on_disk, skills_agents_read, warn_of_unchecked
from skillctl.engine.monorepo import in_every_store, nested_stores
from skillctl.engine.needs.installed import stored_needs
from skillctl.engine.needs.status import NeedStatus
from skillctl.engine.status import lags_behind, skill_states
from skillctl.formats.header import SKILL_MD, read_header
from skillctl.formats.source.canonical import LOCAL
from skillctl.operations.check.content import Contents
from skillctl.operations.check.policy import revoked_problems, signature_problems
from skillctl.store.config import read_config
from skillctl.store.content_cache import ContentCache, Question, open_content_cache
from skillctl.store.layout import CONFIG, LOCK
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.policy import Policy, policy_of
from skillctl.store.records import read_placed
from skillctl.store.scan import (
    StoredSkill,
    header_from_plain,
    plain_header,
    read_skill,
    sort_out,
)
from skillctl.store.state import SkillState
from skillctl.store.store import Store, named_policy

# An agent reads something other than the store's skill of that name.
_READS_ANOTHER_VERSION = ("shadowed", "edited-copy")
_HEADER = Question("header", lambda _, tree: plain_header(read_header(tree)))


class Verdicts(Result):
    problems: list[Problem]
    # How many skills were looked at.
    checked: int
    fixed: Sequence[Problem] = ()
    # With `recursive`: the result of each store, which has its `path`. The keys above sum them up.
    stores: Sequence["Verdicts"] = ()
    path: str | None = None


def check(
    store: Store,
    *,
    allow_modified: bool = False,
    fix: bool = False,
    recursive: bool = False,
    dry_run: bool = False,
) -> Verdicts:
    """Check the store and all else that the linked agents read. An error fails.

    `fix` merges a conflicted lock, mends the links, and mends the headers of hand-written skills.
    `recursive` also checks the stores below the project.
    """

    def check_store(each: Store) -> Verdicts:
        doctor = Doctor(each, "check")
        checker = _Check(each, doctor, allow_modified)
        problems, fixed = doctor.examine(checker.run, fix, dry_run, partial(_fix_headers, each))
        result = Verdicts(problems=problems, checked=checker.checked, passed=passes(problems))
        if fix:
            result.fixed = fixed
        return result

    if recursive:
        return _summed_up(in_every_store(store, check_store))
    result = check_store(store)
    if left_out := [short_path(each.root) for each in nested_stores(store)]:
        message = f"other stores were left out: {report.some(left_out, 3)}"
        hint = f"{command('check --recursive')} covers them."
        result.problems.append(store_problem("nested-stores", "warning", store.root, message, hint))
    return result


def _summed_up(results: Iterable[tuple[Store, Verdicts]]) -> Verdicts:
    stores = []
    for store, result in results:
        result.path = str(store.root)
        stores.append(result)
    problems = [problem for each in stores for problem in each.problems]
    return Verdicts(
        problems=problems,
        checked=sum(each.checked for each in stores),
        fixed=[problem for each in stores for problem in each.fixed],
        stores=stores,
        passed=passes(problems),
    )


def _fix_headers(store: Store) -> None:
    """Fix the hand-written skills. For any other skill, a fix would be an edit."""
    locked = read_lock(store.root / LOCK).skills
    own = (on_disk(store, store.root / name) for name in store.skill_names() if name not in locked)
    fixes = {}
    for target in (each for each in own if not is_link(each.path)):
        with suppress(SkillError, OSError):
            if mended := fix_for(target, target.load(), strict=False):
                fixes[target.path] = mended
    apply_fixes(store, fixes, dry_run=False)


def _is_error(unedited: set[str], status: NeedStatus) -> bool:
    """Whether a missing need fails. A guess about someone else's skill never does."""
    return status.kind == "skill" and (status.declared or status.skill not in unedited)


class _Check:
    def __init__(self, store: Store, doctor: Doctor, allow_modified: bool) -> None:
        self._store, self._doctor, self._allow_modified = store, doctor, allow_modified
        # How many skills the last run looked at.
        self.checked = 0

    def run(self) -> list[Problem]:
        store = self._store
        if blocker := self._blocker():
            return [blocker]
        lock, policy = read_lock(store.root / LOCK), policy_of(store)
        audience = Audience(store, lock)
        with open_content_cache(store) as cache, stored_needs(store, cache) as stored:
            contents = Contents(store, lock, policy, cache)
            cache.prepare(
                store.skill_names(),
                lambda name: [_HEADER, *contents.questions(name), *stored.questions(name)],
            )
            setup = self._setup(audience, cache)
            skills = skills_agents_read(store)
            warn_of_unchecked(store, skills)
            by_skill = list(map(contents.problems_in, skills))
            states = list(skill_states(store, cache=cache))
            unedited = {each.name for each in states if each.state in ("clean", "stale")}
            needs = list(stored.problems(partial(_is_error, unedited)))
            others = [
                *missing_problem(store, lock),
                *self._states(states, contents.approved),
                *self._refused_sources(lock, policy),
                *self._unshared(lock),
                *revoked_problems(store, policy, states, skills),
                *signature_problems(store, policy, states),
                *needs,
                *(self._softened(each, contents.approved) for each in setup),
            ]
        grade(audience, contents.shared, unedited)
        found = list(chain(*by_skill))
        for each in others:
            # An annotation needs a file.
            if os.path.isfile(main := os.path.join(each.path, SKILL_MD)):
                each.path = main
        for each in found:
            is_stored = each.path.startswith(os.path.join(store.root, str(each.skill), ""))
            each.is_for_author = is_stored and each.skill in unedited and each.severity != "error"
        for each in needs:
            is_lost = each.need.kind == "file" and each.need.target is None
            each.is_for_author = is_lost and each.skill in unedited
        self.checked = contents.checked
        return sorted([*others, *found], key=lambda each: each.severity != "error")

    def _blocker(self) -> Problem | None:
        """Find what keeps everything else from being judged."""
        store = self._store
        if not store.root.is_dir():
            hint = "Run it in the project, or name the folder of skills with --dir."
            message = f"{short_path(store.root)} does not exist"
            return store_problem("no-store", "error", store.root, message, hint)
        if unreadable := self._doctor.lock_problem():
            return unreadable
        try:
            policy_of(store)
        except SkillError as error:
            return error_problem(error, named_policy() or store.root)
        return None

    def _states(self, states: list[SkillState], approved: set[str]) -> Iterator[Problem]:
        store = self._store
        for each in states:
            if each.state in ("clean", "local"):
                continue
            name, path = each.name, store.root / each.name
            if each.state == "stale" or (each.state == "missing" and each.tree):
                message = f"{name} is not the version in the lock"
                yield skill_problem(each.state, "error", path, message, f"Run {command('sync')}.")
            elif lags_behind(store, each):
                message = f"{name} has edits, and is behind the version in the lock"
                yield skill_problem(
                    "stale", "error", path, message, f"Run {command('update', name)}."
                )
            elif each.state == "modified" and not (self._allow_modified or str(path) in approved):
                diff, approve = command("diff", name), command("approve", name)
                hint = f"See {diff}; then {approve}, or revert it."
                yield skill_problem("modified", "error", path, f"{name} has edits", hint)

    def _refused_sources(self, lock: Lock, policy: Policy) -> Iterator[Problem]:
        store, refusal_of = self._store, cache(policy.refusal_of)
        if not policy.files:
            return
        for name in store.skill_names(lock.skills):
            entry = lock.skills.get(name)
            source = entry.source if entry else LOCAL
            if (entry or is_link(store.root / name)) and (refusal := refusal_of(source)):
                message, hint = f"{name}: {refusal.message}", f"Run {command('remove', name)}."
                yield skill_problem("policy", "error", store.root / name, message, hint)

    def _unshared(self, lock: Lock) -> Iterator[Problem]:
        store, settings = self._store, [CONFIG]
        if own := read_config(store.root).policy:
            settings += own.signers.values()
        # What has left the lock is to be removed, not committed.
        unlocked = read_placed(store).keys() - lock.skills.keys()
        present = [
            name
            for name in (*store.skill_names(lock.skills), *settings)
            if name not in unlocked and os.path.lexists(f"{store.root}/{name}")
        ]
        for name, hint in unshared(store, lock.skills, present).items():
            make = store_problem if name in settings else skill_problem
            yield make("ignored-by-git", "warning", store.root / name, why_unshared(name), hint)

    def _setup(self, audience: Audience, cache: ContentCache) -> list[Problem]:
        root, results = os.path.join(self._store.root, ""), list[StoredSkill | Problem]()
        for name in self._store.skill_names():
            if header := cache.recall(name, _HEADER):
                results.append(StoredSkill(name, root + name, header_from_plain(header)))
            else:
                results.append(read_skill(root + name, name).result)
        scan = sort_out(results)
        return list(self._doctor.setup_problems(visibility_of(audience, scan), scan))

    def _softened(self, found: Problem, approved: set[str]) -> Problem:
        """Make most problems with the agents' set-up warnings, since they depend on the machine."""
        is_accepted = self._allow_modified or found.path in approved
        if found.code not in _READS_ANOTHER_VERSION or is_accepted:
            found.severity = "warning"
        return found
