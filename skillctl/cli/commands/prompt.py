from pathlib import Path
from typing import Annotated

import typer

from skillctl.base.report import count
from skillctl.cli.describe import named
from skillctl.cli.options import DryRun
from skillctl.cli.session import Session
from skillctl.formats.tokens import estimate_tokens
from skillctl.operations.prompt import write_block
from skillctl.runtime.library.library import Library
from skillctl.runtime.library.prompt import chosen_skills, skills_block


def prompt(
    session: Session,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TEXT", help="Only the best skills for this.")
    ] = None,
    max_tokens: Annotated[
        int | None,
        typer.Option("--max-tokens", min=0, metavar="N", help="Stay within this budget."),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option("--write", metavar="FILE", help="Keep the block current in a file."),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Print the block of skills for a system prompt.

    Examples:
        skillctl prompt --task 'merge two PDFs' --max-tokens 500
        skillctl prompt --write AGENTS.md
    """
    out = session.out
    session.layers.recalled_view()
    skills = chosen_skills(Library(session.layers), task, max_tokens)
    block = skills_block(skills)
    out.data(prompt=block, skills=named(skills), tokens=estimate_tokens(block))
    if file is None:
        if block:
            out.line(block)
        return
    changed = write_block(Path(file).expanduser(), block, session.store.root, dry_run=dry_run)
    out.data(path=Path(file).absolute(), changed=changed)
    if changed:
        out.did("Wrote", "write", f"{count(len(skills), 'skill')} to {file}")
    else:
        out.line(f"{file} is current")
