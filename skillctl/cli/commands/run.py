from typing import Annotated

import typer

from skillctl.base.errors import SkillError
from skillctl.cli.options import Name
from skillctl.cli.session import Session
from skillctl.runtime.scripts import launch, running
from skillctl.store.layers import Layers


def run(
    session: Session,
    name: Name,
    script: Annotated[
        str, typer.Argument(metavar="SCRIPT", help="A Python, shell or Node script.")
    ],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS...]", help="Passed to the script.")
    ] = None,
    mounts: Annotated[
        list[str] | None,
        typer.Option("--mount", metavar="PATH", help="Grant a path; PATH:ro for reading only."),
    ] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option("--env", metavar="NAME", help="Grant a variable, or NAME=VALUE."),
    ] = None,
    network: Annotated[bool, typer.Option("--network", help="Grant the network.")] = False,
    timeout: Annotated[
        float,
        typer.Option("--timeout", min=0, metavar="SECONDS", help="End it after this; 0 for never."),
    ] = running.DEFAULT_TIMEOUT,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run it with all your files and network in reach.")
    ] = False,
) -> None:
    """Run a skill's script in a sandbox.

    It sees its own skill, read-only, and a private working folder that persists: no other skill,
    home folder, secret or network, unless granted. Its output and exit status pass through.
    -v says where the working folder is.

    Examples:
        skillctl run tidy-csv scripts/tidy.py < messy.csv
        skillctl run pdf scripts/fill.py --mount . -- "$PWD/form.pdf"
    """
    grants = launch.Grants(mounts or (), variables or (), network, not no_sandbox)
    status = running.run(
        launch.prepare(Layers(session.store), name, script, arguments or (), grants), timeout
    )
    session.status = running.TIMED_OUT if status is None else status
    if status is None:
        message = f"{script} timed out after {timeout:g} s, and was ended"
        session.out.error(SkillError("timeout", message, "Allow more with --timeout."))
