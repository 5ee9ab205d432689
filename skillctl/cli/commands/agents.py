from typing import Annotated

import typer

from skillctl.cli.options import Copy, DryRun, complete_agent
from skillctl.cli.session import Session
from skillctl.cli.terminal import short_path
from skillctl.operations import link as linking

Agents = Annotated[
    list[str],
    typer.Argument(
        metavar="AGENT...", help="Ids from `skillctl agents`.", autocompletion=complete_agent
    ),
]


def link(session: Session, agents: Agents, copy: Copy = False, dry_run: DryRun = False) -> None:
    """Let agents see the skills, now and from now on.

    Each skill gets a link in the agent's own folder. The choice goes in the lock, and every later
    command keeps that folder in step.

    Examples:
        skillctl link claude-code codex
        skillctl link cursor --copy
        skillctl link claude-code -g
    """
    linked = linking.link(session.store, agents, copy=copy, dry_run=dry_run)
    session.out.data(linked=[{"name": a.id, "path": a.folder, "mode": a.mode} for a in linked])
    for agent in linked:
        where = f"{'copies' if copy else 'links'} in {short_path(agent.folder or '')}"
        session.out.did("Linked", "link", f"{agent.id} ({where})")


def unlink(session: Session, agents: Agents, dry_run: DryRun = False) -> None:
    """Take skillctl's links out of agents' folders.

    Examples:
        skillctl unlink cursor
    """
    unlinked = linking.unlink(session.store, agents, dry_run=dry_run)
    session.out.data(unlinked=[{"name": agent.id, "path": agent.folder} for agent in unlinked])
    for agent in unlinked:
        session.out.did("Unlinked", "unlink", agent.id)
    if not unlinked:
        session.out.line("Not linked, so there is nothing to do")


def agents(session: Session) -> None:
    """List the known agents, with those detected and linked.

    Examples:
        skillctl agents
        skillctl agents -g
    """
    found = linking.list_agents(session.store)
    session.out.data(
        agents=[
            {
                "name": each.agent.id,
                "title": each.agent.name,
                "path": each.folder,
                "detected": each.detected,
                "linked": each.mode is not None,
                "mode": each.mode,
            }
            for each in found
        ]
    )
    labels = {"link": "linked", "copy": "copied"}
    # Those that matter come last, next to the prompt.
    session.out.table(
        [
            [
                (each.agent.id, "bold" if each.mode or each.detected else ""),
                (labels[each.mode], "green") if each.mode else ("detected" * each.detected, "cyan"),
                (short_path(each.folder) if each.folder else "", "dim"),
            ]
            for each in sorted(found, key=lambda each: (each.mode is not None, each.detected))
        ]
    )
