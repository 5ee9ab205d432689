import os
from typing import Any

from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.cli.options import DRY_RUN
from skillctl.cli.parameters import argument, flag, option, takes
from skillctl.cli.session import Session
from skillctl.operations import new as operation


@takes(
    argument("name", "NAME", "Lower-case letters, digits and hyphens."),
    option("--description TEXT", "What it does, and when to use it."),
    flag("--tools", "Add a tools.py, for Python functions that a model can call."),
    flag("--role", "Make a role: a prompt with its own model, for `skillctl ask`."),
    flag("--examples", "Add a file for example requests, for `test` and for search."),
    DRY_RUN,
)
def new(
    session: Session, description: str | None, tools: bool, examples: bool, **flags: Any
) -> None:
    """Start a skill of your own, in the store.

    Examples:
        skillctl new deploy --description 'Ship a release to staging.'
        skillctl new reviewer --role --tools
    """
    result = operation.new(
        session.store, description=description, tools=tools, examples=examples, **flags
    )
    if session.shows(result):
        for file in result.files:
            session.out.did("Created", "create", short_path(os.path.join(result.path, file)))
        if description is None and not session.out.dry_run:
            session.out.hint("Write its description first: agents choose a skill by that alone.")
        if examples:
            test = command("test", result.name)
            session.out.hint(f"Fill each `query` with a user's request, then run {test}.")
        if tools:
            trust = command("trust", result.name, always=True)
            session.out.hint(f"{trust} lets its tools run while you edit them.")
