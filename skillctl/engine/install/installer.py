"""Bringing skills from opened sources into the store, as one change."""

from functools import cache

from skillctl.agents.audience import Audience
from skillctl.agents.detect import checked_agents
from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import check_new_name
from skillctl.base.results import Skipped
from skillctl.engine.health.arrivals import warn_of_arrivals
from skillctl.engine.install.dependencies import (
    Dependencies,
    InstalledSkill,
    PlannedDependencies,
    conclude,
    needs_of_all,
)
from skillctl.engine.install.options import Installed, InstallOptions, NothingInstallable
from skillctl.engine.install.place import Placement, PreparedSkill, place
from skillctl.engine.install.prepare import copied, linked, warn_of_content
from skillctl.engine.install.resolution import Resolution
from skillctl.engine.install.warnings import (
    warn_of_selection,
)
from skillctl.engine.resolve.selection import Choice, Excludes, Selection, sort_set_aside
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.screen import HeldBack
from skillctl.engine.transaction import change
from skillctl.engine.upstream.follow import resume_following, start_following
from skillctl.formats.plugin import is_plugin, members_of
from skillctl.sources.discovery import Candidate
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

_FAULTS_OF_ONE_SKILL = (
    "limit",
    "invalid-skill",
    "not-found",
    "source-not-found",
    "invalid-archive",
    "unsafe-archive",
    "windows-name",
)


def install_resolved(
    store: Store, action: str, resolution: Resolution, options: InstallOptions
) -> Installed:
    """Install the resolved skills, and those that they require."""
    sources, selection, target = resolution
    preparer = _Preparer(store, options)
    loaded = preparer.chosen(selection)
    if relay := options.relay:
        loaded = [(choice, relay(choice, prepared)) for choice, prepared in loaded]
    if not loaded:
        raise _nothing_installable(selection.set_aside)
    singles = {}
    for at, (choice, prepared) in enumerate(loaded):
        if choice.candidate.whole and target.fetcher and not prepared.is_relayed:
            from skillctl.engine.install.singles import singles_of

            singles[prepared.name] = singles_of(store, target.fetcher, choice, prepared)
            loaded[at] = choice, singles[prepared.name].plugin
    asked = needs_of_all([each for each in loaded if not each[0].candidate.whole])
    excepted = Excludes(options.excepted)
    dependencies = Dependencies(store, preparer.dependency, lambda _, each: excepted.covers(each))
    if options.brings_dependencies:
        dependencies.fetch_for(asked)

    def fill(plan: Plan) -> tuple[Plan, Placement, PlannedDependencies]:
        for agent in checked_agents(store, options.agents):
            plan.lock.agents[agent] = (
                "copy" if options.copy else plan.lock.agents.get(agent, "link")
            )
        held = _held_back(plan, loaded)
        for name in singles.keys() - held.keys():
            singles[name].make_way(plan)
        placement = place(plan, [e for _, e in loaded if e.name not in held], options.force)
        for spec, _ in sources:
            if options.follow:
                start_following(plan, spec, options.skills, options.excepted)
            resume_following(plan, spec, [choice.candidate.name for choice, _ in loaded])
        return plan, placement, dependencies.place(plan, [e for e in asked if e.name not in held])

    plan, placement, brought = change(
        store, action, fill, options.dry_run, fail_on=options.fail_on, approve=options.approve
    )
    held = _held_back(plan, loaded)
    asked = [each for each in asked if each.name not in held]
    if placement.installed:
        warn_of_selection(selection, {each.path for each in placement.installed})
        warn_of_content(placement.installed)
    for name, refs in placement.redirected.items():
        old, new = (ref or "no ref" for ref in refs)
        report.warn("ref-changed", f"{name} has the same files, but follows {new} instead of {old}")
    result = _result(placement, selection.set_aside)
    result.needs = conclude(plan, asked, brought)
    warn_of_arrivals(plan, result.needs, options.dry_run)
    result.installed += brought.skills
    result.skipped += brought.left_out
    for each in result.installed:
        if pending := plan.pending_entries.get(each.name):
            each.tag = pending.entry.tag
    result.absorbed = [e.name for n in singles.keys() - held for e, _ in singles[n].replaced]
    result.plugins = {
        e.name: len(members_of(e.files)) for e in placement.installed if is_plugin(e.files)
    }
    result.skipped += [Skipped(path=p, message=plan.refused[n].message) for n, p in held.items()]
    if doubted := [name for name, why in plan.refused.items() if isinstance(why, HeldBack)]:
        why = HeldBack(doubted)
        report.warn("held-back", f"{why.message}. {why.hint}")
    result.new_agents = [
        each
        for each in plan.lock.agents
        if each not in plan.before.lock.agents and each not in plan.config.agents
    ]
    if options.agents and placement.installed:
        asked_for = checked_agents(store, options.agents)
        names = [each.name for each in placement.installed]
        result.also_linked = Audience(store, plan.lock).describe_others(asked_for, names)
    return result


def _held_back(plan: Plan, loaded: list[tuple[Choice, PreparedSkill]]) -> dict[str, str]:
    """Give the paths of the skills that the install goes on without. A named one stops it."""
    held = [(c, each) for c, each in loaded if isinstance(plan.refused.get(each.name), HeldBack)]
    if len(held) == len(loaded) or any(choice.named for choice, _ in held):
        raise HeldBack([each.name for _, each in held])
    return {each.name: each.path for _, each in held}


class _Preparer:
    def __init__(self, store: Store, options: InstallOptions) -> None:
        self._store, self._options = store, options
        # Without --force, a bundle stays one, and what was left out of a plugin stays out.
        entries = {} if options.force else read_lock(store.root / LOCK).skills
        self._siblings = cache(Siblings)
        self._bundled = {name for name, entry in entries.items() if entry.bundled}
        self._without = {name: entry.without for name, entry in entries.items()}

    def chosen(self, selection: Selection) -> list[tuple[Choice, PreparedSkill]]:
        """Load the chosen skills, and set aside the broken ones that were not asked for by name."""
        loaded = []
        new_name = self._options.new_name
        for done, choice in enumerate(selection.chosen):
            report.progress("Checking skills", done, len(selection.chosen))
            (spec, source), candidate = choice.opened, choice.candidate
            name = candidate.name if new_name is None else check_new_name(new_name)
            location = SkillLocation(spec, self._siblings(source), candidate.folder)
            try:
                loaded.append((choice, self._load(location, candidate, name)))
            except SkillError as error:
                if choice.named or error.code not in _FAULTS_OF_ONE_SKILL:
                    raise
                candidate.set_aside("broken", error.message, error.hint)
                selection.set_aside.append(candidate)
        return loaded

    def dependency(self, location: SkillLocation, candidate: Candidate) -> PreparedSkill:
        return self._load(location, candidate, candidate.name)

    def _load(self, location: SkillLocation, candidate: Candidate, name: str) -> PreparedSkill:
        candidate.without = tuple(sorted({*candidate.without, *self._without.get(name, ())}))
        if self._options.editable:
            return linked(self._store, location.spec, candidate, name)
        return copied(
            location, candidate, name, bundles=self._options.bundle or name in self._bundled
        )


def _result(placement: Placement, set_aside: list[Candidate], *, warns: bool = True) -> Installed:
    skipped, duplicates, nested = sort_set_aside(set_aside, warns=warns)
    return Installed(
        installed=[InstalledSkill(name=each.name, path=each.path) for each in placement.installed],
        unchanged=[InstalledSkill(name=each.name, path=each.path) for each in placement.unchanged],
        skipped=skipped,
        duplicates=duplicates,
        nested=nested,
        needs=[],
        replaced=placement.replaced,
    )


def _nothing_installable(set_aside: list[Candidate]) -> NothingInstallable:
    first = next((each for each in set_aside if each.hint), set_aside[0])
    # The error says all that there is to say of a lone skill.
    result = _result(Placement([], [], {}, {}), set_aside, warns=len(set_aside) > 1)
    return NothingInstallable(first, result)
