"""The findings of validate and audit, in the format that was asked for."""

from collections import Counter
from typing import Annotated, Literal

import typer

from skillctl.base.report import count, short_path
from skillctl.cli.output import Output
from skillctl.cli.reports import LEVELS, Row, annotation, sarif
from skillctl.cli.session import Session
from skillctl.engine.lint.run import Checked, SkillFinding
from skillctl.formats.model import SEVERITIES

Form = Literal["text", "json", "sarif", "github"]
Format = Annotated[
    Form, typer.Option("--format", metavar="FORMAT", help="text, json, sarif or github.")
]
_STYLES = {"error": "red", "warning": "yellow", "note": "dim"}


def choose_format(out: Output, form: Form) -> None:
    out.as_json = out.as_json or form in ("json", "sarif")


def present_findings(session: Session, result: Checked, form: Form) -> None:
    if form == "sarif":
        session.out.data(**sarif(list(map(_row, result.findings))))
        session.conclude(result)
    else:
        session.present(result, lambda _: _render(session.out, result, form))


def _render(out: Output, result: Checked, form: Form) -> None:
    for finding in result.findings:
        if form == "github":
            out.line(annotation(_row(finding)))
        else:
            folder = short_path(finding.path) if finding._is_on_disk else finding.path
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


def _row(finding: SkillFinding) -> Row:
    risk = finding.severity if finding.severity in SEVERITIES else None
    file = f"{finding.path}/{finding.file}"
    return Row(
        finding.rule, finding.severity, file, finding.line, finding.message, finding.hint, risk
    )
