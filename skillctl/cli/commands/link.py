from typing import Any

from skillctl.base.report import short_path, some
from skillctl.base.results import Named
from skillctl.cli.options import COPY, DRY_RUN, NAMES, complete_agent
from skillctl.cli.output import Output, Span
from skillctl.cli.parameters import argument, flag, repeated, takes
from skillctl.cli.session import Session

_AGENTS = argument(
    "agents",
    "AGENT...",
    "Such as claude-code or codex; `skillctl agents` lists all.",
    autocompletion=complete_agent,
)


@takes(
    _AGENTS,
    repeated(
        "--only NAMES",
        "Link only these names or globs. '!NAME' leaves some out, and '*' links all.",
    ),
    flag(
        "--on-demand/--no-on-demand",
        "List one small skill that finds those that --only leaves out, or else all.",
        default=None,
    ),
    COPY,
    DRY_RUN,
)
def link(session: Session, agents: list[str], on_demand: bool | None = None, **flags: Any) -> None:
    """Let a coding agent see your skills.

    Each skill gets a link in the agent's own folder. The lock file records the agent, so the
    skills that you install later are linked too.

    Examples:
        skillctl link claude-code codex
        skillctl link codex --only 'react-*,pdf'
        skillctl link claude-code --on-demand --only pdf
        skillctl link cursor --copy
        skillctl link claude-code -g
    """
    from skillctl.operations import link as operation

    result = operation.link(session.store, agents, on_demand=on_demand, **flags)
    if session.shows(result):
        for agent in result.linked:
            what = "copies" if agent.mode == "copy" else "links"
            where = short_path(agent.path or "")
            how = " on demand" if agent.on_demand else ""
            session.out.did("Linked", "link", f"{agent.name}{how} ({what} in {where})")
            if on_demand and agent.permission:
                session.out.text(agent.permission)


@takes(_AGENTS, DRY_RUN)
def unlink(session: Session, agents: list[str], dry_run: bool) -> None:
    """Take skillctl's links out of agents' folders.

    Examples:
        skillctl unlink cursor
    """
    from skillctl.operations import link as operation

    result = operation.unlink(session.store, agents, dry_run=dry_run)
    if session.shows(result):
        for agent in result.unlinked:
            session.out.did("Unlinked", "unlink", agent.name)
        if not result.unlinked:
            session.out.line("Not linked, so there is nothing to do")


def agents(session: Session) -> None:
    """List the coding agents that can be linked, and their folders.

    Examples:
        skillctl agents
        skillctl agents -g
    """
    from skillctl.operations import agents as operation

    result = operation.agents(session.store)
    if session.shows(result):
        rows: list[list[Span]] = []
        # Those that matter come last, next to the prompt.
        for each in sorted(result.agents, key=lambda each: (each.linked, each.detected)):
            if each.mode:
                state = ("copied" if each.mode == "copy" else "linked", "green")
            else:
                state = ("detected" if each.detected else "", "cyan")
            name = (each.name, "bold" if each.mode or each.detected else "")
            rows.append([name, state, (short_path(each.path) if each.path else "", "dim")])
        session.out.table(rows, heading=("Agent", "State", "Folder for skills"))


@takes(NAMES, DRY_RUN)
def disable(session: Session, names: list[str], dry_run: bool) -> None:
    """Hide skills from your agents, for you alone.

    They stay installed and are still updated. The lock and skillctl.toml do not change.

    Examples:
        skillctl disable pdf 'react-*'
    """
    from skillctl.operations import disable as operation

    result = operation.disable(session.store, names, dry_run=dry_run)
    if session.shows(result):
        _render_switched(session.out, "disable", result.disabled)


@takes(NAMES, DRY_RUN)
def enable(session: Session, names: list[str], dry_run: bool) -> None:
    """Let your agents see disabled skills again.

    Examples:
        skillctl enable pdf
        skillctl enable '*'
    """
    from skillctl.operations import disable as operation

    result = operation.enable(session.store, names, dry_run=dry_run)
    if session.shows(result):
        _render_switched(session.out, "enable", result.enabled)


def _render_switched(out: Output, verb: str, skills: list[Named]) -> None:
    if skills:
        out.did(f"{verb.capitalize()}d", verb, some([each.name for each in skills], 20))
    else:
        out.line(f"Already {verb}d")
