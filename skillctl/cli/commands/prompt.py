from typing import Any

from skillctl.base.report import count
from skillctl.cli.options import DRY_RUN
from skillctl.cli.parameters import option, takes
from skillctl.cli.session import Session
from skillctl.operations import prompt as operation


@takes(
    option("--task TEXT", "List only the best skills for this task."),
    option("--max-tokens N", "Leave out skills to stay within this many tokens.", int, min=0),
    option("--write FILE", "Put the list in this file, or refresh the one that is there."),
    DRY_RUN,
)
def prompt(session: Session, write: str | None, **flags: Any) -> None:
    """Print the skills' names and descriptions, for a system prompt.

    Examples:
        skillctl prompt --task 'merge two PDFs' --max-tokens 500
        skillctl prompt --write AGENTS.md
    """
    result = operation.prompt(session.store, write=write, **flags)
    if session.shows(result):
        if result.changed:
            session.out.did("Wrote", "write", f"{count(len(result.skills), 'skill')} to {write}")
        elif write is not None:
            session.out.line(f"{write} is current")
        elif result.prompt:
            session.out.text(result.prompt)
