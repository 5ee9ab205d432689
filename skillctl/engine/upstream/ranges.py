"""A range takes its highest version that is not revoked, for each skill by itself."""

from collections.abc import Callable
from functools import cached_property

from skillctl.base import report
from skillctl.base.errors import ignoring
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree
from skillctl.engine.install.prepare import copied
from skillctl.engine.resolve.resolver import TargetStore, select
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.resolve.whole import select_plugins
from skillctl.formats.source.spec import VERSION_RANGE
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.sources.git import refs
from skillctl.store.lockfile import Entry
from skillctl.store.policy import Policy, Revoked, policy_of
from skillctl.store.revoked import digests_of_files
from skillctl.store.store import Store

# Loads a skill from one version of its source, if it is there.
Loader = Callable[[Opened], tuple[Entry, Tree] | None]


class Ranges:
    def __init__(self, store: Store, fetcher: Fetcher) -> None:
        self._store, self._fetcher = store, fetcher

    @cached_property
    def _policy(self) -> Policy:
        return policy_of(self._store)

    def may_step(self, ref: str | None) -> bool:
        return bool(VERSION_RANGE.fullmatch(ref or "")) and self._policy.revokes

    def best(self, name: str, newest: Opened, load: Loader) -> Opened | None:
        """Step down from a range's highest tag. None means that every version is revoked."""
        spec = newest.spec
        if not (spec.ref and spec.tag and self.may_step(spec.ref)):
            return newest
        if (why := self._revocation(name, load(newest))) is None:
            return newest
        said = f"{spec.tag} of {name} is revoked ({why.reason.removesuffix('.')})"
        for tag in refs.lower_tags(spec.tag, spec.ref, self._fetcher.repository(spec).last_refs):
            opened = self._fetcher.at_ref(spec, tag)
            if (version := load(opened)) is None:
                break
            if self._revocation(name, version) is None:
                report.warn("revoked", f"{said}, so {spec.ref} takes {tag}")
                return opened
        report.warn("revoked", f"{said}, and {spec.ref} has no version of it that is not")
        return None

    def _revocation(self, name: str, version: tuple[Entry, Tree] | None) -> Revoked | None:
        if version is None:
            return None
        entry, tree = version
        digests = {digest(tree), *digests_of_files(tree), *entry.unbundled.values()}
        return self._policy.revocation(name, digests)

    def best_choice(self, choice: Choice) -> Choice | None:
        """Do the same for a skill or plugin that is yet to be installed."""

        def load(opened: Opened) -> tuple[Entry, Tree] | None:
            with ignoring("not-found", "no-skills", "invalid-skill", "limit", "windows-name"):
                if found := self._same_in(opened, choice):
                    skill = found.candidate
                    location = SkillLocation(opened.spec, Siblings(opened.source), skill.folder)
                    prepared = copied(location, skill, skill.name, bundles=False)
                    return prepared.entry and (prepared.entry, prepared.upstream)
            return None

        opened = self.best(choice.candidate.name, choice.opened, load)
        return opened and self._same_in(opened, choice)

    def _same_in(self, opened: Opened, choice: Choice) -> Choice | None:
        if opened is choice.opened:
            return choice
        skill, target = choice.candidate, TargetStore(self._store, self._fetcher)
        sources = [Opened(opened.spec._replace(skill=None), opened.source)]
        if skill.whole:
            selection = select_plugins(sources, [skill.whole.name or skill.name], target, False)
        else:
            selection = select(sources, [skill.name], prefetch_up_to=0, target=target)
        for each in selection.chosen:
            if each.candidate.name == skill.name:
                each.candidate.without = skill.without
                return each._replace(named=choice.named)
        return None
