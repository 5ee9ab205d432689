"""test: whether a skill's trigger cases lead to it, by our own ranking or by a real agent."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import StrPaths, as_paths
from skillctl.base.results import Record, Result, by_cause, internal
from skillctl.formats.model import EVALS, QUERIES_JSON
from skillctl.operations.test.suite import Case, Suite, read_suite, suite_at
from skillctl.store.agents import find_agent
from skillctl.store.store import Store

RUNS_WITHOUT_ASKING = 60
DRY_RUN = "this is a dry run"
Outcome = Literal["pass", "fail", "error", "skipped"]


class CaseResult(Record):
    skill: str
    query: str
    should_trigger: bool
    outcome: Outcome
    # The skill that was taken up, if any was.
    picked: str | None
    # Why it was skipped, or the cause of its error.
    reason: str | None = None
    # With `from_`: whether it passed at that commit, and fails now.
    regressed: bool = False
    # In how many of an agent's runs the skill was taken up.
    triggered: int = internal(default=0)


class Tested(Result):
    cases: list[CaseResult]
    # With `agent`: how many runs the cases take.
    runs: int = 0


def test(
    store: Store,
    targets: StrPaths = (),
    *,
    from_: str | None = None,
    agent: str | None = None,
    runs: int = 3,
    timeout: float = 120,
    dry_run: bool = False,
    yes: bool = False,
) -> Tested:
    """Run the cases of skills or folders, by default the store's.

    The estimate fails only with `from_`, if a case that passed at that commit no longer does.
    With `agent`, any failing case fails, and more than 60 runs need `yes`.
    """
    if agent and from_:
        message = "--from compares estimates, so it does not go with --agent"
        raise SkillError("usage", message, "Leave out one of them.")
    if runs < 1 or not timeout > 0:
        raise SkillError("usage", "--runs and --timeout must be above 0", "Give a larger number.")
    suite = read_suite(store, as_paths(targets))
    if agent:
        return _ask_agent(suite, agent, runs, timeout, dry_run, yes)
    cases = list(_estimate(suite))
    if from_ is not None:
        with suite_at(suite, from_) as earlier:
            passed = {(e.skill, e.query) for e in _estimate(earlier) if e.outcome == "pass"}
        for each in cases:
            each.regressed = each.outcome == "fail" and (each.skill, each.query) in passed
    return Tested(cases=cases, passed=not any(each.regressed for each in cases))


def how_to_write_cases() -> str:
    return (
        f"Put requests in {EVALS}/{QUERIES_JSON} in the skill's folder, as in "
        '[{"query": "ship this to staging", "should_trigger": true}]. '
        f"{command('new NAME --examples')} starts a skill with that file."
    )


def _result(
    case: Case, outcome: Outcome, picked: str | None = None, reason: str | None = None
) -> CaseResult:
    result = CaseResult(
        skill=case.skill.name,
        query=case.query,
        should_trigger=case.should_trigger,
        outcome=outcome,
        picked=picked,
    )
    if reason:
        result.reason = reason
    return result


def _estimate(suite: Suite) -> Iterator[CaseResult]:
    from skillctl.search.index import Searchable
    from skillctl.search.router import Router

    # Only headers count, since an agent sees no more when it chooses. A skill's own cases would
    # find it by construction.
    documents = [
        Searchable(each.name, each.header, "", str)
        for each in suite.skills
        if each.header.is_for_models
    ]
    router = Router(None)
    for done, case in enumerate(suite.cases):
        report.progress("Ranking", done, len(suite.cases))
        if not case.should_trigger:
            yield _result(case, "skipped", reason="a ranking always puts some skill first")
        elif not case.skill.header.is_for_models:
            yield _result(case, "skipped", reason="the skill has disable-model-invocation")
        else:
            matches = router.route(documents, case.query, 2)
            # A tie is a miss, or the alphabet would decide.
            matches.sort(key=lambda each: (-each.score, each.name == case.skill.name))
            picked = matches[0].name if matches else None
            yield _result(case, "pass" if picked == case.skill.name else "fail", picked)


def _ask_agent(
    suite: Suite, typed: str, runs: int, timeout: float, dry_run: bool, yes: bool
) -> Tested:
    from skillctl.operations.test.runs import AgentRunner

    runner = AgentRunner(find_agent(typed), suite, timeout)
    cases: list[CaseResult] = []
    errors: dict[str, SkillError] = {}
    asked: dict[int, Case] = {}
    for number, case in enumerate(suite.cases):
        if reason := runner.why_not_sent(case.query):
            cases.append(_result(case, "skipped", reason=reason))
        elif obstacle := runner.obstacles.get(case.skill.name):
            errors[case.skill.name] = obstacle
            cases.append(_result(case, "error", reason=obstacle.message))
        else:
            # Its result stays so until the agent is asked.
            cases.append(_result(case, "skipped", reason=DRY_RUN))
            asked[number] = case
    total = len(asked) * runs
    if total > RUNS_WITHOUT_ASKING and not (yes or dry_run):
        message = f"{total:,} runs of {runner.agent.name} are more than {RUNS_WITHOUT_ASKING}"
        hint = "Add --yes to pay for them all, or name fewer skills, or lower --runs."
        raise SkillError("too-many-runs", message, hint)
    if asked and not dry_run:
        answers = runner.run_all(list(asked.values()), runs)
        for (number, case), answer in zip(asked.items(), answers, strict=True):
            if isinstance(answer, SkillError):
                errors.setdefault(case.skill.name, answer)
                cases[number] = _result(case, "error", reason=answer.message)
            else:
                cases[number] = _judged(case, answer)
    return Tested(
        cases=cases,
        runs=total,
        errors=by_cause("could not test", errors),
        passed=all(each.outcome != "fail" for each in cases),
    )


def _judged(case: Case, picks: list[str | None]) -> CaseResult:
    """Judge a case by the skill that each run took up. Half of the runs make it triggered."""
    name = case.skill.name
    is_triggered = picks.count(name) * 2 >= len(picks)
    others = Counter(each for each in picks if each not in (name, None))
    picked = name if is_triggered else max(others, key=others.__getitem__, default=None)
    result = _result(case, "pass" if is_triggered == case.should_trigger else "fail", picked)
    result.triggered = picks.count(name)
    return result
