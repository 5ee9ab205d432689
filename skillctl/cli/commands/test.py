from collections import Counter
from functools import partial
from itertools import groupby
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.report import count
from skillctl.cli.options import agent_option, skill_argument
from skillctl.cli.output import Output
from skillctl.cli.parameters import flag, option, takes
from skillctl.cli.session import Session
from skillctl.cli.windows import expanded
from skillctl.operations import test as operation
from skillctl.store.agents import find_agent

_WORDS = {"pass": "passed", "fail": "failed", "error": "had an error", "skipped": "skipped"}


@takes(
    skill_argument("targets", "[SKILL|PATH]...", "Skills or folders; by default the store."),
    option("--from GIT_REF", "Exit with 3 if a case passed at this commit, and fails now."),
    agent_option("Ask this agent, with your login and at your cost."),
    option("--runs N", "Ask it each case this often.", int, 3),
    option("--timeout SECONDS", "Give each run this long.", float, 120),
    flag("--yes -y", "Do not ask before making over 60 runs."),
    flag("--dry-run", "Only count the runs."),
)
def test(session: Session, targets: list[str], yes: bool, dry_run: bool, **flags: Any) -> None:
    """Test that requests lead to the right skill.

    The cases are in a skill's evals/ folder. By default skillctl's own ranking gives an instant
    estimate. With --agent, the real Claude Code, Codex, Gemini CLI, Copilot or OpenCode is asked;
    the exit status is then 3 if a case fails, and 1 if one could not be tested.

    Examples:
        skillctl test deploy
        skillctl test ./skills --from origin/main
        skillctl test deploy --agent claude-code
    """
    out = session.out
    typed, agent, runs = expanded(targets), flags["agent"], flags["runs"]
    run = partial(operation.test, session.store, typed, **flags)
    if not agent:
        session.warn_of_unused("--runs --timeout --dry-run", "without --agent")
        result = run()
        if session.shows(result):
            _render_estimate(out, typed, flags["from_"], result)
        return
    result = run(dry_run=True)
    if result.runs:
        cases = count(result.runs // runs, "case")
        name = find_agent(agent).name
        out.note(f"{count(result.runs, 'run')} of {name}, at your cost: {cases}, {runs} each")
    if result.runs and not dry_run:
        if result.runs > operation.RUNS_WITHOUT_ASKING and not yes:
            if (answer := out.ask("Make them?")) is False:
                raise SkillError("cancelled", "no run was made", "Answer y, or add --yes.")
            yes = bool(answer)
        result = run(yes=yes)
    if session.shows(result):
        _render_runs(out, runs, result)


def _render_estimate(
    out: Output, typed: list[str], from_: str | None, result: operation.Tested
) -> None:
    if not _has_cases(out, result):
        return
    misses = [each for each in result.cases if each.outcome == "fail"]
    regressed = [each for each in misses if each.regressed]
    _render_cases(out, misses if from_ is None else regressed, None)
    _render_counts(out, result)
    if from_ is not None:
        style = "red" if regressed else "green"
        out.line((f"{count(len(regressed), 'case')} passed at {from_}, but not now", style))
    out.wrapped(
        "This is an estimate by skillctl's own ranking, which skips cases that should not trigger.",
        style="dim",
    )
    if from_ is None:
        out.hint(f"To ask a real agent: {command('test', *typed, agent='claude-code')}")


def _render_runs(out: Output, runs: int, result: operation.Tested) -> None:
    if not _has_cases(out, result):
        return
    shown = [e for e in result.cases if e.outcome != "pass" and e.reason != operation.DRY_RUN]
    _render_cases(out, shown, runs)
    if not out.dry_run:
        _render_counts(out, result)


def _has_cases(out: Output, result: operation.Tested) -> bool:
    if not result.cases:
        out.line("There are no cases to test")
        out.hint(operation.how_to_write_cases())
    return bool(result.cases)


def _render_cases(out: Output, cases: list[operation.CaseResult], runs: int | None) -> None:
    for skill, group in groupby(cases, lambda each: each.skill):
        out.line((skill, "bold"))
        for case in group:
            label, detail = _verdict(case)
            if runs and case.outcome == "fail":
                detail += f" ({skill} in {case.triggered} of {count(runs, 'run')})"
            style = "dim" if case.outcome == "skipped" else "red"
            out.wrapped(detail, "  ", label=(f"{label}:", style))
            out.excerpt(f'"{case.query}"', "    ")


def _verdict(case: operation.CaseResult) -> tuple[str, str]:
    if case.reason:
        return case.outcome, case.reason
    if not case.should_trigger:
        return "false trigger", "it should not be picked"
    return "miss", f"{case.picked} was picked instead" if case.picked else "no skill was picked"


def _render_counts(out: Output, result: operation.Tested) -> None:
    outcomes = Counter[str](each.outcome for each in result.cases)
    parts = [f"{outcomes[key]:,} {word}" for key, word in _WORDS.items() if key in outcomes]
    out.line(f"{count(len(result.cases), 'case')}: {', '.join(parts)}")
