import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from skillctl.cli.options import BUDGET, DRY_RUN, EXACT_NAMES, SCENE
from skillctl.cli.parameters import argument, flag, option, takes
from skillctl.cli.session import Session, wrong_usage


@takes(SCENE, BUDGET)
def tools(session: Session, scene: str | None, budget: float | None) -> None:
    """List the tools of the trusted skills.

    A tool that could not be used now is listed with the reason.

    Examples:
        skillctl tools
        skillctl tools --scene review --budget 5
    """

    from skillctl.runtime.tools import verbs

    with _stdout_to_stderr():
        result = verbs.tools(session.store, scene=scene, budget=budget)
    if session.shows(result):
        found = sorted(result.tools + result.hidden, key=lambda each: (each.pack, each.name))
        session.out.table(
            [
                [
                    (tool.name, "dim" if tool.reason else "bold"),
                    (tool.pack, "dim"),
                    (tool.category, "dim"),
                    (tool.mode if scene and tool.mode else "", "cyan"),
                    (f"hidden: {tool.reason}", "yellow") if tool.reason else tool.description,
                ]
                for tool in found
            ],
            heading=("Tool", "Pack", "Group", "Mode", "Description"),
        )
        if not (found or result.untrusted):
            session.out.note("No skill has a tools.py or an mcp.json with tools in it.")


@takes(
    argument("tool", "TOOL", "A name from `skillctl tools`."),
    option("--args JSON", "Its arguments, as an object.", default="{}"),
    SCENE,
    BUDGET,
)
def call(session: Session, tool: str, args: str, scene: str | None, budget: float | None) -> None:
    """Run one tool of a trusted skill.

    Examples:
        skillctl call count_words --args '{"text": "one two"}'
    """
    from skillctl.runtime.tools import verbs
    from skillctl.runtime.tools.arguments import as_result_text

    try:
        values = json.loads(args)
    except ValueError as error:
        hint = """Write it like '{"key": 1}'."""
        raise wrong_usage(f"--args is not JSON ({error})", hint) from error
    with _stdout_to_stderr():
        called = verbs.call(session.store, tool, values, scene=scene, budget=budget)
    if session.shows(called):
        session.out.text(as_result_text(called.result))


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Send what a tool or its child prints to stderr, since it is no part of the result."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)


@takes(
    EXACT_NAMES,
    flag("--always", "Keep trusting it when it changes; for your own skills."),
    flag("--revoke", "End the trust."),
    DRY_RUN,
)
def trust(session: Session, names: list[str], always: bool, revoke: bool, dry_run: bool) -> None:
    """Allow a skill's tools.py and mcp.json to run.

    They run with all your rights. In `ask`, the skill may also choose its backend, model and tools.
    Trust is yours alone, covers the files as they are now, and lapses when they change, or when
    code or a file that git tracks is added.

    Examples:
        skillctl audit word-count && skillctl trust word-count
        skillctl trust word-count --revoke
    """
    from skillctl.operations import trust as operation

    result = operation.trust(session.store, names, always=always, revoke=revoke, dry_run=dry_run)
    if session.shows(result):
        for each in result.revoked:
            session.out.did("Revoked", "revoke", f"the trust in {each.name}")
        for skill in result.trusted:
            files = " and ".join(skill.files) or "it may choose its backend, model and tools"
            until = "" if always else ", until it changes"
            session.out.did("Trusted", "trust", f"{skill.name} ({files}){until}")
