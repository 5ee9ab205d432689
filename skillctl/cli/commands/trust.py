from typing import Annotated

import typer

from skillctl.cli.options import DryRun, ExactNames
from skillctl.cli.session import Session
from skillctl.operations import trust as operation


def trust(
    session: Session,
    names: ExactNames,
    always: Annotated[
        bool,
        typer.Option("--always", help="Keep trusting it when it changes; for your own skills."),
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the trust.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Allow a skill's tools.py and mcp.json to run.

    They run with all your rights. Trust is yours alone, covers the files as they are now, and
    lapses when they change or code is added.

    Examples:
        skillctl audit word-count && skillctl trust word-count
        skillctl trust word-count --revoke
    """

    def render(result: operation.Trusted) -> None:
        for each in result.revoked:
            session.out.did("Revoked", "revoke", f"the trust in {each.name}")
        for skill in result.trusted:
            files = " and ".join(skill.files) or "it has no tools yet"
            until = "" if always else ", until it changes"
            session.out.did("Trusted", "trust", f"{skill.name} ({files}){until}")

    result = operation.trust(session.store, names, always=always, revoke=revoke, dry_run=dry_run)
    session.present(result, render)
