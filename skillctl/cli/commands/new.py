import os
from typing import Annotated

import typer

from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.operations import new as operation


def new(
    session: Session,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="Lower-case letters, digits and hyphens.")
    ],
    description: Annotated[
        str | None,
        typer.Option("--description", metavar="TEXT", help="What it does, and when to use it."),
    ] = None,
    tools: Annotated[
        bool,
        typer.Option("--tools", help="Add a tools.py, for Python functions that a model can call."),
    ] = False,
    role: Annotated[
        bool,
        typer.Option(
            "--role", help="Make a role: a prompt with its own model, for `skillctl ask`."
        ),
    ] = False,
    examples: Annotated[
        bool,
        typer.Option(
            "--examples", help="Add a file for example requests, for `test` and for search."
        ),
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Start a skill of your own, in the store.

    Examples:
        skillctl new deploy --description 'Ship a release to staging.'
        skillctl new reviewer --role --tools
    """

    def render(result: operation.Created) -> None:
        for file in result.files:
            session.out.did("Created", "create", short_path(os.path.join(result.path, file)))
        if description is None and not dry_run:
            session.out.hint("Write its description first: agents choose a skill by that alone.")
        if examples:
            test = command("test", result.name)
            session.out.hint(f"Fill each `query` with a user's request, then run {test}.")
        if tools:
            trust = command("trust", result.name, always=True)
            session.out.hint(f"{trust} lets its tools run while you edit them.")

    result = operation.new(
        session.store, name, description, tools=tools, role=role, examples=examples, dry_run=dry_run
    )
    session.present(result, render)
