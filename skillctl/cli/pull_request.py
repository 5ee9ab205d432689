"""An update as a pull request's text. Whatever comes from a skill or its source is set as code."""

import re
from collections.abc import Iterator
from itertools import islice

from skillctl.base.hints import plain_command
from skillctl.base.report import count
from skillctl.cli.render import change_text
from skillctl.operations.update import Updated

_MOST_ROWS = 30
_LONGEST_SPAN = 200
# GitHub refuses a body of over 65,536 characters.
_ROOM = 60_000


def pull_request_text(result: Updated) -> list[str]:
    lines = [f"## {_headline(result)}", *_arrivals(result), *_others(result)]
    size = 0
    for at, line in enumerate(lines):
        if (size := size + len(line) + 1) > _ROOM:
            diff = plain_command("diff --from GIT_REF")
            return [*lines[:at], "", f"The rest does not fit; {diff} shows it all."]
    return lines


def _code(text: str) -> str:
    text = "".join(char if char.isprintable() else " " for char in text[:_LONGEST_SPAN]) or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def _headline(result: Updated) -> str:
    totals = {
        "updated": len(result.updated),
        "added": len(result.added) + len(result.installed),
        "removed": len(result.removed),
        "not updated": len(result.conflicted) + len(result.failed),
    }
    parts = [f"{total:,} {what}" for what, total in totals.items() if total]
    return f"Skills: {', '.join(parts) or 'up to date'}"


def _arrivals(result: Updated) -> Iterator[str]:
    about = {}
    for each in result.updated:
        moved = change_text(*each.entries)
        notes = [f"Updated from {_code(each.entries[1].source)}", _code(moved) if moved else ""]
        about[each.name] = ", ".join(filter(None, [*notes, "with our edits" * each.kept_edits]))
    about |= {each.name: f"New in {_code(each.source)}" for each in result.added}
    about |= {s.name: f"Required by {_code(', '.join(s.required_by))}" for s in result.installed}
    # Findings first: they are what a reviewer must not miss.
    for name in sorted(about, key=lambda name: not result.reviews[name].findings):
        (old, new), files, findings = result.reviews[name]
        yield from ("", f"### {_code(name)}", "", f"{about[name]}.", "")
        if new and new != old:
            yield f"- Version: {f'{_code(old)} to ' if old else ''}{_code(new)}"
        yield from _capped(
            f"- **New {f.severity} finding** ({f.rule}) in {_code(f'{f.file}:{f.line}')}: "
            f"{_code(f.message)}"
            for f in findings
        )
        yield from _capped(
            f"- Unmet need ({each.kind}): {_code(each.name)}"
            for each in result.needs
            if each.skill == name and each.required
        )
        yield from _capped(f"- {how.capitalize()} {_code(path)}" for path, how in files.items())


def _others(result: Updated) -> Iterator[str]:
    sections = {
        "Retired, and removed": [_code(each.name) for each in result.removed],
        "Gone from their source, and kept": [_code(each.name) for each in result.gone],
        "Not updated, because our edits conflict": [_code(each.name) for each in result.conflicted],
        "Failed": [f"{_code(each.name)}: {_code(each.message)}" for each in result.failed],
    }
    for title, rows in sections.items():
        if rows:
            yield from ("", f"### {title}", "", *_capped(f"- {row}" for row in rows))


def _capped(rows: Iterator[str]) -> Iterator[str]:
    yield from islice(rows, _MOST_ROWS)
    if rest := sum(1 for _ in rows):
        yield f"- and {count(rest, 'more line')}"
