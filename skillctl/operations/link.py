"""link: let coding agents see the skills."""

from collections.abc import Iterable

from skillctl.base.names import as_list
from skillctl.base.results import Record, Result
from skillctl.engine.applying import change
from skillctl.links.choosing import checked_agents
from skillctl.store.layout import Store


class LinkedAgent(Record):
    name: str
    path: str | None
    mode: str


class Linked(Result):
    linked: list[LinkedAgent]


def link(
    store: Store, agents: Iterable[str], *, copy: bool = False, dry_run: bool = False
) -> Linked:
    """Give agents a link to each skill, or with `copy` a copy, now and from now on."""
    store.serve_this_project()
    mode, ids = "copy" if copy else "link", checked_agents(store, as_list(agents))
    change(store, "link", lambda plan: plan.lock.agents.update(dict.fromkeys(ids, mode)), dry_run)
    return Linked(linked=[LinkedAgent(name=a, path=store.agent_path(a), mode=mode) for a in ids])
