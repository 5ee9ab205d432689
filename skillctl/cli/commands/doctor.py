from skillctl.base.hints import arguments_for, command
from skillctl.base.report import some
from skillctl.cli.commands.list import STATE_STYLES, hint_at_others
from skillctl.cli.options import DRY_RUN, skill_argument
from skillctl.cli.output import Output
from skillctl.cli.parameters import flag, takes
from skillctl.cli.problems import render_problem, summaries
from skillctl.cli.session import Session
from skillctl.operations import doctor as operation


@takes(
    skill_argument("name", "[NAME]", "One skill, to see what each agent makes of it."),
    flag("--fix", "Mend the links, and merge a lock that has conflicts."),
    DRY_RUN,
)
def doctor(session: Session, name: str | None, fix: bool, dry_run: bool) -> None:
    """Explain why an agent cannot see a skill.

    Run it on your own machine when a skill does not show up; CI runs `check`.

    The exit status is 3 while an error is left.

    Examples:
        skillctl doctor
        skillctl doctor pdf
        skillctl doctor --fix
    """
    result = operation.doctor(session.store, name, fix=fix, dry_run=dry_run)
    if session.shows(result):
        _render(session.out, result)


def _render(out: Output, result: operation.Diagnosis) -> None:
    for each in result.fixed:
        out.did("Mended:", "mend:", each.message)
    verdicts = [each for each in result.agents if each.is_in_use]
    width = max((len(each.agent) for each in verdicts), default=0)
    for verdict in verdicts:
        label = f"{verdict.agent:<{width}}  {verdict.state:<8} "
        out.wrapped(verdict.reason, label=(label, STATE_STYLES[verdict.state]))
    # One pip command meets all the missing packages.
    packages, others = [], []
    for each in result.problems:
        if each.need and each.need.kind == "python" and not out.verbose:
            packages.append(each)
        else:
            others.append(each)
    for each in (*summaries(packages), *others):
        render_problem(out, each)
    if not (result.problems or result.fixed or verdicts):
        out.line("No problems found")
    if verdicts and not result.problems and all(e.state == "offered" for e in verdicts):
        out.hint("If it goes unused, put the words of your requests in its description.")
    hint_at_others(out, result.others)
    if result.disabled:
        enable = command("enable", *arguments_for(result.disabled))
        out.hint(f"You have disabled {some(result.disabled)}; {enable} undoes that.")
