"""Findings as text, JSON, SARIF or GitHub annotations."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from skillctl.base.report import count
from skillctl.base.version import __version__
from skillctl.cli.output import Output
from skillctl.cli.terminal import short_path
from skillctl.engine.targets import Target
from skillctl.formats.model import Finding
from skillctl.operations.validate import Checked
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


def render_findings(out: Output, checked: list[Checked], form: Form) -> None:
    rows = [(target, finding) for target, findings in checked for finding in findings]
    if form == "sarif":
        out.data(**_sarif(rows))
        return
    out.data(
        findings=[{"skill": t.name, "path": t.path, **f._asdict()} for t, f in rows],
        checked=len(checked),
    )
    for target, finding in rows:
        if form == "github":
            out.line(_annotation(target, finding))
        else:
            place = f"{short_path(target.path) if target.on_disk else target.path}/{finding.file}"
            severity = (finding.severity, _STYLES[_LEVELS[finding.severity]])
            out.line(
                (f"{place}:{finding.line}", "bold"), " ", severity, (f" {finding.rule}", "dim")
            )
            out.wrapped(finding.message, indent="  ")
            out.wrapped(finding.hint, indent="  ", style="dim")
    totals = Counter(finding.severity for _, finding in rows)
    found = [
        count(totals[each], each) if each in _STYLES else f"{totals[each]:,} {each}"
        for each in _LEVELS
        if totals[each]
    ]
    out.line(f"Checked {count(len(checked), 'skill')}: {', '.join(found) or 'nothing found'}")


def _location(target: Target, finding: Finding) -> str:
    """From the repository's root, which is where code scanning looks for a file."""
    if not target.on_disk:
        return f"{target.path}/{finding.file}"
    path, root = Path(target.path, finding.file), git_root(Path.cwd()) or Path.cwd()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _annotation(target: Target, finding: Finding) -> str:
    def escaped(text: str, special: str = "") -> str:
        return "".join(f"%{ord(char):02X}" if char in f"%\r\n{special}" else char for char in text)

    level = _LEVELS[finding.severity].replace("note", "notice")
    where = (
        f"file={escaped(_location(target, finding), ':,')},line={finding.line},title={finding.rule}"
    )
    return f"::{level} {where}::{escaped(f'{finding.message}. {finding.hint}')}"


def _sarif(rows: list[tuple[Target, Finding]]) -> dict[str, Any]:
    results = [
        {
            "ruleId": finding.rule,
            "level": _LEVELS[finding.severity],
            "message": {"text": f"{finding.message}. {finding.hint}"},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(os.fsencode(_location(target, finding)))},
                        "region": {"startLine": finding.line},
                    }
                }
            ],
        }
        for target, finding in rows
    ]
    rules = [{"id": rule} for rule in sorted({finding.rule for _, finding in rows})]
    driver = {"name": "skillctl", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }
