"""The store with read-only folders behind it. A skill in an earlier one overrides its namesakes."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import chain
from operator import is_not
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.disk import StrPath, read_regular
from skillctl.base.names import did_you_mean, fold, is_among
from skillctl.base.results import Problem
from skillctl.base.stamps import Stamp, take_stamps
from skillctl.store.consistency import reading
from skillctl.store.holdings import holdings
from skillctl.store.layout import LOCK
from skillctl.store.scan import Reading, Scan, Scanner, StoredSkill, read_skill, recalling
from skillctl.store.store import Store, named_policy

if TYPE_CHECKING:
    from skillctl.store.policy import Revoked

T = TypeVar("T")


class View(NamedTuple):
    """What an agent sees."""

    skills: list[StoredSkill]
    problems: list[Problem]
    # For each skill that overrides others, their folders.
    overridden: dict[str, list[str]]


class _CachedView(NamedTuple):
    view: View
    # What it was made from.
    scans: list[Scan]
    hidden: object


class Layers:
    scanner_class = Scanner

    def __init__(
        self,
        store: Store,
        fallback_dirs: Iterable[StrPath] | None = None,
        *,
        with_disabled: bool = False,
    ) -> None:
        if fallback_dirs is None:
            fallback_dirs = filter(None, os.environ.get("SKILLS_PATH", "").split(os.pathsep))
        elif isinstance(fallback_dirs, str | os.PathLike):
            fallback_dirs = [fallback_dirs]
        stores = {store.root: store}
        for fallback in map(store.beside, fallback_dirs):
            stores.setdefault(fallback.root, fallback)
        self.store = store
        self.stores = list(stores.values())
        self.scanners = [self.scanner_class(each) for each in self.stores]
        self._with_disabled = with_disabled
        self._last: _CachedView | None = None
        self._revoked: tuple[object, dict[str, Revoked]] | None = None

    def _hidden(self) -> frozenset[str]:
        return frozenset() if self._with_disabled else self.store.disabled()

    def revoked(self) -> "dict[str, Revoked]":
        """Give the revoked skills by their folders.

        A policy that cannot be read lifts nothing: the last answer stands, or there is none.
        """
        policy_files = self.store.policy_files()
        # Most settings revoke nothing, and their parser is slow to load.
        if not (policy_files and (self._revoked or named_policy() or _may_revoke(policy_files))):
            return {}
        from skillctl.store.policy import policy_of
        from skillctl.store.revoked import revoked_skills

        files = [*policy_files, *(str(each.root) for each in self.stores)]
        files += filter(os.path.exists, (f"{each.root}/{LOCK}" for each in self.stores))
        state, found = self._revoked or (None, {})
        if (stamps := take_stamps(filter(os.path.exists, files))) is None or stamps != state:
            try:
                policy = policy_of(self.store)
                found = {
                    str(store.root / folder): why
                    for store in self.stores
                    for name, why in revoked_skills(store, policy).items()
                    for folder in holdings(store, [name]).folders.values()
                }
            except SkillError as error:
                if self._revoked is None:
                    raise
                report.warn("policy", f"no revocation could be read: {error.message}")
            self._revoked = (stamps, found)
        return found

    def view(self) -> View:
        """Give the skills as they are now: the very same object while nothing has changed."""
        scans = [reading(scanner.store, scanner.scan) for scanner in self.scanners]
        last, disabled = self._last, self._hidden()
        revoked = {} if self._with_disabled else self.revoked()
        hidden = (disabled, revoked.keys())
        if last is None or hidden != last.hidden or any(map(is_not, scans, last.scans)):
            view = _merged(scans)
            broken = (os.path.basename(problem.path) for problem in view.problems)
            self.store.whitelist.warn_of_unmatched(chain((s.name for s in view.skills), broken))
            if disabled or revoked:
                skills = (each for each in view.skills if not is_among(each.name, disabled))
                view = view._replace(skills=[e for e in skills if e.folder not in revoked])
            for each in revoked.values():
                report.warn("revoked", each.message)
            last = self._last = _CachedView(view, scans, hidden)
        return last.view

    @property
    def hides_any(self) -> bool:
        """Whether a view may leave out skills that are in the folders."""
        return self.store.whitelist.hides_any or bool(self._hidden() or self.revoked())

    def whole(self) -> "Layers":
        """Open the same folders with nothing hidden."""
        behind = [each.root for each in self.stores[1:]]
        return type(self)(Store(self.store.root), behind, with_disabled=True)

    def is_latest(self, view: View) -> bool:
        return self._last is not None and self._last.view is view

    def recalled_view(self) -> View:
        """Give `view` to a short-lived process, parsing only what changed since the last ran."""
        with ExitStack() as stack:
            for scanner in self.scanners:
                stack.enter_context(recalling(scanner))
            return self.view()

    def stamps_of(self, skill: StoredSkill) -> list[tuple[str, Stamp]]:
        """What tells whether a skill of the last view has changed; empty if nothing can yet."""
        readings = (scanner.readings.get(skill.name) for scanner in self.scanners)
        return next((each.stamps for each in readings if each and each.result is skill), [])

    def is_current(self, skill: StoredSkill) -> bool:
        stamps = self.stamps_of(skill)
        is_unchanged = Reading(skill, stamps).still_holds(skill.folder)
        return is_unchanged or read_skill(skill.folder, skill.name).result == skill

    def holder_of(self, name: str) -> Store:
        """Find the first layer that has this skill; else the store, which will say why not."""
        from skillctl.store.lookup import find_skill

        if len(self.stores) == 1:
            return self.store
        for store in self.stores:
            with ignoring("not-found", "not-whitelisted", "invalid-name"):
                find_skill(store, name)
                return store
        return self.store

    def with_skill(self, name: str, use: Callable[[Store, StoredSkill], T]) -> T:
        """Run `use` on one skill, as it is between changes, without scanning the others."""
        from skillctl.store.lookup import NoSuchSkill

        def attempt(scanner: Scanner) -> T | SkillError:
            found = _readable(scanner, name)
            if isinstance(found, SkillError):
                return found
            if is_among(found.name, self._hidden()):
                hint = f"{self.store.command('enable', found.name)} turns it on."
                return NoSuchSkill("not-found", f"the skill '{found.name}' is disabled", hint)
            if not self._with_disabled and (why := self.revoked().get(found.folder)):
                return why
            return use(scanner.store, found)

        failures = []
        for scanner in self.scanners:
            outcome = reading(scanner.store, partial(attempt, scanner))
            if not isinstance(outcome, SkillError):
                return outcome
            failures.append(outcome)
        failure = next((each for each in failures if each.code != "not-found"), failures[0])
        if failure.code == "not-found" and len(self.stores) > 1:
            hint = did_you_mean(name, [skill.name for skill in self.view().skills], failure.hint)
            raise NoSuchSkill(failure.code, failure.message, hint)
        raise failure


def _may_revoke(policy_files: list[str]) -> bool:
    return any(b"revoked" in read_regular(each) for each in policy_files)


def _readable(scanner: Scanner, name: str) -> StoredSkill | SkillError:
    try:
        result = scanner.find(name)
    except SkillError as error:
        return error
    if isinstance(result, Problem):
        return SkillError("invalid-skill", f"cannot use {name}: {result.message}", result.hint)
    return result


def _merged(scans: list[Scan]) -> View:
    if len(scans) == 1:
        return View(*scans[0], {})
    winners: dict[str, StoredSkill] = {}
    overridden: dict[str, list[str]] = {}
    for scan in scans:
        for skill in scan.skills:
            winner = winners.setdefault(fold(skill.name), skill)
            if winner is not skill:
                overridden.setdefault(winner.name, []).append(skill.folder)
    problems = [problem for scan in scans for problem in scan.problems]
    return View(sorted(winners.values(), key=lambda skill: skill.name), problems, overridden)
