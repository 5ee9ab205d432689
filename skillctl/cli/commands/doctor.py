from functools import partial
from typing import Annotated

import typer

from skillctl.base.hints import arguments_for, command
from skillctl.base.report import some
from skillctl.cli.options import DryRun
from skillctl.cli.output import Output
from skillctl.cli.problems import render_problem
from skillctl.cli.session import Session
from skillctl.operations import doctor as operation


def doctor(
    session: Session,
    fix: Annotated[
        bool, typer.Option("--fix", help="Mend the links, and merge a lock that has conflicts.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Explain why an agent cannot see a skill.

    Run it on your own machine when a skill does not show up; CI runs `check`.

    The exit status is 3 while an error is left.

    Examples:
        skillctl doctor
        skillctl doctor --fix
    """
    result = operation.doctor(session.store, fix=fix, dry_run=dry_run)
    session.present(result, partial(_render, session.out))


def _render(out: Output, result: operation.Diagnosis) -> None:
    for each in result.fixed:
        out.did("Mended:", "mend:", each.message)
    for each in result.problems:
        render_problem(out, each)
    if not result.problems and not result.fixed:
        out.line("No problems found")
    if result.disabled:
        enable = command("enable", *arguments_for(result.disabled))
        out.hint(f"You have disabled {some(result.disabled)}; {enable} undoes that.")
