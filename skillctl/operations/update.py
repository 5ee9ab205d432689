"""update: bring skills to upstream's version, and keep the user's edits."""

from collections.abc import Iterable

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import as_list
from skillctl.base.results import Failure, Named, Record, Result, Skipped, by_cause, failures, named
from skillctl.checks.auditing import Severity
from skillctl.engine.applying import change, planned_again
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.merges import Merge, merge_skill
from skillctl.engine.needs.bringing import Brought, InstalledSkill
from skillctl.engine.needs.concluding import conclude
from skillctl.engine.needs.meeting import NeedStatus
from skillctl.engine.needs.updating import needs_of_merges
from skillctl.engine.pristine import check_unmoved
from skillctl.engine.sightings import warn_of_sightings
from skillctl.engine.states import locked_standings
from skillctl.engine.trust import has_lapsed
from skillctl.engine.upstream import Checker, Upstream
from skillctl.merging.text import Strategy
from skillctl.merging.trees import Conflict
from skillctl.store.layout import Store
from skillctl.store.lockfile import Entry
from skillctl.store.plan import Plan


class MergedSkill(Record):
    name: str
    commit: str | None
    conflicts: list[Conflict]
    kept_edits: bool = False
    # The lock entry before and after.
    _entries: tuple[Entry | None, Entry]


class UnchangedSkill(Named):
    # For a skill on a tag: that tag, and the newest.
    _newer: tuple[str | None, str] | None


class Updated(Result):
    updated: list[MergedSkill]
    conflicted: list[MergedSkill]
    unchanged: list[UnchangedSkill]
    gone: list[Named]
    failed: list[Failure]
    # The skills that the new versions require, and those of them that had to be left out.
    installed: list[InstalledSkill]
    skipped: list[Skipped]
    # The unmet needs of the new versions.
    needs: list[NeedStatus]


@planned_again
def update(
    store: Store,
    names: Iterable[str] = (),
    *,
    to: str | None = None,
    ours: bool = False,
    theirs: bool = False,
    markers: bool = False,
    no_deps: bool = False,
    fail_on: Severity | None = None,
    dry_run: bool = False,
) -> Updated:
    """Update the named skills, or all. One with a conflict stays as it is, and the rest go on."""
    strategy = _one_strategy({"ours": ours, "theirs": theirs, "markers": markers})
    found = locked_standings(store, typed := as_list(names))
    if to and not typed:
        found = [each for each in found if each.entry and each.entry.commit]
    merges: list[Merge] = []
    idle: list[Upstream] = []
    failed: dict[str, SkillError] = {}
    with fetcher_for(store) as fetcher:
        for upstream in Checker(store, fetcher, to).check(found):
            try:
                if merge := merge_skill(store, fetcher, upstream, strategy):
                    merges.append(merge)
                else:
                    idle.append(upstream)
            except SkillError as error:
                failed[upstream.standing.name] = error
        stuck = [each for each in merges if each.conflicts and not strategy]
        ready = [each for each in merges if strategy or not each.conflicts]
        needers, dependencies = needs_of_merges(store, fetcher, ready, fetches=not no_deps)

        def fill(plan: Plan) -> tuple[Plan, dict[str, SkillError], Brought]:
            refused = _fill(plan, ready)
            taken = [each for each in needers if each.name not in refused]
            return plan, refused, dependencies.place(plan, taken)

        plan, refused, brought = change(store, "update", fill, dry_run, fail_on=fail_on)
        failed |= refused
        done = [each for each in ready if each.name not in failed]
        _warn_of_merges(store, done + stuck, strategy, [] if dry_run else done)
        warn_of_sightings(store, {each.name: each.merged for each in done})
        _warn_of_idle(idle)
        result = _result(done, stuck, idle, failed)
        result.installed, result.skipped = brought.skills, brought.left_out
        result.needs = conclude(
            plan, [each for each in needers if each.name not in failed], brought
        )
        return result


def _one_strategy(flags: dict[Strategy, bool]) -> Strategy | None:
    given = [name for name, is_given in flags.items() if is_given]
    if len(given) > 1:
        message = "--ours, --theirs and --markers exclude each other"
        raise SkillError("usage", message, "Give one of them.")
    return next(iter(given), None)


def _fill(plan: Plan, merges: list[Merge]) -> dict[str, SkillError]:
    """Returns the refusals."""
    refused = {}
    for each in merges:
        standing = each.upstream.standing
        check_unmoved(plan, standing)
        try:
            plan.replace_skill(each.name, each.merged, standing.tree)
        except SkillError as error:
            refused[each.name] = error
            continue
        plan.pin(each.name, each.pin)
        plan.names.append(each.name)
    return refused


def _warn_of_merges(
    store: Store, merges: list[Merge], strategy: Strategy | None, applied: list[Merge]
) -> None:
    settled = f"; settled with --{strategy}" if strategy else ""
    for each in merges:
        for conflict in each.conflicts:
            place = f"{each.name}/{conflict.path}".removesuffix("/.")
            report.warn("conflict", f"conflict in {place}: {conflict.reason}{settled}")
    for name in (each.name for each in applied):
        if has_lapsed(store, name):
            message = f"the trust in {name} has lapsed; renew it with `skillctl trust {name}`"
            report.warn("trust-lapsed", message)


def _warn_of_idle(idle: list[Upstream]) -> None:
    for each in idle:
        if each.state == "gone":
            message = f"{each.standing.name} is no longer in {each.entry.source}; your copy is kept"
            report.warn("gone-upstream", message)
    kept = [each.standing for each in idle if each.state != "gone"]
    if missing := [each.name for each in kept if each.state == "missing"]:
        message = f"missing from the store: {report.some(missing)}; `skillctl sync` restores that"
        report.warn("missing", message)


def _result(
    done: list[Merge], stuck: list[Merge], idle: list[Upstream], failed: dict[str, SkillError]
) -> Updated:
    errors = by_cause("could not update", failed)
    if stuck and not errors:
        errors.append(
            SkillError(
                "conflict",
                f"not updated, because of conflicts: {report.some([each.name for each in stuck])}",
                f"See `skillctl diff {stuck[0].name} --upstream`, "
                "then add --ours, --theirs or --markers.",
            )
        )
    return Updated(
        updated=[_described(each, kept_edits=each.keeps_edits) for each in done],
        conflicted=list(map(_described, stuck)),
        unchanged=[
            UnchangedSkill(
                name=each.standing.name,
                _newer=(each.entry.ref, each.newer_tags[-1]) if each.newer_tags else None,
            )
            for each in idle
            if each.state != "gone"
        ],
        gone=named(each.standing.name for each in idle if each.state == "gone"),
        failed=failures(failed),
        installed=[],
        skipped=[],
        needs=[],
        _errors=errors,
    )


def _described(merge: Merge, **more: bool) -> MergedSkill:
    return MergedSkill(
        name=merge.name,
        commit=merge.pin.entry.commit,
        conflicts=merge.conflicts,
        _entries=(merge.upstream.standing.entry, merge.pin.entry),
        **more,
    )
