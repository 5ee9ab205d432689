"""What agents will make of the store's skills. `install`, `update` and `doctor` all ask here."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import arguments_for, command
from skillctl.base.names import fold
from skillctl.base.results import Problem, skill_problem
from skillctl.checks.agent_rules import AgentRule, broken_rules
from skillctl.checks.header_rules import why_unloadable
from skillctl.formats.header import ROLE_JSON, SKILL_MD, read_header
from skillctl.formats.model import Header
from skillctl.links.agents import agents_in_use
from skillctl.store import scan
from skillctl.store.agents import known_agents
from skillctl.store.scan import Scanner, StoredSkill
from skillctl.store.store import Store

_MOST_LINES = 3


class AgentVisibility:
    """Judges a store's skills for the agents that read them."""

    def __init__(
        self, store: Store, headers: Mapping[str, Header], agents: Collection[str]
    ) -> None:
        """`headers` are those of all the store's skills."""
        self._store, self._agents = store, agents
        self._holders: dict[str, list[str]] = {}
        for name, header in sorted(headers.items()):
            if header.file.lower() != ROLE_JSON:
                self._holders.setdefault(fold(header.name or name), []).append(name)

    def rules(self, name: str, header: Header, tree: Tree) -> list[AgentRule]:
        return broken_rules(name, header, tree, self._agents)

    def shared_names(self, concerning: Collection[str] | None = None) -> Iterator[Problem]:
        for declared, names in self._holders.items():
            if len(names) > 1 and (concerning is None or any(n in concerning for n in names)):
                misnamed = [name for name in names if fold(name) != declared]
                yield self._listed_twice(
                    misnamed[0],
                    f"{report.some(names)} have the same name, '{declared}', in their headers, "
                    "so an agent lists it twice or drops one",
                    f"{command('validate --fix', *misnamed)} names each after its folder.",
                )

    def inner_skills(self, name: str, tree: Tree) -> Iterator[Problem]:
        """Tell of the skills inside this one. While no agent is linked, any may come."""
        paths = [p for p in tree if p.endswith(f"/{SKILL_MD}") and "/." not in f"/{p}"]
        readers = [
            agent.name
            for agent in (known_agents().values() if paths else ())
            if agent.lists_nested and (agent.id in self._agents or not self._agents)
        ]
        inner = dict(_declared_names(tree, paths)) if readers else {}
        if not inner:
            return
        twice = [path for path, declared in inner.items() if fold(declared) in self._holders]
        others = [path for path in inner if path not in twice]
        kinds = {"listed twice": twice, "that you did not install": others}
        details = [f"{len(ps):,} {kind} ({report.some(ps, 2)})" for kind, ps in kinds.items() if ps]
        yield self._listed_twice(
            name,
            f"{', '.join(readers)} will also list the skills inside {name}: {'; '.join(details)}",
            f"To avoid that, remove {name} or delete those files from it.",
        )

    def _listed_twice(self, name: str, message: str, hint: str) -> Problem:
        return skill_problem("listed-twice", "warning", self._store.root / name, message, hint)


def _declared_names(tree: Tree, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    for path in sorted(paths):
        folder = path.rpartition("/")[0]
        with suppress(SkillError, OSError):
            yield folder, read_header({SKILL_MD: tree[path]}).name or folder.rpartition("/")[2]


def warn_of_visibility(
    store: Store,
    arrived: Mapping[str, Tree],
    agents: Iterable[str] = (),
    known: Mapping[str, Header | None] = {},
) -> None:
    """Warn of what agents will make of skills that just came.

    `agents` are about to be linked, and `known` has the headers that were read already.
    """
    if not arrived:
        return
    headers, unloadable = {}, []
    for name, tree in arrived.items():
        with suppress(SkillError, OSError):
            header = known.get(name)
            headers[name] = header if header and header.file in tree else read_header(tree)
            unloadable += [name] if why_unloadable(headers[name], tree) else []
    if unloadable:
        message = f"some agents will skip {report.some(unloadable)}, for a malformed header"
        fix = command("validate --fix", *arguments_for(unloadable))
        report.warn("strict-header", f"{message}; {fix} mends that")
    linked = {*agents, *agents_in_use(store)}
    visibility = AgentVisibility(store, _other_headers(store, arrived) | headers, linked)
    broken: dict[str, tuple[AgentRule, list[str]]] = {}
    twice = list(visibility.shared_names(headers))
    for name, header in headers.items():
        if header.file.lower() != ROLE_JSON:
            twice += visibility.inner_skills(name, arrived[name])
            for rule in visibility.rules(name, header, arrived[name]):
                broken.setdefault(rule.id, (rule, []))[1].append(name)
    for rule, names in broken.values():
        report.warn("agent-rule", f"{rule.about(report.some(names))}. {rule.hint}")
    for each in twice[:_MOST_LINES]:
        report.warn("listed-twice", f"{each.message}. {each.hint}")
    if rest := [str(each.skill) for each in twice[_MOST_LINES:]]:
        report.warn("listed-twice", f"likewise {report.some(rest)}; see {command('doctor')}")


def _other_headers(store: Store, arrived: Collection[str]) -> dict[str, Header]:
    with scan.recalling(Scanner(store)) as scanner:
        scanner.readings = {n: scanner.read(n) for n in store.skill_names() if n not in arrived}
    results = (reading.result for reading in scanner.readings.values())
    return {each.name: each.header for each in results if isinstance(each, StoredSkill)}
