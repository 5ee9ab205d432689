"""Problems as text, as SARIF, and as GitHub's annotations."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from skillctl.base.hints import command
from skillctl.base.report import count, short_path
from skillctl.base.results import Problem, Result
from skillctl.base.userdirs import git_root, key_for
from skillctl.base.version import __version__
from skillctl.cli.output import Output
from skillctl.cli.parameters import option
from skillctl.cli.render import commonest
from skillctl.cli.session import Session
from skillctl.formats.header import SKILL_MD
from skillctl.store.layout import CONFIG, LOCK

if TYPE_CHECKING:
    from skillctl.engine.health.examine import Checked
    from skillctl.formats.needs.model import Need

_LEVELS = {
    "error": "error",
    "high": "error",
    "warning": "warning",
    "medium": "warning",
    "low": "note",
    "note": "note",
}
# GitHub reads 7.0 and above as high, and 4.0 and above as medium.
_SECURITY_SEVERITIES = {"high": "8.0", "medium": "5.0", "low": "2.0"}
Form = Literal["text", "json", "sarif", "github"]
FORMAT = option("--format FORMAT", "text, json, sarif or github.", Form, "text", name="form")
_LONGEST_COMMAND = 400
_STYLES = {"error": "red", "warning": "yellow", "note": "dim"}


def _location(problem: Problem, store: Path | None = None) -> str:
    """Spell a problem's file as git has it: from the repository's root, and through no link."""
    file = f"{problem.path}/{problem.file}" if problem.file else problem.path
    if not os.path.isabs(file):
        return file
    if not os.path.isfile(file):
        file = str(next(filter(os.path.isfile, _stand_ins(problem, store)), problem.path))
    root = (git_root(Path.cwd()) or Path.cwd()).resolve()
    for path in (Path(file).resolve(), Path(file)):
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return Path(file).as_posix()


def _stand_ins(problem: Problem, store: Path | None) -> Iterator[Path]:
    """The files that can stand for a folder, since GitHub shows a problem only in a file."""
    yield from (Path(problem.path, name) for name in (SKILL_MD, "skill.md", "skill.json"))
    folders = [Path(problem.path), store / problem.skill] if store and problem.skill else []
    if store is not None and not any(map(os.path.isdir, folders)):
        yield from (store / LOCK, store / CONFIG)
        yield from sorted(store.glob(f"*/{SKILL_MD}"))


def annotation(problem: Problem) -> str:
    def escaped(text: str, special: str = "") -> str:
        return "".join(f"%{ord(char):02X}" if char in f"%\r\n{special}" else char for char in text)

    level = _LEVELS[problem.severity].replace("note", "notice")
    where = (
        f"file={escaped(_location(problem), ':,')},line={problem.line or 1},title={problem.code}"
    )
    return f"::{level} {where}::{escaped(f'{problem.message}. {problem.hint}')}"


def _sarif(problems: list[Problem], store: Path) -> dict[str, Any]:
    # The worst problem of each code comes last, and gives its rule's level.
    ranks = [*_LEVELS]
    ranked = sorted(problems, key=lambda each: -ranks.index(each.risk or each.severity))
    worst = {problem.code: problem for problem in ranked}
    rules = [_rule(worst[code]) for code in sorted(worst)]
    driver = {"name": "skillctl", "version": __version__, "rules": rules}
    seen = Counter[str]()
    results = [_result(each, _location(each, store), seen) for each in problems]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def _rule(problem: Problem) -> dict[str, Any]:
    """Describe a problem's rule. The text must suit every result of that rule."""
    title = problem.code.replace("-", " ").capitalize()
    kind = "An agent may not get this skill whole"
    advice = "Each result says how to mend it."
    if problem.risk:
        kind = "A reviewer should look at this"
        advice = "Read the line. If it is harmless, approve the skill."
    rule: dict[str, Any] = {
        "id": problem.code,
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{title}. {kind}."},
        "help": {"text": f"{kind}. {advice} skillctl's docs/checks.md lists the rules."},
        "defaultConfiguration": {"level": _LEVELS[problem.severity]},
    }
    if problem.risk:
        rule["properties"] = {
            "tags": ["security"],
            "security-severity": _SECURITY_SEVERITIES[problem.risk],
        }
    return rule


def _result(problem: Problem, file: str, seen: Counter[str]) -> dict[str, Any]:
    # A finding is about a whole line, which ends where the next one starts.
    line = problem.line or 1
    region = {"startLine": line, "startColumn": 1, "endLine": line + 1, "endColumn": 1}
    uri = Path(file).as_uri() if Path(file).is_absolute() else quote(os.fsencode(file))
    # Without its line and its numbers, a result stays the same one while its file is edited.
    key = key_for(problem.code, uri, ascii(re.sub(r"\b[\d,]+\b", "", problem.message)))
    seen[key] += 1
    # SARIF takes {0} for a placeholder, and [text](address) for a link.
    text = re.sub("[{}]", r"\g<0>\g<0>", f"{problem.message}. {problem.hint}").replace("](", "] (")
    return {
        "ruleId": problem.code,
        "level": _LEVELS[problem.severity],
        "message": {"text": text},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        "partialFingerprints": {"primaryLocationLineHash": f"{key}:{seen[key]}"},
    }


def choose_format(out: Output, form: Form) -> None:
    out.as_json = out.as_json or form in ("json", "sarif")


def shows_problems(session: Session, result: Result, problems: list[Problem], form: Form) -> bool:
    """Like `Session.shows`, but for SARIF the problems are all of the JSON."""
    if form != "sarif":
        return session.shows(result)
    session.out.data(**_sarif(problems, session.store.root))
    session.take_outcome(result)
    return False


def render_findings(out: Output, form: Form, result: "Checked") -> None:
    for finding in result.findings:
        if form == "github":
            out.line(annotation(finding))
        else:
            folder = short_path(finding.path) if os.path.isabs(finding.path) else finding.path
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


def render_problem(out: Output, problem: Problem) -> None:
    """Print a problem of `doctor` or `check`, with its hint."""
    label = (f"{problem.severity}:", _STYLES[problem.severity])
    out.wrapped(with_place(problem), label=label)
    out.wrapped(problem.hint, indent="  ", style="dim")


def with_place(problem: Problem) -> str:
    place = f"{short_path(problem.path)}:{problem.line}: " if problem.line else ""
    return f"{place}{problem.message}"


def summaries(warnings: list[Problem]) -> Iterator[Problem]:
    """Yield one warning for each kind."""
    kinds: dict[str, list[Problem]] = {}
    for each in sorted(warnings, key=_priority):
        kinds.setdefault(f"need of {each.need.kind}" if each.need else each.code, []).append(each)
    for group in kinds.values():
        summary = copy(group[0])
        if summary.need and len(group) > 1:
            names = commonest([each.need.name for each in group], 45)
            what = "Python packages" if summary.need.kind == "python" else f"{summary.need.kind}s"
            summary.message = f"missing {what}: {names}"
            summary.hint = _how_to_meet([each.need for each in group])
        elif len(group) > 1:
            summary.message += f" (and {len(group) - 1:,} more like it)"
        yield summary


def _priority(warning: Problem) -> int:
    """Packages come first, since one command meets them all. Other needs depend on the machine."""
    if not warning.need:
        return 1
    return 0 if warning.need.kind == "python" else 2


def _how_to_meet(needs: list["Need"]) -> str:
    from skillctl.engine.needs.status import pip_hint

    packages = [each for each in needs if each.kind == "python" and each.spelling]
    if packages and len(hint := pip_hint(packages)) <= _LONGEST_COMMAND:
        return hint
    return f"{command('deps')} says which skill needs each, and what to do."
