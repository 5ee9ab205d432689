import json
from collections.abc import Iterator
from typing import Annotated

import typer

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.cli.session import Session, wrong_usage
from skillctl.cli.toolbox import Budget, SceneName, open_gate, strays_to_stderr
from skillctl.runtime.tools.childserver import server_prefix
from skillctl.runtime.tools.loader import ToolLoader
from skillctl.runtime.tools.meta import describe


def tools(session: Session, scene: SceneName = None, budget: Budget = None) -> None:
    """List the tools of the trusted skills.

    A tool that could not be used now is listed with the reason.

    Examples:
        skillctl tools
        skillctl tools --scene review --budget 5
    """
    out = session.out
    with strays_to_stderr(), open_gate(session, scene, budget) as (gate, loader):
        found = sorted(gate.availability(), key=lambda each: (each.meta.pack, each.meta.name))
        withheld = {name: v for name, v in loader.verdicts.items() if v.state != "trusted"}
        problems = loader.faults + gate.problems()
    if out.as_json:
        out.data(
            tools=[describe(meta) | {"mode": mode} for meta, mode, hidden in found if not hidden],
            hidden=[describe(meta) | {"reason": hidden} for meta, _, hidden in found if hidden],
            untrusted=[{"name": name, **verdict._asdict()} for name, verdict in withheld.items()],
            problems=[{"message": problem} for problem in problems],
        )
    out.table(
        [
            [
                (meta.name, "dim" if hidden else "bold"),
                (meta.pack, "dim"),
                (mode or "" if scene else "", "cyan"),
                (f"hidden: {hidden}", "yellow") if hidden else meta.description,
            ]
            for meta, mode, hidden in found
        ]
    )
    if not (found or withheld or out.as_json):
        out.note("No skill has a tools.py or an mcp.json with tools in it.")


def call(
    session: Session,
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="A name from `skillctl tools`.")],
    arguments: Annotated[
        str, typer.Option("--args", metavar="JSON", help="Its arguments, as an object.")
    ] = "{}",
    scene: SceneName = None,
    budget: Budget = None,
) -> None:
    """Run one tool of a trusted skill.

    Examples:
        skillctl call count_words --args '{"text": "one two"}'
    """
    from skillctl.runtime.tools.arguments import as_json, as_result_text

    try:
        values = json.loads(arguments)
    except ValueError as error:
        raise wrong_usage(
            f"--args is not JSON ({error})", """Write it like '{"key": 1}'."""
        ) from error
    with strays_to_stderr(), open_gate(session, scene, budget) as (gate, loader):
        loader.wants_server = lambda server: tool.startswith(server_prefix(server))
        try:
            result = as_json(gate.call(tool, values))
        except SkillError as error:
            if loader.registry.get_skill(tool) is None:
                error.hint = " ".join([error.hint, *_why_tools_are_missing(loader)])
            raise
    session.out.data(result=result)
    session.out.line(as_result_text(result))


def _why_tools_are_missing(loader: ToolLoader) -> Iterator[str]:
    if untrusted := [name for name, each in loader.verdicts.items() if each.state != "trusted"]:
        yield f"The tools of {report.some(untrusted)} wait for `skillctl trust`."
    if loader.faults:
        yield "Some failed to load; `skillctl tools` says why."
