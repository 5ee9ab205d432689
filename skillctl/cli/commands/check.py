from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from skillctl.base.report import count, short_path
from skillctl.base.results import Problem
from skillctl.cli.options import DRY_RUN, EXACT_NAMES, RECURSIVE
from skillctl.cli.output import Output
from skillctl.cli.parameters import flag, option, takes
from skillctl.cli.problems import (
    FORMAT,
    Form,
    annotation,
    choose_format,
    render_problem,
    shows_problems,
    summaries,
    with_place,
)
from skillctl.cli.session import Session
from skillctl.cli.terminal import width_of, wrap
from skillctl.store.layout import CONFIG

if TYPE_CHECKING:
    from skillctl.operations.check import Verdicts

# All but the errors fit in 15 lines. The two counts at the end may take three of them.
_LINES_FOR_WARNINGS = 12
# GitHub shows no more for one step.
_MOST_ANNOTATIONS = 10


@takes(
    flag("--allow-modified", "Accept edited skills."),
    flag("--fix", "Mend links, lock conflicts and your own skills' headers."),
    RECURSIVE,
    FORMAT,
    DRY_RUN,
)
def check(session: Session, form: Form, **flags: Any) -> None:
    """Check that the skills are intact and valid; for CI.

    Run it in CI: it covers `status --check`, `validate` and `audit`.

    It needs no network. The exit status is 3 if a skill is missing, stale, edited or invalid, has a
    high audit finding, lacks a skill that it requires, or breaks the policy.

    Examples:
        skillctl check
        skillctl check --fix
        skillctl check --format github
    """
    from skillctl.operations import check as operation

    choose_format(session.out, form)
    result = operation.check(session.store, **flags)
    # Code scanning would make an alert of each note.
    problems = [each for each in result.problems if each.severity != "note"]
    if shows_problems(session, result, problems, form):
        _render(session.out, form, result)


def _render(out: Output, form: Form, result: "Verdicts") -> None:
    if result.stores and form == "text":
        for each_store in result.stores:
            out.line((short_path(str(each_store.path)), "bold"))
            _render(out, form, each_store)
        if len(result.stores) > 1:
            failing = sum(not each.ok for each in result.stores)
            out.line(f"Checked {count(len(result.stores), 'store')}: {failing or 'none'} failed")
        return
    for each in result.fixed:
        out.did("Mended:", "mend:", with_place(each))
    errors = [each for each in result.problems if each.severity == "error"]
    grades = ("warning", "note") if out.verbose else ("warning",)
    others = [each for each in result.problems if each.severity in grades]
    warnings = [each for each in others if out.verbose or not each.is_for_author]
    if form == "github":
        shown = warnings if out.verbose else warnings[:_MOST_ANNOTATIONS]
        for each in (*errors, *shown):
            out.line(annotation(each))
    else:
        shown = warnings if out.verbose else _fitting(summaries(warnings))
        # The errors come last, next to the prompt.
        for each in (*shown, *errors):
            render_problem(out, each)
    if remarks := [each for each in others if each.is_for_author and not out.verbose]:
        skills = count(len({each.skill for each in remarks}), "unedited skill")
        out.line((f"{count(len(remarks), 'remark')} for the authors of {skills}", "dim"))
    totals = {"error": len(errors), "warning": sum(e.severity == "warning" for e in warnings)}
    found = ", ".join(count(total, word) for word, total in totals.items() if total)
    more = " (-v shows all)" if shown != others else ""
    nothing = "nothing to do" if others else "nothing found"
    out.line(f"Checked {count(result.checked, 'skill')}: {found or nothing}{more}")


def _fitting(warnings: Iterable[Problem]) -> list[Problem]:
    """Keep the warnings that there is room for, as they are drawn at 80 columns."""
    kept = []
    room = _LINES_FOR_WARNINGS
    for each in warnings:
        lines = [*wrap(with_place(each), 71), *wrap(each.hint, 78)]
        if (height := sum(width_of(line) // 80 + 1 for line in lines)) <= room:
            kept.append(each)
            room -= height
    return kept


@takes(
    EXACT_NAMES, option("--digest DIGEST", "Approve the version that the policy refused."), DRY_RUN
)
def approve(session: Session, names: list[str], digest: str | None, dry_run: bool) -> None:
    """Have `check` accept a skill's audit findings and edits.

    A hash of its files goes in skillctl.toml, and `skillctl check` then passes it. Any change to
    the skill ends the approval.

    Examples:
        skillctl audit pdf; skillctl approve pdf
    """
    from skillctl.operations import approve as operation

    result = operation.approve(session.store, names, digest=digest, dry_run=dry_run)
    if session.shows(result):
        for each in result.approved:
            what = f"that version of {each.name}" if digest else f"{each.name}, until it changes"
            session.out.did("Approved", "approve", what)
        if not dry_run:
            session.out.hint(f"Commit {short_path(session.store.root / CONFIG)}, which records it.")
