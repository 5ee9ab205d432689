"""Problems as text, as SARIF, and as GitHub's annotations."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import quote

import typer

from skillctl.base.report import count, short_path
from skillctl.base.version import __version__
from skillctl.cli.output import Output
from skillctl.cli.session import Session
from skillctl.engine.lint.run import Checked, SkillFinding
from skillctl.formats.model import SEVERITIES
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


class Row(NamedTuple):
    rule: str
    severity: str
    # A file on the disk, or else its place in a source.
    file: str
    line: int
    message: str
    hint: str
    # The severity that `audit` gives it, if it is an audit finding.
    risk: str | None

    @property
    def location(self) -> str:
        """Spell its file as git has it: from the repository's root, and through no link."""
        if not os.path.isabs(self.file):
            return self.file
        root = (git_root(Path.cwd()) or Path.cwd()).resolve()
        for path in (Path(self.file).resolve(), Path(self.file)):
            if path.is_relative_to(root):
                return path.relative_to(root).as_posix()
        return Path(self.file).as_posix()


def annotation(row: Row) -> str:
    def escaped(text: str, special: str = "") -> str:
        return "".join(f"%{ord(char):02X}" if char in f"%\r\n{special}" else char for char in text)

    level = LEVELS[row.severity].replace("note", "notice")
    where = f"file={escaped(row.location, ':,')},line={row.line},title={row.rule}"
    return f"::{level} {where}::{escaped(f'{row.message}. {row.hint}')}"


def sarif(rows: list[Row]) -> dict[str, Any]:
    first_of_each = {row.rule: row for row in reversed(rows)}
    rules = [_rule(first_of_each[name]) for name in sorted(first_of_each)]
    driver = {"name": "skillctl", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": list(map(_result, rows))}],
    }


def _rule(row: Row) -> dict[str, Any]:
    title = row.rule.replace("-", " ").capitalize()
    kind = "A reviewer should look at this" if row.risk else "An agent may not get this skill whole"
    rule: dict[str, Any] = {
        "id": row.rule,
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{title}. {kind}."},
        "help": {"text": row.hint or title},
        "defaultConfiguration": {"level": LEVELS[row.severity]},
    }
    if row.risk:
        rule["properties"] = {
            "tags": ["security"],
            "security-severity": _SECURITY_SEVERITIES[row.risk],
        }
    return rule


def _result(row: Row) -> dict[str, Any]:
    # A finding is about a whole line, which ends where the next one starts.
    region = {"startLine": row.line, "startColumn": 1, "endLine": row.line + 1, "endColumn": 1}
    place = {"artifactLocation": {"uri": quote(os.fsencode(row.location))}, "region": region}
    return {
        "ruleId": row.rule,
        "level": LEVELS[row.severity],
        "message": {"text": f"{row.message}. {row.hint}"},
        "locations": [{"physicalLocation": place}],
    }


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
            folder = short_path(finding.path) if finding.is_on_disk else finding.path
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
