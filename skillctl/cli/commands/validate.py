from functools import partial
from typing import Annotated

import typer

from skillctl.cli.options import DryRun, FailOn, skill_argument
from skillctl.cli.problems import Format, choose_format, present_problems, render_findings
from skillctl.cli.render import render_diffs
from skillctl.cli.session import Session
from skillctl.cli.windows import expanded


def validate(
    session: Session,
    targets: Annotated[
        list[str] | None,
        skill_argument("[NAME|PATH]...", "Skills or folders; by default the store."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Be as strict as the Agent Skills spec's validator.")
    ] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="Mend the headers, where there is only one way to.")
    ] = False,
    form: Format = "text",
    dry_run: DryRun = False,
) -> None:
    """Check that skills will load in every agent.

    Run it on skills that you write; CI runs `check` on those that you use.

    The exit status is 3 if there is an error. A fix never changes what a skill means, and in the
    store it can be undone.

    Examples:
        skillctl validate
        skillctl validate ./my-skill --strict
        skillctl validate pdf --fix --dry-run
    """
    from skillctl.operations import validate as operation

    out = session.out

    def render(result: operation.Validated) -> None:
        for each in result.fixed:
            out.did("Fixed", "fix", each.name)
            if form == "text":
                render_diffs(out, each.diffs)
        render_findings(out, form, result)

    choose_format(out, form)
    result = operation.validate(
        session.store, expanded(targets or ()), strict=strict, fix=fix, dry_run=dry_run
    )
    present_problems(session, result, result.findings, form, render)


def audit(
    session: Session,
    targets: Annotated[
        list[str] | None,
        skill_argument("[NAME|PATH|SOURCE]...", "What to look at; by default the store."),
    ] = None,
    fail_on: FailOn = "high",
    form: Format = "text",
) -> None:
    """Look for risky content in skills, such as keys or hidden text.

    Run it to review someone else's skill before you use it; CI runs `check`.

    It runs nothing. It looks for known patterns, so a skill with no findings may still be unsafe.

    Examples:
        skillctl audit github:obra/superpowers
        skillctl audit --fail-on medium --format sarif
    """
    from skillctl.operations import audit as operation

    choose_format(session.out, form)
    result = operation.audit(session.store, expanded(targets or ()), fail_on=fail_on or "high")
    render = partial(render_findings, session.out, form)
    present_problems(session, result, result.findings, form, render)
