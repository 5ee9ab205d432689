from typing import Annotated

import typer

from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.cli.terminal import short_path
from skillctl.operations import new as creating


def new(
    session: Session,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="Lower-case letters, digits and hyphens.")
    ],
    description: Annotated[
        str | None,
        typer.Option("--description", metavar="TEXT", help="What it does, and when to use it."),
    ] = None,
    tools: Annotated[bool, typer.Option("--tools", help="Add a tools.py.")] = False,
    role: Annotated[
        bool, typer.Option("--role", help="Make it a role, with a skill.json.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Start a skill of your own, in the store.

    Examples:
        skillctl new deploy --description 'Ship a release to staging.'
        skillctl new reviewer --role --tools
    """
    out = session.out
    name, files = creating.new(
        session.store, name, description, tools=tools, role=role, dry_run=dry_run
    )
    out.data(name=name, path=session.store.root / name, files=files)
    for file in files:
        out.did("Created", "create", short_path(session.store.root / name / file))
    if tools and not out.as_json:
        out.hint(f"`skillctl trust {name} --always` lets its tools run while you edit them.")
