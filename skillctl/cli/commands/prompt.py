from typing import Annotated

import typer

from skillctl.base.report import count
from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.operations import prompt as operation


def prompt(
    session: Session,
    task: Annotated[
        str | None,
        typer.Option("--task", metavar="TEXT", help="List only the best skills for this task."),
    ] = None,
    max_tokens: Annotated[
        int | None,
        typer.Option(
            "--max-tokens",
            min=0,
            metavar="N",
            help="Leave out skills to stay within this many tokens.",
        ),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(
            "--write",
            metavar="FILE",
            help="Put the list in this file, or refresh the one that is there.",
        ),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Print the skills' names and descriptions, for a system prompt.

    Examples:
        skillctl prompt --task 'merge two PDFs' --max-tokens 500
        skillctl prompt --write AGENTS.md
    """

    def render(result: operation.Prompt) -> None:
        if result.changed:
            session.out.did("Wrote", "write", f"{count(len(result.skills), 'skill')} to {file}")
        elif file is not None:
            session.out.line(f"{file} is current")
        elif result.prompt:
            session.out.text(result.prompt)

    result = operation.prompt(
        session.store, task=task, max_tokens=max_tokens, write=file, dry_run=dry_run
    )
    session.present(result, render)
