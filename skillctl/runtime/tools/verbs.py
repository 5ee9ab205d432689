"""tools and call: list the trusted skills' tools, and run one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.hints import arguments_for, command
from skillctl.base.results import Record, Result
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.loader import ToolLoader
from skillctl.runtime.tools.meta import describe, plain_name
from skillctl.runtime.tools.registry import SkillRegistry
from skillctl.runtime.tools.scene import Scene
from skillctl.store.layers import Layers
from skillctl.store.store import Store


class ListedTool(Record):
    name: str
    pack: str
    description: str
    tags: list[str]
    category: str
    cooldown_secs: float
    prerequisites: list[str]
    cost: float
    nexus_first: bool
    pillar: str
    skill: str | None
    parameters: dict[str, Any]
    # An available tool has its mode in the scene, and a hidden one the reason.
    mode: str | None = None
    reason: str | None = None


class UntrustedSkill(Record):
    name: str
    state: str
    reason: str


class ToolProblem(Record):
    message: str


class Tools(Result):
    tools: list[ListedTool]
    hidden: list[ListedTool]
    untrusted: list[UntrustedSkill]
    problems: list[ToolProblem]


class Called(Result):
    result: Any


@contextmanager
def open_gate(
    layers: Layers, scene: StrPath | None, budget: float | None
) -> Iterator[tuple[Gate, ToolLoader]]:
    """Open a gate on a registry of its own, and unload its tools when the block ends."""
    rules = Scene(scene, None, layers.store) if scene else None
    with closing(ToolLoader(layers, SkillRegistry())) as loader:
        yield Gate(loader.registry, rules, budget, loader), loader


def tools(store: Store, *, scene: StrPath | None = None, budget: float | None = None) -> Tools:
    """List the tools of the trusted skills."""
    with open_gate(Layers(store), scene, budget) as (gate, loader):
        found = sorted(gate.availability(), key=lambda each: (each.meta.pack, each.meta.name))
        return Tools(
            tools=[ListedTool(**describe(meta), mode=mode) for meta, mode, why in found if not why],
            hidden=[ListedTool(**describe(meta), reason=why) for meta, _, why in found if why],
            untrusted=[
                UntrustedSkill(name=name, state=verdict.state, reason=verdict.reason)
                for name, verdict in loader.verdicts.items()
                if verdict.state != "trusted"
            ],
            problems=[ToolProblem(message=each) for each in loader.faults + gate.problems()],
        )


def call(
    store: Store,
    tool: str,
    args: Any = None,
    *,
    scene: StrPath | None = None,
    budget: float | None = None,
) -> Called:
    """Run one tool of a trusted skill, with a dict of arguments."""
    from skillctl.runtime.tools.arguments import as_json

    def may_serve_it(server: str) -> bool:
        return tool.lstrip("_").startswith(plain_name(server).strip("_"))

    with open_gate(Layers(store), scene, budget) as (gate, loader):
        loader.wants_server = may_serve_it
        # What else failed to load matters only if this tool is not there.
        loader.warns_of_faults = False
        try:
            return Called(result=as_json(gate.call(tool, {} if args is None else args)))
        except SkillError as error:
            if loader.registry.get_skill(tool) is None:
                for fault in loader.faults:
                    report.warn("tool-problem", fault)
                error.hint = " ".join([error.hint, *_why_tools_are_missing(loader)])
            raise


def _why_tools_are_missing(loader: ToolLoader) -> Iterator[str]:
    if untrusted := [name for name, each in loader.verdicts.items() if each.state != "trusted"]:
        trust = command("trust", *arguments_for(untrusted))
        yield f"The tools of {report.some(untrusted)} are loaded only after {trust}."
    if loader.faults:
        yield f"Some failed to load; {command('tools')} says why."
