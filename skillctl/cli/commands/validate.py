from typing import Any

from skillctl.cli.options import DRY_RUN, FAIL_ON, skill_argument
from skillctl.cli.parameters import flag, takes
from skillctl.cli.problems import FORMAT, Form, choose_format, render_findings, shows_problems
from skillctl.cli.render import render_diffs
from skillctl.cli.session import Session
from skillctl.cli.windows import expanded
from skillctl.formats.model import Severity


@takes(
    skill_argument("targets", "[NAME|PATH]...", "Skills or folders; by default the store."),
    flag("--strict", "Be as strict as the Agent Skills spec's validator."),
    flag("--fix", "Mend the headers, where there is only one way to."),
    FORMAT,
    DRY_RUN,
)
def validate(session: Session, targets: list[str], form: Form, **flags: Any) -> None:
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
    choose_format(out, form)
    result = operation.validate(session.store, expanded(targets), **flags)
    if shows_problems(session, result, result.findings, form):
        for each in result.fixed:
            out.did("Fixed", "fix", each.name)
            if form == "text":
                render_diffs(out, each.diffs)
        render_findings(out, form, result)


@takes(
    skill_argument("targets", "[NAME|PATH|SOURCE]...", "What to look at; by default the store."),
    FAIL_ON.replace(default="high"),
    FORMAT,
)
def audit(session: Session, targets: list[str], fail_on: Severity, form: Form) -> None:
    """Look for risky content in skills, such as keys or hidden text.

    Run it to review someone else's skill before you use it; CI runs `check`.

    It runs nothing. It looks for known patterns, so a skill with no findings may still be unsafe.

    Examples:
        skillctl audit github:obra/superpowers
        skillctl audit --fail-on medium --format sarif
    """
    from skillctl.operations import audit as operation

    choose_format(session.out, form)
    result = operation.audit(session.store, expanded(targets), fail_on=fail_on)
    if shows_problems(session, result, result.findings, form):
        render_findings(session.out, form, result)
