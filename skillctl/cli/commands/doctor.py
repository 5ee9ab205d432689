import os
from typing import Annotated

import typer

from skillctl.cli.options import DryRun
from skillctl.cli.session import CHECK_FAILED, Session
from skillctl.operations import doctor as operation


def doctor(
    session: Session,
    fix: Annotated[bool, typer.Option("--fix", help="Mend the links.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Explain why an agent cannot see a skill.

    The exit status is 3 while an error is left.

    Examples:
        skillctl doctor
        skillctl doctor --fix
    """
    out = session.out
    problems, fixed = operation.doctor(session.store, fix=fix, dry_run=dry_run)
    out.data(
        problems=[each._asdict() for each in problems], fixed=[each._asdict() for each in fixed]
    )
    here = os.path.join(os.getcwd(), "")
    for each in fixed:
        out.did("Mended:", "mend:", each.message.removeprefix(here))
    for each in problems:
        style = "red" if each.severity == "error" else "yellow"
        out.line((f"{each.severity}:", style), f" {each.message.removeprefix(here)}")
        out.line((f"  {each.hint}", "dim"))
    if not problems and not fixed:
        out.line("No problems found")
    if any(each.severity == "error" for each in problems):
        session.status = CHECK_FAILED
