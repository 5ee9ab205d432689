from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from skillctl.base.report import count, short_path
from skillctl.cli.options import DryRun, ExactNames
from skillctl.cli.output import Output
from skillctl.cli.problems import (
    Form,
    Format,
    annotation,
    choose_format,
    render_problem,
    sarif,
    with_place,
)
from skillctl.cli.session import Session
from skillctl.store.layout import CONFIG

if TYPE_CHECKING:
    from skillctl.operations.check import Verdicts

_MOST_WARNINGS = 20


def check(
    session: Session,
    allow_modified: Annotated[
        bool, typer.Option("--allow-modified", help="Accept edited skills.")
    ] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="Mend links, lock conflicts and your own skills' headers.")
    ] = False,
    form: Format = "text",
    dry_run: DryRun = False,
) -> None:
    """Check that the skills are intact and valid; for CI.

    It needs no network. The exit status is 3 if a skill is missing, stale, edited or invalid, has a
    high audit finding, lacks a skill that it requires, or breaks the policy.

    Examples:
        skillctl check
        skillctl check --fix
        skillctl check --format github
    """
    from skillctl.operations import check as operation

    choose_format(session.out, form)
    result = operation.check(session.store, allow_modified=allow_modified, fix=fix, dry_run=dry_run)
    if form == "sarif":
        session.out.data(**sarif(result.problems))
        session.conclude(result)
    else:
        session.present(result, lambda _: _render(session.out, result, form))


def _render(out: Output, result: "Verdicts", form: Form) -> None:
    for each in result.fixed:
        out.did("Mended:", "mend:", with_place(each))
    totals = Counter(each.severity for each in result.problems)
    shown = result.problems if out.verbose else result.problems[: totals["error"] + _MOST_WARNINGS]
    if form == "github":
        for each in result.problems:
            out.line(annotation(each))
    else:
        # The errors come last, next to the prompt.
        for each in sorted(shown, key=lambda each: each.severity == "error"):
            render_problem(out, each)
    found = ", ".join(count(totals[each], each) for each in ("error", "warning") if totals[each])
    more = " (-v shows them all)" if form == "text" and shown != result.problems else ""
    out.line(f"Checked {count(result.checked, 'skill')}: {found or 'nothing found'}{more}")


def approve(
    session: Session,
    names: ExactNames,
    dry_run: DryRun = False,
) -> None:
    """Have `check` accept a skill's audit findings and edits.

    A hash of its files goes in skillctl.toml, and `skillctl check` then passes it. Any change to
    the skill ends the approval.

    Examples:
        skillctl audit pdf; skillctl approve pdf
    """
    from skillctl.operations import approve as operation

    def render(result: operation.Approved) -> None:
        for each in result.approved:
            session.out.did("Approved", "approve", f"{each.name}, until it changes")
        if not dry_run:
            session.out.hint(f"Commit {short_path(session.store.root / CONFIG)}, which records it.")

    session.present(operation.approve(session.store, names, dry_run=dry_run), render)
