"""Findings as text, JSON, SARIF or GitHub annotations."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from skillctl.base.report import count, short_path
from skillctl.base.version import __version__
from skillctl.cli.output import Output
from skillctl.cli.session import Session
from skillctl.engine.checking import Checked, SkillFinding
from skillctl.store.layout import git_root

Form = Literal["text", "json", "sarif", "github"]
Format = Annotated[
    Form, typer.Option("--format", metavar="FORMAT", help="text, json, sarif or github.")
]
_LEVELS = {
    "error": "error",
    "high": "error",
    "warning": "warning",
    "medium": "warning",
    "low": "note",
}
_STYLES = {"error": "red", "warning": "yellow", "note": "dim"}


def choose_format(out: Output, form: Form) -> None:
    out.as_json = out.as_json or form in ("json", "sarif")


def present_findings(session: Session, result: Checked, form: Form) -> None:
    if form == "sarif":
        session.out.data(**_sarif(result.findings))
        session.conclude(result)
    else:
        session.present(result, lambda _: _render(session.out, result, form))


def _render(out: Output, result: Checked, form: Form) -> None:
    for finding in result.findings:
        if form == "github":
            out.line(_annotation(finding))
        else:
            folder = short_path(finding.path) if finding._is_on_disk else finding.path
            severity = (finding.severity, _STYLES[_LEVELS[finding.severity]])
            place = (f"{folder}/{finding.file}:{finding.line}", "bold")
            out.line(place, " ", severity, (f" {finding.rule}", "dim"))
            out.wrapped(finding.message, indent="  ")
            out.wrapped(finding.hint, indent="  ", style="dim")
    totals = Counter(finding.severity for finding in result.findings)
    found = [
        count(totals[each], each) if each in _STYLES else f"{totals[each]:,} {each}"
        for each in _LEVELS
        if totals[each]
    ]
    out.line(f"Checked {count(result.checked, 'skill')}: {', '.join(found) or 'nothing found'}")


def _location(finding: SkillFinding) -> str:
    """From the repository's root, which is where code scanning looks for a file."""
    if not finding._is_on_disk:
        return f"{finding.path}/{finding.file}"
    path, root = Path(finding.path, finding.file), git_root(Path.cwd()) or Path.cwd()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _annotation(finding: SkillFinding) -> str:
    def escaped(text: str, special: str = "") -> str:
        return "".join(f"%{ord(char):02X}" if char in f"%\r\n{special}" else char for char in text)

    level = _LEVELS[finding.severity].replace("note", "notice")
    where = f"file={escaped(_location(finding), ':,')},line={finding.line},title={finding.rule}"
    return f"::{level} {where}::{escaped(f'{finding.message}. {finding.hint}')}"


def _sarif(findings: list[SkillFinding]) -> dict[str, Any]:
    results = [
        {
            "ruleId": finding.rule,
            "level": _LEVELS[finding.severity],
            "message": {"text": f"{finding.message}. {finding.hint}"},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(os.fsencode(_location(finding)))},
                        "region": {"startLine": finding.line},
                    }
                }
            ],
        }
        for finding in findings
    ]
    rules = [{"id": rule} for rule in sorted({finding.rule for finding in findings})]
    driver = {"name": "skillctl", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }
