"""What a skill's text goes through on its way to a model: cleaned, bounded and delimited.

It keeps a context small and its sources apparent. It does not stop prompt injection.
"""

import html
import re
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean, fold
from skillctl.formats.invisible import visible
from skillctl.formats.linewise import unix_lines
from skillctl.formats.markdown import headings
from skillctl.formats.tokens import estimate_tokens

_DELIMITER = re.compile(r"(?i)[<＜](?=\s*/?\s*skill[_\s-]*content)")
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:(-|:|\.\.)\s*(\d{1,9})?)?\s*")


class Section(NamedTuple):
    level: int
    title: str
    first: int
    last: int


def delimited(text: str, **origin: str) -> str:
    """Wrap text in a `<skill_content>` tag that says where it is from, and that it cannot close."""
    attributes = "".join(
        f' {k}="{html.escape(" ".join(visible(v).split()))}"' for k, v in origin.items()
    )
    inner = _DELIMITER.sub("&lt;", visible(text)).strip("\n")
    return f"<skill_content{attributes}>\n{inner}\n</skill_content>"


def within(lines: list[str], budget: int) -> list[str]:
    """Give the first lines that fit in a budget of tokens."""
    for count, line in enumerate(lines):
        budget -= estimate_tokens(line) + 1
        if budget < 0:
            return lines[:count]
    return lines


def file_list(title: str, paths: list[str], budget: int) -> list[str]:
    """List the paths that fit under a title, and count the rest. No paths give no lines."""
    lines = ["- " + path.replace("\n", "\\n") for path in paths]
    shown = within(lines, budget)
    more = [f"- and {len(lines) - len(shown):,} more"] if shown != lines else []
    return [f"[{title}:]", *shown, *more] if lines else []


def excerpt(text: str, budget: int, section: str | None = None, lines: str | None = None) -> str:
    """Give the text or the part asked for. If that is too long, give its opening and an outline."""
    all_lines = [
        piece
        for line in unix_lines(visible(text)).removesuffix("\n").split("\n")
        for piece in _in_pieces(line, max(budget // 2, 20))
    ]
    whole = "\n".join(all_lines)
    if not (section or lines) and estimate_tokens(whole) <= budget:
        return text
    sections = _sections(all_lines)
    first, last = 1, len(all_lines)
    if section:
        first, last = _find_section(section, sections)
    elif lines:
        first, last = _parse_range(lines, len(all_lines))
    wanted = all_lines[first - 1 : last]
    if len(within(wanted, budget)) == len(wanted):
        return "\n".join(wanted)
    outline = _outline([each for each in sections if first <= each.first <= last], budget // 3)
    opening = within(wanted, budget // 2 if outline else budget * 3 // 4) or wanted[:1]
    shown = first + len(opening) - 1
    notice = (
        f'[Lines {first}-{shown} of {len(all_lines)}. To go on, ask for lines "{shown + 1}-{last}"'
    )
    notice += ", or for a section by its title:]" if outline else ".]"
    return "\n".join([*opening, "", notice, *outline])


def _in_pieces(line: str, budget: int) -> list[str]:
    """Split a line that is too long for one answer, so that any part of it can be asked for."""
    if estimate_tokens(line) <= budget:
        return [line]
    width = budget * 2 if line.isascii() else budget // 2
    return [line[at : at + width] for at in range(0, len(line), width)]


def _sections(lines: list[str]) -> list[Section]:
    sections: list[Section] = []
    unclosed: list[int] = []
    for number, level, title in headings("\n".join(lines)):
        while unclosed and sections[unclosed[-1]].level >= level:
            at = unclosed.pop()
            sections[at] = sections[at]._replace(last=number - 1)
        unclosed.append(len(sections))
        sections.append(Section(level, title, number, len(lines)))
    return sections


def _outline(sections: list[Section], budget: int) -> list[str]:
    """List the sections with their lines. If not all fit, the deepest are left out first."""
    lines: list[str] = []
    for deepest in range(6, 0, -1):
        shown = [each for each in sections if each.level <= deepest]
        if lines and len(shown) < 2:
            break
        lines = [
            f"{'  ' * (s.level - 1)}- {s.title[:80]} (lines {s.first}-{s.last})" for s in shown
        ]
        if len(within(lines, budget)) == len(lines):
            break
    return within(lines, budget)


def _find_section(title: str, sections: list[Section]) -> tuple[int, int]:
    wanted = fold(title.lstrip("# ").strip())
    matches = [each for each in sections if fold(each.title) == wanted]
    matches = matches or [each for each in sections if wanted in fold(each.title)]
    if not matches:
        hint = did_you_mean(
            title, [each.title for each in sections], "Leave it out to get an outline."
        )
        raise SkillError("not-found", f"there is no section '{title}'", hint)
    return matches[0].first, matches[0].last


def _parse_range(typed: str, total: int) -> tuple[int, int]:
    if match := _RANGE.fullmatch(typed):
        start, separator, end = match.groups()
        first = int(start)
        last = min(int(end or total), total) if separator else first
        if 1 <= first <= last <= total:
            return first, last
    message = f"'{typed}' is not a range of lines between 1 and {total}"
    raise SkillError("invalid-arguments", message, 'Write it like "10-40".')


def clipped(text: str, budget: int) -> str:
    """Cut off the end of a text that is over the budget, and say how much is missing."""
    text = visible(text)
    tokens = estimate_tokens(text)
    if tokens <= budget:
        return text
    kept = len(text) * budget // tokens
    return f"{text[:kept]}\n[Cut here: {len(text) - kept:,} more characters.]"


def both_ends(text: str, budget: int) -> str:
    """Cut the middle out of a script's output, since its end often says what went wrong."""
    text = visible(text)
    if estimate_tokens(text) <= budget:
        return text
    kept = max(budget, 0) * 2
    while kept and estimate_tokens(text[:kept] + text[len(text) - kept :]) > budget:
        kept = kept * 3 // 4
    cut = len(text) - 2 * kept
    return f"{text[:kept]}\n[{cut:,} characters are left out here.]\n{text[len(text) - kept :]}"
