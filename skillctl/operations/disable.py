"""disable and enable: hide skills from agents, the prompt and the runtime, for this person only."""

from collections.abc import Iterable

from skillctl.agents.folders import agent_folders
from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import as_list, is_among, plugin_of, top_of
from skillctl.base.results import Named, Result, named
from skillctl.engine.health.arrivals import warn_of_reach
from skillctl.engine.needs.dependents import Dependents
from skillctl.engine.transaction import change
from skillctl.sources.git.worktree import tracked_names
from skillctl.store.holdings import holdings
from skillctl.store.lookup import find_skills
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Disabled(Result):
    # Those that were not so already.
    disabled: list[Named]


def disable(store: Store, names: Iterable[str], *, dry_run: bool = False) -> Disabled:
    """Hide skills from agents, the prompt and the runtime, for this person only."""
    typed = as_list(names)
    if store.is_an_agents_own:
        message = "agents read this store itself, so a skill in it cannot be hidden from them"
        raise SkillError(
            "not-allowed", message, f"{command('archive', *typed)} puts it out of sight."
        )

    def fill(plan: Plan) -> Plan:
        found = find_skills(store, typed, or_locked=True, inner=True)
        plan.names = [each.name for each in found if not is_among(each.name, plan.disabled)]
        plan.disabled.update(plan.names)
        return plan

    plan = change(store, "disable", fill, dry_run)
    for folder in agent_folders(store, plan.lock.agents, {}):
        if tracked := sorted(tracked_names(folder.path).intersection(plan.names)):
            paths = report.some([report.short_path(folder.path / name) for name in tracked])
            advice = "commit the deletion only if your team should lose it too"
            report.warn("tracked-link", f"git tracks {paths}; {advice}")
    if plan.names and not dry_run:
        warn_of_reach(store, plan.names)
    dependents = Dependents(store, plan.lock.skills, plan.names)
    dependents.warn(plan.disabled, f"{command('undo')} undoes this")
    return Disabled(disabled=named(plan.names))


class Enabled(Result):
    # Those that were not so already.
    enabled: list[Named]


def enable(store: Store, names: Iterable[str], *, dry_run: bool = False) -> Enabled:
    """Let agents see disabled skills again."""
    typed = as_list(names)

    def fill(plan: Plan) -> Plan:
        found = {each.name for each in find_skills(store, typed, or_locked=True, inner=True)}
        for top in plan.disabled.intersection(map(plugin_of, found)) - found:
            # The plugin's other skills stay off.
            plan.disabled = plan.disabled - {top} | holdings(store, [top]).folders.keys()
        plan.names = sorted(each for each in plan.disabled if is_among(each, found))
        for name in plan.names:
            plan.reuse(top_of(name))
        plan.disabled.difference_update(plan.names)
        return plan

    plan = change(store, "enable", fill, dry_run)
    return Enabled(enabled=named(plan.names))
