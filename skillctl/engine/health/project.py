"""All that the checks look at. Each part is read once, and only if a check asks for it."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from skillctl.agents.audience import Audience
from skillctl.agents.reading import SkillReading, from_answer
from skillctl.agents.view import AgentPlace, AgentViews, other_skills
from skillctl.base import report
from skillctl.base.errors import SkillError, ignoring, os_errors
from skillctl.base.parallel import parallel_map
from skillctl.base.results import Fact
from skillctl.engine.health.questions import questions_for
from skillctl.engine.health.severity import Context, Standing, View
from skillctl.engine.health.targets import Target, skills_agents_read
from skillctl.engine.status import states_of
from skillctl.formats.model import Header
from skillctl.store.content_cache import ContentCache, open_content_cache
from skillctl.store.holdings import holdings
from skillctl.store.lockfile import Lock
from skillctl.store.policy import Policy, approval_digest, policy_of
from skillctl.store.scan import Scanner, StoredSkill, recalling
from skillctl.store.state import SkillState
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.agents.assignment import Assignment
    from skillctl.engine.needs.installed import StoredNeeds


class Project:
    """A store, seen for one command. With `targets`, only those skills are looked at."""

    def __init__(
        self,
        store: Store,
        view: View,
        tags: Collection[str],
        resources: ExitStack,
        targets: list[Target] | None = None,
        strict: bool = False,
    ) -> None:
        self.store, self.view, self.tags, self.strict = store, view, tags, strict
        self._resources, self._chosen = resources, targets
        self._root = os.path.join(store.root, "")

    @cached_property
    def _cache(self) -> ContentCache:
        return self._resources.enter_context(open_content_cache(self.store))

    @cached_property
    def needs(self) -> "StoredNeeds":
        from skillctl.engine.needs.installed import stored_needs

        return self._resources.enter_context(stored_needs(self.store, self._cache))

    @cached_property
    def audience(self) -> Audience:
        return Audience(self.store)

    @property
    def lock(self) -> Lock:
        return self.audience.lock

    @cached_property
    def assignment(self) -> "Assignment":
        from skillctl.agents.assignment import Assignment

        return Assignment(self.store, self.lock)

    @cached_property
    def others(self) -> dict[str, list[AgentPlace]]:
        return other_skills(self.audience, self.views)

    @cached_property
    def views(self) -> AgentViews:
        return AgentViews(self.store)

    @cached_property
    def policy(self) -> Policy:
        return policy_of(self.store)

    @property
    def is_whole(self) -> bool:
        return self._chosen is None

    @cached_property
    def targets(self) -> list[Target]:
        return skills_agents_read(self.audience) if self._chosen is None else self._chosen

    @cached_property
    def names(self) -> list[str]:
        """The chosen skills of the store, or all that are in it or in the lock."""
        if self._chosen is None:
            return self.store.skill_names(self.lock.skills)
        return [each.name for each in self._chosen if each.in_store]

    @cached_property
    def states(self) -> list[SkillState]:
        # The answers first, so that a folder is read only once.
        self.answers("")
        return list(states_of(self.store, self.names, self._cache))

    @cached_property
    def unedited(self) -> set[str]:
        return {each.name for each in self.states if each.state in ("clean", "stale")}

    @cached_property
    def _approved(self) -> dict[str, Collection[str]]:
        """The files that an approval covers, by their folder. It is judged on the bytes alone."""
        found: dict[str, Collection[str]] = {}
        for target in self.targets if self.view == "check" else ():
            if wanted := self.policy.approved.get(target.name):
                with ignoring("limit", "invalid-skill"), suppress(OSError):
                    own = target.load()
                    if approval_digest(own) == wanted:
                        found[target.path] = own.keys()
                    elif approval_digest(whole := own | target.caches()) == wanted:
                        found[target.path] = whole.keys()
        return found

    def context_of(self, fact: Fact, allow_modified: bool = False) -> Context:
        if self.view in ("validate", "audit"):
            return Context(self.view)
        target, covered = self.target_at.get(fact.path), self._approved.get(fact.path)
        standing: Standing = "own"
        if covered is not None and (fact.file is None or fact.file in covered):
            standing = "approved"
        elif target and target.in_store and target.name in self.unedited:
            standing = "unedited"
        is_ours = target is None or (target.is_shared if self.view == "check" else target.in_store)
        return Context(self.view, standing, is_ours or not fact.level, allow_modified)

    @cached_property
    def target_at(self) -> dict[str, Target]:
        return {each.path: each for each in self.targets}

    def agents_of(self, target: Target) -> list[str]:
        if target.in_store:
            return self.audience.of(target.name)
        return self.audience.readers_of(os.path.dirname(target.path))

    @cached_property
    def readings(self) -> list[tuple[Target, str, str, SkillReading]]:
        """Each skill of each target, with its name, its folder there, and its reading."""
        return [(t, *each) for t, rows in self.answers("header") for each in from_answer(rows)]

    @cached_property
    def headers(self) -> dict[str, Header]:
        """Those of all the store's skills, chosen or not."""
        headers = {n: each.header for t, n, _, each in self.readings if t.in_store and each.header}
        if self.is_whole:
            return headers
        held = holdings(self.store, set(self.store.every_folder()).difference(self.names)).folders
        with recalling(Scanner(self.store)) as scanner:
            scanner.readings = scanner.readings | {
                n: scanner.read(n, os.path.normpath(self._root + at)) for n, at in held.items()
            }
        found = (scanner.readings[name].result for name in held)
        return {each.name: each.header for each in found if isinstance(each, StoredSkill)} | headers

    def answers(self, tag: str) -> list[tuple[Target, Any]]:
        """Give what the rules of one tag say of each skill that can be read."""
        pairs = zip(self.targets, self._answers, strict=True)
        return [(t, found[tag]) for t, found in pairs if isinstance(found, dict) and tag in found]

    def unreadable(self) -> list[tuple[Target, SkillError]]:
        pairs = zip(self.targets, self._answers, strict=True)
        return [(target, found) for target, found in pairs if isinstance(found, SkillError)]

    def is_plain(self, target: Target) -> bool:
        """Whether a folder is known to hold no link, and none of the tools' caches."""
        return self._is_cached(target) and self._cache.lacks_caches(target.name)

    def _is_cached(self, target: Target) -> bool:
        return target.on_disk and target.path == self._root + target.name

    @cached_property
    def _answers(self) -> list[dict[str, Any] | SkillError]:
        questions = questions_for(self.tags, self.audience.agents, self.strict)
        stored = [each.name for each in self.targets if self._is_cached(each)]
        asked = list(questions.values())
        of_needs = self.needs.questions if "needs" in self.tags else lambda _: []
        if stored:
            self._cache.prepare(stored, lambda name: [*asked, *of_needs(name)])

        def recall(target: Target) -> dict[str, Any] | None:
            if not self._is_cached(target):
                return None
            found = {tag: self._cache.recall(target.name, each) for tag, each in questions.items()}
            return None if None in found.values() else found

        def read(target: Target) -> dict[str, Any] | SkillError:
            try:
                with os_errors():
                    tree = target.load()
                    return {tag: each.answer(target.name, tree) for tag, each in questions.items()}
            except SkillError as error:
                return error

        recalled = list(map(recall, self.targets))
        unknown = [t for t, found in zip(self.targets, recalled, strict=True) if found is None]
        results: list[dict[str, Any] | SkillError] = []
        for result in parallel_map(read, unknown, lambda each: each.may_fork):
            report.progress("Checking skills", len(results), len(unknown))
            results.append(result)
        rest = iter(results)
        return [next(rest) if found is None else found for found in recalled]


@contextmanager
def open_project(
    store: Store,
    view: View,
    tags: Collection[str],
    targets: list[Target] | None = None,
    *,
    strict: bool = False,
) -> Iterator[Project]:
    with ExitStack() as resources:
        yield Project(store, view, tags, resources, targets, strict)
