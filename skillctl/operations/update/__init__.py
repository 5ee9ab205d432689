"""update: bring skills to upstream's version, and keep the user's edits."""

import os
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.names import as_list
from skillctl.base.results import named
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.health.arrivals import warn_of_arrivals
from skillctl.engine.install.dependencies import Dependencies, PlannedDependencies, conclude
from skillctl.engine.install.place import PreparedSkill, check_name_is_free, holds_unedited
from skillctl.engine.install.prepare import warn_of_content
from skillctl.engine.needs.dependents import Dependents
from skillctl.engine.needs.detect import SkillNeeds
from skillctl.engine.rename import rename_in_config
from skillctl.engine.screen import HeldBack
from skillctl.engine.status import locked_states
from skillctl.engine.transaction import change, planned_again
from skillctl.engine.upstream.follow import follow_ref, follow_rename, stop_following
from skillctl.engine.upstream.latest import Upstream
from skillctl.engine.upstream.locked import check_unmoved, retag, retire, tag_of
from skillctl.engine.upstream.merge_base import merge_base
from skillctl.engine.upstream.survey import Survey, survey_sources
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
    renaming_of,
    result_of,
    review,
    warn_of_idle,
    warn_of_merges,
)
from skillctl.sources.fetcher import Fetcher
from skillctl.store.revoked import revoked_skills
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
    approve: bool = False,
    dry_run: bool = False,
    _for_review: bool = False,
) -> Updated:
    """Update the named skills, or all. One with a conflict stays as it is, and the rest go on.

    With `source`, the named skills move to that source.
    """
    strategy = _one_strategy({"ours": ours, "theirs": theirs, "markers": markers})
    typed = as_list(names)
    found = locked_states(store, typed, or_once_locked=source is not None)
    if source is not None and (to or not typed):
        hint = f"Write {command('update NAME --source SOURCE')}, with any ref as SOURCE#REF."
        raise SkillError("usage", "--source takes the names of skills, and no --to", hint)
    if to and not typed:
        found = [each for each in found if each.entry and each.entry.commit]
        if len(sources := sorted({each.entry.source for each in found if each.entry})) > 1:
            message = f"--to {to} moves {report.some(sources, 3)} alike"
            one = command("update", f"from:{sources[0]}", to=to)
            report.warn("several-sources", f"{message}; {one} moves one")
    with fetcher_for(store) as fetcher:
        moved_to = None if source is None else os.fspath(source)
        survey = survey_sources(store, fetcher, found, typed, to, moved_to)
        work = _prepare(store, fetcher, survey, strategy, with_dependencies=not no_deps)
        # Afterwards the old files are gone.
        reviews = _reviews(store, fetcher, work) if _for_review else {}
        fill = partial(_fill, work=work, to=to)
        planned = change(store, "update", fill, dry_run, fail_on=fail_on, approve=approve)
        result = _report(work, planned, strategy, dry_run)
    result.reviews = reviews
    if work.stuck:
        result.errors = [conflict_error(work.stuck, moved_to), *result.errors]
    return result


class _Work(NamedTuple):
    """All that an update finds before the store is locked."""

    survey: Survey
    ready: list[Merge]
    stuck: list[Merge]
    idle: list[Upstream]
    leaving: dict[str, SkillState]
    failed: dict[str, SkillError]
    # The files that each ready skill has or, in a fresh clone, would have.
    before: dict[str, Tree]
    additions: Additions
    needs: list[SkillNeeds]
    dependencies: Dependencies
    dependents: Dependents


class _Planned(NamedTuple):
    plan: Plan
    added: list[PreparedSkill]
    brought: PlannedDependencies
    needs: list[SkillNeeds]
    refused: dict[str, SkillError]


def _prepare(
    store: Store,
    fetcher: Fetcher,
    survey: Survey,
    strategy: Strategy | None,
    with_dependencies: bool,
) -> _Work:
    leaving = {each.name: each for each in survey.retired if each.state != "modified"}
    ready, stuck, idle, failed, before = [], [], [], dict(survey.failed), {}
    for upstream in survey.upstreams:
        installed, name = upstream.installed, upstream.installed.name
        if name in leaving:
            continue
        try:
            merge = merge_skill(store, fetcher, survey.carried.get(name, upstream), strategy)
        except SkillError as error:
            failed[name] = error
            continue
        if merge is None:
            idle.append(upstream)
        elif merge.conflicts and not strategy:
            stuck.append(merge)
        else:
            ready.append(merge)
            before[name] = installed.whole or merge_base(store, fetcher, installed) or {}
    additions = Additions(survey.new)
    needs, dependencies = needs_of_merges(store, fetcher, ready, survey.is_excepted)
    needs += additions.all_needs
    if with_dependencies:
        dependencies.fetch_for(needs)
    dependents = Dependents(store, survey.entries, [*leaving, *survey.carried])
    failed |= additions.failed
    return _Work(
        survey,
        ready,
        stuck,
        idle,
        leaving,
        failed,
        before,
        additions,
        needs,
        dependencies,
        dependents,
    )


def _reviews(store: Store, fetcher: Fetcher, work: _Work) -> dict[str, Review]:
    arriving = (*work.additions.prepared_skills, *work.dependencies.prepared_skills)
    reviews = {each.name: review(each.name, {}, each.files) for each in arriving}
    for each in work.ready:
        before = each.upstream.installed.tree or work.before[each.name]
        old, new = each.upstream.locked, each.pending.entry
        tags = tag_of(store, fetcher, old), tag_of(store, fetcher, new)
        reviews[each.new_name] = review(each.new_name, before, each.merged, tags)
    return reviews


def _fill(plan: Plan, work: _Work, to: str | None) -> _Planned:
    refused = {}
    for each in (*(merge.upstream.installed for merge in work.ready), *work.leaving.values()):
        if each.name in work.survey.entries:
            check_unmoved(plan, each)
    for merge in work.ready:
        try:
            _put(plan, merge, work.before[merge.name])
        except SkillError as error:
            refused[merge.name] = error
    for idle in work.idle:
        if idle.entry != idle.installed.entry:
            check_unmoved(plan, idle.installed)
            retag(plan, idle.installed, idle.entry)
    for name, leaving in work.leaving.items():
        try:
            retire(plan, leaving)
        except SkillError as error:
            refused[name] = error
    added, not_added = work.additions.place(plan)
    refused |= not_added
    for followed in work.survey.reached:
        follow_ref(plan, followed, to)
    absent = {*refused, *(each.new_name for each in work.ready if each.name in refused)}
    needs = [each for each in work.needs if each.name not in absent]
    return _Planned(plan, added, work.dependencies.place(plan, needs), needs, refused)


def _report(work: _Work, planned: _Planned, strategy: Strategy | None, dry_run: bool) -> Updated:
    plan, added, brought, needs, refused = planned
    store, failed = plan.store, work.failed | refused
    asked = {each.new_name for each in work.ready}
    failed |= {n: e for n, e in plan.refused.items() if isinstance(e, HeldBack) and n not in asked}
    done = [each for each in work.ready if each.name not in failed]
    warn_of_merges(store, done + work.stuck, strategy, [] if dry_run else done)
    warn_of_content(added)
    new = {each.name: each.files for each in (*added, *(e.prepared for e in brought.placed))}
    arrived = {each.new_name: each.merged for each in done} | new
    warn_of_idle(store, work.idle)
    revoked = revoked_skills(store) if work.idle else {}
    idle = [each for each in work.idle if each.installed.name not in revoked]
    failed |= {n: revoked[n] for e in work.idle if (n := e.installed.name) in revoked}
    # What the new versions lack is among the needs.
    updated = {each.name for each in done}
    for each in done:
        if each.new_name != each.name:
            work.dependents.warn({each.name}, f"it is now called {each.new_name}", updated)
    if retired := work.leaving.keys() - failed.keys():
        remedy = f"its library has retired it, and {command('undo')} brings it back"
        work.dependents.warn(retired, remedy, updated)
    for gone in work.survey.upstreams:
        if gone.successor and gone.installed.name in retired:
            report.warn("gone-upstream", renaming_of(gone))
    result = result_of(done, work.stuck, idle, failed)
    result.added = [
        AddedSkill(
            name=each.name, source=each.entry.source, commit=each.entry.commit, tag=each.entry.tag
        )
        for each in added
        if each.entry
    ]
    result.removed = named(sorted(retired))
    result.newer_tags = work.survey.newer_tags(work.idle)
    staying = {each.installed.name: each.installed.tree for each in idle}
    notices = {name: deprecation_in(tree) for name, tree in (staying | arrived).items()}
    result.deprecated = {name: notice for name, notice in notices.items() if notice}
    result.installed, result.skipped = brought.skills, brought.left_out
    result.needs = conclude(plan, needs, brought)
    warn_of_arrivals(plan, result.needs, dry_run)
    return result


def _one_strategy(flags: dict[Strategy, bool]) -> Strategy | None:
    given = [name for name, is_given in flags.items() if is_given]
    if len(given) > 1:
        message = "--ours, --theirs and --markers exclude each other"
        raise SkillError("usage", message, "Give one of them.")
    return given[0] if given else None


def _put(plan: Plan, merge: Merge, before: Tree) -> None:
    installed, entry = merge.upstream.installed, merge.pending.entry
    content = installed.keeping_caches(merge.merged)
    if merge.new_name == merge.name:
        plan.put_skill(merge.name, content, merge.pending, before=installed.whole)
    else:
        _rename(plan, merge, content)
    # The old version's findings are no news.
    plan.arrive(merge.new_name, content, before, upstream=merge.pending.upstream)
    if successor := merge.upstream.successor:
        follow_rename(plan, merge.name, successor.skill.name, successor.entry)
    if installed.entry and installed.entry.source != entry.source:
        stop_following(plan, {merge.name: installed.entry})


def _rename(plan: Plan, merge: Merge, content: Tree) -> None:
    """Plan an update that gives a skill another name. It stays the same skill in all else."""
    installed, entry = merge.upstream.installed, merge.pending.entry
    old, name = merge.name, merge.new_name
    if not holds_unedited(plan, name, entry):
        check_name_is_free(plan, name, f"Rename the skill that is called {name} first.")
    plan.check_unmounted(old)
    plan.put_skill(name, content, merge.pending)
    if old in plan.disabled:
        plan.disabled.add(name)
    plan.identities[name] = plan.identities.get(old, old)
    plan.remove_skill(old, fingerprint(installed.whole) if installed.tree else None)
    plan.renew_identity(old)
    plan.names.append(old)
    rename_in_config(plan, old, name, entry.source)
