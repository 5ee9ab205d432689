"""update: bring skills to upstream's version, and keep the user's edits."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.names import as_list
from skillctl.base.results import named
from skillctl.checks.audit import audit_skill
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.install.dependencies import PlannedDependencies, conclude
from skillctl.engine.install.place import PreparedSkill, check_name_is_free
from skillctl.engine.install.prepare import warn_of_content
from skillctl.engine.install.warnings import warn_of_deprecated
from skillctl.engine.lint.forecast import warn_of_arrivals
from skillctl.engine.lint.visibility import warn_of_visibility
from skillctl.engine.needs.dependents import Dependents
from skillctl.engine.needs.detect import SkillNeeds
from skillctl.engine.rename import move_packages, warn_of_lists
from skillctl.engine.status import locked_states
from skillctl.engine.transaction import change, planned_again
from skillctl.engine.upstream.follow import follow_ref, follow_rename, stop_following
from skillctl.engine.upstream.latest import Upstream
from skillctl.engine.upstream.locked import check_unmoved, spec_of
from skillctl.engine.upstream.merge_base import merge_base
from skillctl.engine.upstream.outdated import UpstreamReport
from skillctl.formats.header import deprecation_in
from skillctl.formats.model import Severity
from skillctl.merging.text import Strategy
from skillctl.operations.update.additions import Additions, needs_of_merges
from skillctl.operations.update.merge import Merge, merge_skill
from skillctl.operations.update.result import (
    AddedSkill,
    Review,
    Updated,
    conflict_error,
    result_of,
    review,
    warn_of_idle,
    warn_of_merges,
    warn_of_several_sources,
)
from skillctl.sources.fetcher import Fetcher
from skillctl.store.lockfile import Entry
from skillctl.store.state import SkillState
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

__all__ = ["Updated", "update"]


@planned_again
def update(
    store: Store,
    names: Iterable[str] = (),
    *,
    to: str | None = None,
    source: StrPath | None = None,
    ours: bool = False,
    theirs: bool = False,
    markers: bool = False,
    no_deps: bool = False,
    fail_on: Severity | None = None,
    dry_run: bool = False,
    _for_review: bool = False,
) -> Updated:
    """Update the named skills, or all. One with a conflict stays as it is, and the rest go on.

    With `source`, the named skills move to that source.
    """
    strategy = _one_strategy({"ours": ours, "theirs": theirs, "markers": markers})
    typed = as_list(names)
    found = locked_states(store, typed)
    if source is not None and (to or not typed):
        hint = f"Write {command('update NAME --source SOURCE')}, with any ref as SOURCE#REF."
        raise SkillError("usage", "--source takes the names of skills, and no --to", hint)
    if to and not typed:
        found = [each for each in found if each.entry and each.entry.commit]
        warn_of_several_sources(to, found)
    with fetcher_for(store) as fetcher:
        moved_to = None if source is None else os.fspath(source)
        survey = UpstreamReport(store, fetcher, found, typed, to, moved_to)
        run = _Run(store, fetcher, survey, strategy)
        run.fetch(with_dependencies=not no_deps)
        news = survey.news()
        # Afterwards the old files are gone.
        reviews = run.reviews() if _for_review else {}
        result = run.report(change(store, "update", run.fill, dry_run, fail_on=fail_on), dry_run)
        brought = {each.name for each in result.installed}
        result.news = [each for each in news if each.name not in brought]
        result.reviews = reviews
        if not dry_run:
            survey.note_as_told(news)
        if run.stuck:
            result.errors = [conflict_error(run.stuck, moved_to), *result.errors]
        return result


class _Planned(NamedTuple):
    plan: Plan
    added: list[PreparedSkill]
    brought: PlannedDependencies
    all_needs: list[SkillNeeds]
    refused: dict[str, SkillError]


class _Run:
    """One update: what it finds before the store is locked, and then its plan."""

    def __init__(
        self, store: Store, fetcher: Fetcher, survey: UpstreamReport, strategy: Strategy | None
    ) -> None:
        self._store, self._fetcher = store, fetcher
        self._survey, self._strategy = survey, strategy
        self._failed = dict(survey.failed)
        self._leaving = {each.name: each for each in survey.retired if each.state != "modified"}
        self._dependents = Dependents(store, survey.entries, [*self._leaving, *survey.carried])
        self._ready: list[Merge] = []
        self.stuck: list[Merge] = []
        self._idle: list[Upstream] = []
        for upstream in survey.upstreams:
            if upstream.installed.name not in self._leaving:
                self._merge(survey.carried.get(upstream.installed.name, upstream))

    def _merge(self, upstream: Upstream) -> None:
        try:
            merge = merge_skill(self._store, self._fetcher, upstream, self._strategy)
        except SkillError as error:
            self._failed[upstream.installed.name] = error
            return
        if merge is None:
            self._idle.append(upstream)
        elif merge.conflicts and not self._strategy:
            self.stuck.append(merge)
        else:
            self._ready.append(merge)

    def fetch(self, *, with_dependencies: bool) -> None:
        self._additions = Additions(self._survey.new)
        self._failed |= self._additions.failed
        self._all_needs, self._dependencies = needs_of_merges(
            self._store, self._fetcher, self._ready, self._survey.is_excepted
        )
        self._all_needs += self._additions.all_needs
        if with_dependencies:
            self._dependencies.fetch_for(self._all_needs)

    def reviews(self) -> dict[str, Review]:
        arriving = (*self._additions.prepared_skills, *self._dependencies.prepared_skills)
        reviews = {each.name: review(each.name, {}, each.files) for each in arriving}
        for each in self._ready:
            installed = each.upstream.installed
            # In a fresh clone the folder is missing, and all of it would seem new.
            before = installed.tree or merge_base(self._store, self._fetcher, installed) or {}
            tags = self._tag(installed.entry), self._tag(each.pending.entry)
            reviews[each.new_name] = review(each.new_name, before, each.merged, tags)
        return reviews

    def _tag(self, entry: Entry | None) -> str | None:
        from skillctl.sources.git import refs

        with suppress(SkillError):
            if entry and entry.commit:
                repository = self._fetcher.repository(spec_of(self._store, entry))
                owners = [*entry.folder.split("/"), entry.folder, repository.name]
                if repository.remote_refs.get(f"refs/tags/{entry.ref}") == entry.commit:
                    return entry.ref
                return refs.tag_at(entry.commit, repository.remote_refs, owners)
        return None

    def fill(self, plan: Plan) -> _Planned:
        refused = _fill(plan, self._ready) | _retire(plan, list(self._leaving.values()))
        added, not_added = self._additions.place(plan)
        refused |= not_added
        for each in self._survey.followed:
            if self._survey.is_reached(each):
                follow_ref(plan, each, self._survey.ref_of(each))
        absent = {*refused, *(each.new_name for each in self._ready if each.name in refused)}
        all_needs = [each for each in self._all_needs if each.name not in absent]
        return _Planned(plan, added, self._dependencies.place(plan, all_needs), all_needs, refused)

    def report(self, planned: _Planned, dry_run: bool) -> Updated:
        plan, added, brought, all_needs, refused = planned
        store = self._store
        failed = self._failed | refused
        done = [each for each in self._ready if each.name not in failed]
        warn_of_merges(store, done + self.stuck, self._strategy, [] if dry_run else done)
        warn_of_content(added)
        new = {each.name: each.files for each in (*added, *(e.prepared for e in brought.placed))}
        arrived = {each.new_name: each.merged for each in done} | new
        warn_of_visibility(store, arrived)
        warn_of_deprecated(arrived)
        warn_of_idle(self._idle, self._survey)
        # What the new versions lack is among the needs.
        updated = {each.name for each in done}
        for each in done:
            if each.new_name != each.name:
                warn_of_lists(plan, each.name, each.new_name, each.pending.entry.source)
                remedy = f"it is now called {each.new_name}"
                self._dependents.warn({each.name}, remedy, updated)
        if retired := self._leaving.keys() - failed.keys():
            remedy = f"its library has retired it, and {command('undo')} brings it back"
            self._dependents.warn(retired, remedy, updated)
        result = result_of(done, self.stuck, self._idle, failed)
        result.added = [
            AddedSkill(name=each.name, source=each.entry.source, commit=each.entry.commit)
            for each in added
            if each.entry
        ]
        result.removed = named(name for name in self._leaving if name not in failed)
        result.newer_tags = self._survey.newer_tags(self._idle)
        staying = {each.installed.name: each.installed.tree for each in self._idle}
        notices = {name: deprecation_in(tree) for name, tree in (staying | arrived).items()}
        result.deprecated = {name: notice for name, notice in notices.items() if notice}
        result.installed, result.skipped = brought.skills, brought.left_out
        result.needs = conclude(plan, all_needs, brought)
        # An approval was of the old version, whose findings the screen took for no news.
        renewed = (each for each in done if each.name in plan.config.approved)
        plan.flagged |= {each.new_name for each in renewed if audit_skill(each.merged, "high")}
        warn_of_arrivals(plan, result.needs, [each.new_name for each in done if each.keeps_edits])
        return result


def _one_strategy(flags: dict[Strategy, bool]) -> Strategy | None:
    given = [name for name, is_given in flags.items() if is_given]
    if len(given) > 1:
        message = "--ours, --theirs and --markers exclude each other"
        raise SkillError("usage", message, "Give one of them.")
    return given[0] if given else None


def _fill(plan: Plan, merges: list[Merge]) -> dict[str, SkillError]:
    """Plan the merges, and return the refusals."""
    refused = {}
    moved = []
    for each in merges:
        installed = each.upstream.installed
        check_unmoved(plan, installed)
        try:
            content = installed.keeping_caches(each.merged)
            if each.new_name == each.name:
                plan.put_skill(each.name, content, each.pending, before=installed.whole)
            else:
                _rename(plan, each, content)
        except SkillError as error:
            refused[each.name] = error
            continue
        if successor := each.upstream.successor:
            follow_rename(plan, each.name, successor.skill.name, successor.entry)
        if installed.entry and installed.entry.source != each.pending.entry.source:
            moved.append(each.name)
    stop_following(plan, moved)
    return refused


def _rename(plan: Plan, merge: Merge, content: Tree) -> None:
    """Plan an update that gives a skill another name. It stays the same skill in all else."""
    installed = merge.upstream.installed
    old, name = merge.name, merge.new_name
    check_name_is_free(plan, name, f"Rename the skill that is called {name} first.")
    plan.check_unmounted(old)
    plan.put_skill(name, content, merge.pending)
    # The old version's findings are no news.
    plan.arrive(name, content, installed.whole)
    if old in plan.disabled:
        plan.disabled.add(name)
    plan.identities[name] = plan.identities.get(old, old)
    plan.remove_skill(old, fingerprint(installed.whole) if installed.tree else None)
    plan.renew_identity(old)
    plan.names.append(old)
    move_packages(plan, old, name)


def _retire(plan: Plan, leaving: list[SkillState]) -> dict[str, SkillError]:
    """Plan the removal of retired skills, and return the refusals."""
    refused = {}
    for each in leaving:
        check_unmoved(plan, each)
        try:
            plan.remove_skill(each.name, fingerprint(each.whole) if each.tree else None)
            plan.names.append(each.name)
        except SkillError as error:
            refused[each.name] = error
    return refused
