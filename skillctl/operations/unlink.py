"""unlink: take skillctl's links and copies out of agents' folders."""

from collections.abc import Iterable

from skillctl.base import report
from skillctl.base.names import as_list
from skillctl.base.results import Record, Result
from skillctl.engine.transaction import change
from skillctl.links.serving import serving_folder
from skillctl.store.agents import find_agent
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import read_lock
from skillctl.store.plan import Plan


class UnlinkedAgent(Record):
    name: str
    path: str | None


class Unlinked(Result):
    unlinked: list[UnlinkedAgent]


def unlink(store: Store, agents: Iterable[str], *, dry_run: bool = False) -> Unlinked:
    """Stop giving the skills to these agents."""
    typed = as_list(agents)

    def fill(plan: Plan) -> list[str]:
        linked = plan.lock.agents
        ids = dict.fromkeys(each if each in linked else find_agent(each).id for each in typed)
        return [each for each in ids if linked.pop(each, None)]

    unlinked = change(store, "unlink", fill, dry_run)
    if unlinked and store.skill_names() != store.every_folder():
        message = "hidden skills keep their links until a command runs without the whitelist"
        report.warn("not-whitelisted", message)
    remaining = [] if dry_run else list(read_lock(store.root / LOCK).agents)
    for agent in unlinked:
        folder = serving_folder(store, agent, remaining)
        if sharers := [each for each in remaining if store.agent_folder(each) == folder]:
            message = f"{agent} still sees the skills: it shares a folder with {sharers[0]}"
            report.warn("shared-folder", message)
    return Unlinked(unlinked=[UnlinkedAgent(name=a, path=store.agent_path(a)) for a in unlinked])
