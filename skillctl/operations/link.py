"""link and unlink: let coding agents see the skills, or stop that."""

from collections.abc import Iterable

from skillctl.agents.audience import settings_of
from skillctl.agents.detect import checked_agents, serving_path
from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import as_list, split_commas
from skillctl.base.results import Record, Result
from skillctl.engine.health.arrivals import warn_of_reach
from skillctl.engine.transaction import change
from skillctl.store.agents import find_agent, is_agent, known_agents
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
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
        warn_of_reach(store, linked=ids)
        warn_of_revoked(store)
    if store.whitelist.hides_any and not (selectors or on_demand):
        lasting = command("link", *ids, only=",".join(store.whitelist.patterns))
        message = f"the next command without the whitelist links every skill; {lasting} lasts"
        report.warn("not-whitelisted", message)
    linked = [LinkedAgent(name=a, path=serving_path(store, a, modes), mode=modes[a]) for a in ids]
    for each in linked:
        if plan.config_value(f"on-demand/{each.name}"):
            each.on_demand, each.permission = True, known_agents()[each.name].permission
    return Linked(linked=linked)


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
