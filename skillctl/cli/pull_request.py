"""An update as a pull request's text. Whatever comes from a skill or its source is set as code."""

import re
from collections.abc import Iterator
from itertools import islice

from skillctl.base.hints import plain_command
from skillctl.base.report import count
from skillctl.cli.render import change_text
from skillctl.merging.diff import FileDiff
from skillctl.operations.update import Updated

_MOST_ROWS = 30
_LONGEST_SPAN = 400
# GitHub refuses a body of over 65,536 characters. Counting bytes is safe however it counts those.
_ROOM = 60_000
# Less of a diff than this is not worth a fold.
_LEAST_DIFF = 1_500
# A fence must be longer than any run of backticks inside it, and GitHub counts only up to 255.
_LONG_RUN = re.compile("(`{40})(?=`)")


def pull_request_text(result: Updated) -> list[str]:
    """Lay out the text. The diffs share the room that the rest leaves, and none is cut open."""
    lines = [f"## {_headline(result)}", *_others(result)]
    arrivals = dict(_arrivals(result))
    room = _ROOM - _size(lines) - sum(map(_size, arrivals.values()))
    diffs = {name: _diff(result.reviews[name].files) for name in arrivals}
    folds: dict[str, list[str]] = {}
    updated = {each.name for each in result.updated}
    # A changed sentence comes before the whole text of a new skill.
    for group in (updated, diffs.keys() - updated):
        for done, name in enumerate(sorted(group, key=lambda name: (_size(diffs[name]), name))):
            share = max(room // (len(group) - done), _LEAST_DIFF)
            folds[name] = _folded(diffs[name], share) if share <= room else []
            room -= _size(folds[name])
    for name, summary in arrivals.items():
        lines += [*summary, *folds[name]]
    shown = _fitting(lines, _ROOM)
    if shown != lines or any(diffs[name] and not folds[name] for name in diffs):
        diff = plain_command("diff --from GIT_REF")
        shown += ["", f"The rest does not fit; {diff} shows it all."]
    return shown


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _fitting(lines: list[str], room: int) -> list[str]:
    for at, line in enumerate(lines):
        if (room := room - _size([line])) < 0:
            return lines[:at]
    return lines


def _diff(files: list[FileDiff]) -> list[str]:
    """Give the changed text, SKILL.md's first. What a reader could not see is spelled out."""
    lines = []
    for each in sorted(files, key=lambda each: each.path.lower() != "skill.md"):
        _, start, rest = each.patch.partition("\n--- ")
        for line in f"{start}{rest}".split("\n")[1:-1]:
            line = line.removesuffix("\r").expandtabs(4)
            if not line.isprintable():
                line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
            lines.append(_LONG_RUN.sub(r"\1 ", line))
    return lines


def _folded(diff: list[str], room: int) -> list[str]:
    # The fold's own lines take some of the room.
    shown = _fitting(diff, room - 300)
    if not shown:
        return []
    part = "" if shown == diff else f" (the first {len(shown):,} of {len(diff):,} lines)"
    text = "\n".join(shown)
    fence = "`" * max(_longest_run(text) + 1, 3)
    summary = f"<details><summary>Changed text{part}</summary>"
    return ["", f"{summary}\n\n{fence}diff\n{text}\n{fence}\n\n</details>"]


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _code(text: str) -> str:
    text = "".join(char if char.isprintable() else " " for char in text[:_LONGEST_SPAN]) or " "
    text = _LONG_RUN.sub(r"\1 ", text)
    fence = "`" * (_longest_run(text) + 1)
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


def _arrivals(result: Updated) -> Iterator[tuple[str, list[str]]]:
    about = {}
    for each in result.updated:
        moved = change_text(*each.entries)
        notes = [f"Updated from {_code(each.entries[1].source)}", _code(moved) if moved else ""]
        if each.renamed_from:
            notes.append(f"renamed from {_code(each.renamed_from)}")
        if each.kept_edits:
            notes.append("with our edits")
        about[each.name] = ", ".join(filter(None, notes))
    about |= {
        each.name: f"New in {_code(each.source + (f' at {each.tag}' if each.tag else ''))}"
        for each in result.added
    }
    about |= {s.name: f"Required by {_code(', '.join(s.required_by))}" for s in result.installed}
    # Findings first: they are what a reviewer must not miss.
    for name in sorted(about, key=lambda name: not result.reviews[name].findings):
        yield name, ["", f"### {_code(name)}", "", f"{about[name]}.", "", *_facts(result, name)]


def _facts(result: Updated, name: str) -> Iterator[str]:
    versions, tags, files, findings = result.reviews[name]
    for label, (old, new) in (("Tag", tags), ("Version", versions)):
        if new and new != old:
            yield f"- {label}: {f'{_code(old)} to ' if old else ''}{_code(new)}"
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
    yield from _capped(f"- {each.change.capitalize()} {_code(each.path)}" for each in files)


def _others(result: Updated) -> Iterator[str]:
    sections = {
        "Failed": [f"{_code(each.name)}: {_code(each.message)}" for each in result.failed],
        "Not updated, because our edits conflict": [_code(each.name) for each in result.conflicted],
        "Unchanged, and locked at their tag": [
            f"{_code(e.name)}: {_code(e.new_tag)}" for e in result.unchanged if e.new_tag
        ],
        "Deprecated": [f"{_code(name)}: {_code(how)}" for name, how in result.deprecated.items()],
        "Retired, and removed": [_code(each.name) for each in result.removed],
        "Renamed in their source, and kept as they were": [
            f"{_code(old)} is now {_code(new)}" for old, new in result.successors.items()
        ],
        "Gone from their source, and kept": [
            _code(each.name) for each in result.gone if each.name not in result.successors
        ],
    }
    for title, rows in sections.items():
        if rows:
            yield from ("", f"### {title}", "", *_capped(f"- {row}" for row in rows))


def _capped(rows: Iterator[str]) -> Iterator[str]:
    yield from islice(rows, _MOST_ROWS)
    if rest := sum(1 for _ in rows):
        yield f"- and {count(rest, 'more line')}"
