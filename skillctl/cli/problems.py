"""Problems as text, as SARIF, and as GitHub's annotations."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from skillctl.base.report import count, short_path
from skillctl.base.results import Problem
from skillctl.base.version import __version__
from skillctl.cli.output import Output
from skillctl.cli.session import Session
from skillctl.engine.lint.problems import Checked
from skillctl.store.layout import git_root

LEVELS = {
    "error": "error",
    "high": "error",
    "warning": "warning",
    "medium": "warning",
    "low": "note",
}
# GitHub reads 7.0 and above as high, and 4.0 and above as medium.
_SECURITY_SEVERITIES = {"high": "8.0", "medium": "5.0", "low": "2.0"}
Form = Literal["text", "json", "sarif", "github"]
Format = Annotated[
    Form, typer.Option("--format", metavar="FORMAT", help="text, json, sarif or github.")
]
_STYLES = {"error": "red", "warning": "yellow", "note": "dim"}


def _location(problem: Problem) -> str:
    """Spell a problem's file as git has it: from the repository's root, and through no link."""
    file = f"{problem.path}/{problem.file}" if problem.file else problem.path
    if not os.path.isabs(file):
        return file
    root = (git_root(Path.cwd()) or Path.cwd()).resolve()
    for path in (Path(file).resolve(), Path(file)):
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return Path(file).as_posix()


def annotation(problem: Problem) -> str:
    def escaped(text: str, special: str = "") -> str:
        return "".join(f"%{ord(char):02X}" if char in f"%\r\n{special}" else char for char in text)

    level = LEVELS[problem.severity].replace("note", "notice")
    where = (
        f"file={escaped(_location(problem), ':,')},line={problem.line or 1},title={problem.code}"
    )
    return f"::{level} {where}::{escaped(f'{problem.message}. {problem.hint}')}"


def sarif(problems: list[Problem]) -> dict[str, Any]:
    first_of_each = {problem.code: problem for problem in reversed(problems)}
    rules = [_rule(first_of_each[name]) for name in sorted(first_of_each)]
    driver = {"name": "skillctl", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": list(map(_result, problems))}],
    }


def _rule(problem: Problem) -> dict[str, Any]:
    title = problem.code.replace("-", " ").capitalize()
    kind = (
        "A reviewer should look at this"
        if problem.risk
        else "An agent may not get this skill whole"
    )
    rule: dict[str, Any] = {
        "id": problem.code,
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{title}. {kind}."},
        "help": {"text": problem.hint or title},
        "defaultConfiguration": {"level": LEVELS[problem.severity]},
    }
    if problem.risk:
        rule["properties"] = {
            "tags": ["security"],
            "security-severity": _SECURITY_SEVERITIES[problem.risk],
        }
    return rule


def _result(problem: Problem) -> dict[str, Any]:
    # A finding is about a whole line, which ends where the next one starts.
    line = problem.line or 1
    region = {"startLine": line, "startColumn": 1, "endLine": line + 1, "endColumn": 1}
    place = {"artifactLocation": {"uri": quote(os.fsencode(_location(problem)))}, "region": region}
    return {
        "ruleId": problem.code,
        "level": LEVELS[problem.severity],
        "message": {"text": f"{problem.message}. {problem.hint}"},
        "locations": [{"physicalLocation": place}],
    }


def choose_format(out: Output, form: Form) -> None:
    out.as_json = out.as_json or form in ("json", "sarif")


def present_findings(session: Session, result: Checked, form: Form) -> None:
    if form == "sarif":
        session.out.data(**sarif(result.findings))
        session.conclude(result)
    else:
        session.present(result, lambda _: _render(session.out, result, form))


def _render(out: Output, result: Checked, form: Form) -> None:
    for finding in result.findings:
        if form == "github":
            out.line(annotation(finding))
        else:
            folder = short_path(finding.path) if os.path.isabs(finding.path) else finding.path
            severity = (finding.severity, _STYLES[LEVELS[finding.severity]])
            place = (f"{folder}/{finding.file}:{finding.line}", "bold")
            out.line(place, " ", severity, (f" {finding.rule}", "dim"))
            out.wrapped(finding.message, indent="  ")
            out.wrapped(finding.hint, indent="  ", style="dim")
    totals = Counter(finding.severity for finding in result.findings)
    found = [
        count(totals[each], each) if each in _STYLES else f"{totals[each]:,} {each}"
        for each in LEVELS
        if totals[each]
    ]
    out.line(f"Checked {count(result.checked, 'skill')}: {', '.join(found) or 'nothing found'}")


def render_problem(out: Output, problem: Problem) -> None:
    """Print a problem of `doctor` or `check`, with its hint."""
    label = (f"{problem.severity}:", _STYLES[problem.severity])
    out.wrapped(with_place(problem), label=label)
    out.wrapped(problem.hint, indent="  ", style="dim")


def with_place(problem: Problem) -> str:
    place = f"{short_path(problem.path)}:{problem.line}: " if problem.line else ""
    return f"{place}{problem.message}"
