"""link and unlink: let coding agents see the skills, or stop that."""

from collections.abc import Iterable
from functools import partial

from skillctl.agents.assignment import Assignment, warn_of_whole_plugins
from skillctl.agents.audience import Audience, settings_of, warn_of_per_user
from skillctl.agents.detect import checked_agents, serving_path
from skillctl.agents.folders import agent_folders
from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import as_list, split_commas
from skillctl.base.results import Record, Result
from skillctl.engine.health.arrivals import warn_of_linked
from skillctl.engine.transaction import change
from skillctl.store.agents import find_agent, is_agent, known_agents
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.lookup import find_skills
from skillctl.store.revoked import warn_of_revoked
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class LinkedAgent(Record):
    name: str
    path: str | None
    mode: str
    on_demand: bool = False
    # What the agent needs before its model may search and read unasked. skillctl writes none of it.
    permission: str | None = None


class Linked(Result):
    linked: list[LinkedAgent]


def link(
    store: Store,
    agents: Iterable[str],
    *,
    only: Iterable[str] = (),
    on_demand: bool | None = None,
    copy: bool = False,
    dry_run: bool = False,
) -> Linked:
    """Give agents a link to each skill, or with `copy` a copy, now and from now on.

    With `only`, they get just the skills that these selectors match. With `on_demand`, they
    reach the others through one small skill; None leaves that as it is.
    """
    store.serve_this_project()
    selectors = [one for each in as_list(only) for one in split_commas(each) if one]
    strays = [each for each in as_list(agents) if not is_agent(each)]
    if selectors and strays and set(strays) <= set(store.skill_names()):
        hint = f"Join skills with commas: --only {','.join([*selectors, *strays])}"
        raise SkillError("unknown-agent", f"'{strays[0]}' is a skill, not an agent", hint)
    ids = checked_agents(store, as_list(agents))
    if selectors and all(each.startswith("!") for each in selectors):
        selectors.insert(0, "*")

    is_narrowed = bool(selectors or on_demand)

    def fill(plan: Plan) -> Plan:
        if store.skill_names(plan.lock.skills) or "*" not in selectors:
            find_skills(store, selectors, or_locked=True, inner=True)
        for agent in ids:
            # Narrowing an agent's skills is no reason to turn its copies into links.
            if copy or not (selectors or on_demand is not None) or agent not in plan.lock.agents:
                plan.lock.agents[agent] = "copy" if copy else "link"
            if selectors:
                plan.set_config(f"agents/{agent}", selectors)
            elif on_demand and plan.config.agents.get(agent) == ["*"]:
                plan.set_config(f"agents/{agent}", None)
            is_on = agent in plan.config.on_demand if on_demand is None else on_demand
            plan.set_config(f"on-demand/{agent}", is_on or None)
        return plan

    plan = change(store, "link", fill, dry_run, needs_links=True)
    modes = plan.lock.agents
    if not dry_run:
        _warn_of_surprises(store, plan.lock, ids, is_narrowed)
    linked = [LinkedAgent(name=a, path=serving_path(store, a, modes), mode=modes[a]) for a in ids]
    for each in linked:
        if plan.config_value(f"on-demand/{each.name}"):
            each.on_demand, each.permission = True, known_agents()[each.name].permission
    return Linked(linked=linked)


def _warn_of_surprises(store: Store, lock: Lock, ids: list[str], is_narrowed: bool) -> None:
    assignment = Assignment(store, lock)
    for folder in agent_folders(store, lock.agents, {}):
        if is_narrowed and not set(ids).isdisjoint(folder.readers):
            given = set(assignment.chosen(folder.readers, assignment.skills))
            if assignment.on_demand.isdisjoint(folder.readers):
                _warn_of_needs(store, given)
            if folder.takes_whole:
                warn_of_whole_plugins(store, lock, assignment.skills.keys() - given)
    audience = Audience(store, lock)
    for agent in ids if is_narrowed else ():
        warn_of_per_user(store, agent, partial(audience.left_out, agent))
    for _, message in audience.leaks():
        report.warn("shared-folder", message)
    warn_of_linked(store, ids)
    warn_of_revoked(store)
    if store.whitelist.hides_any and not is_narrowed:
        lasting = command("link", *ids, only=",".join(store.whitelist.patterns))
        message = f"the next command without the whitelist links every skill; {lasting} lasts"
        report.warn("not-whitelisted", message)


def _warn_of_needs(store: Store, given: set[str]) -> None:
    from skillctl.engine.needs.installed import stored_needs

    required_by: dict[str, list[str]] = {}
    with stored_needs(store) as needs:
        for name in sorted(given):
            for required in sorted(needs.required_skills(name) - given):
                required_by.setdefault(required, []).append(name)
    for required, names in required_by.items():
        verb = "need" if len(names) > 1 else "needs"
        report.warn("still-needed", f"{report.some(names)} {verb} {required}; add it to --only")


class UnlinkedAgent(Record):
    name: str
    path: str | None


class Unlinked(Result):
    unlinked: list[UnlinkedAgent]


def unlink(store: Store, agents: Iterable[str], *, dry_run: bool = False) -> Unlinked:
    """Stop giving the skills to these agents."""
    typed = [one for each in as_list(agents) for one in each.split(",")]

    def fill(plan: Plan) -> list[str]:
        linked = plan.lock.agents
        ids = dict.fromkeys(each if each in linked else find_agent(each).id for each in typed)
        for agent in ids:
            plan.set_config(f"on-demand/{agent}", None)
        return [each for each in ids if linked.pop(each, None)]

    unlinked = change(store, "unlink", fill, dry_run, needs_links=True)
    if unlinked and store.skill_names() != store.every_folder():
        message = "hidden skills keep their links until a command runs without the whitelist"
        report.warn("not-whitelisted", message)
    remaining = [] if dry_run else list(read_lock(store.root / LOCK).agents)
    for agent in unlinked:
        if agent not in known_agents():
            continue
        reads = [folder for folder, _ in settings_of(store, agent).fixed_folders()]
        if sharers := [each for each in remaining if store.agent_folder(each) in reads]:
            message = f"{agent} still sees the skills: it shares a folder with {sharers[0]}"
            report.warn("shared-folder", message)
    paths = {agent: serving_path(store, agent, linked=()) for agent in unlinked}
    return Unlinked(unlinked=[UnlinkedAgent(name=a, path=path) for a, path in paths.items()])
