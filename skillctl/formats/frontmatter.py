"""Finding the frontmatter in a SKILL.md, and reading it.

This reader stays ours. Libraries refuse the broken headers that agents load, and none gives the
offsets with which `rename` changes the name and keeps every other byte.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from skillctl.base import limits
from skillctl.formats import linewise, yamltext
from skillctl.formats.linewise import KEY, LINE, line_number, unix_lines
from skillctl.formats.model import Fields, Finding, leniency

_OPENING = re.compile(r"[ \t\ufeff\u200b]*-{3,}(?:ya?ml)?[ \t]*")
_CLOSING = re.compile(r"(?<=[\r\n])(?:-{3,}|\.\.\.)[ \t]*+(?:\r\n|\r|\n|\Z)")
_INDENTED_CLOSING = re.compile(r"(?<=[\r\n])[ \t]++-{3,}[ \t]*+(?:\r\n|\r|\n|\Z)")
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})[\w-]*[ \t]*")
_CLOSING_FENCE = re.compile(r"\s*+(?:`{3,}|~{3,})[ \t]*+(?:\r\n|\r|\n|\Z)")
_CLOSING_FENCE_LINE = re.compile(r"[\r\n](?:`{3,}|~{3,})[ \t]*+(?:[\r\n]|\Z)")
_HEADING = re.compile(r"#{1,6} ")
_LINES_BEFORE = 40
_TEXT_KEYS = ("name", "description")


class Frontmatter(NamedTuple):
    """Offsets into the text: the keys are in `start:end`, and the body follows at `after`."""

    opening: int
    start: int
    end: int
    after: int
    fields: Fields
    leniencies: list[Finding]


def read(text: str) -> Frontmatter | None:
    prose = False
    fence = None
    for line in islice(LINE.finditer(text), _LINES_BEFORE):
        content = line[1].strip()
        if _OPENING.fullmatch(line[1]):
            found = _read_block(text, line.start(), line.end(), fence)
            if _is_header(found, text, prose):
                return found
        elif not prose and (key := KEY.match(line[1])) and key[3].lower() in _TEXT_KEYS:
            found = _read_block(text, line.start(), line.start(), fence)
            if _known_keys(found) == 2:
                return found
            prose = True
        elif _FENCE.fullmatch(line[1]):
            # After prose, a fenced header is an example of one.
            if prose or fence is not None:
                return None
            fence = line.start()
        elif content and not content.startswith(("#", "<!--")):
            prose = True
    return None


def _known_keys(found: Frontmatter) -> int:
    return len({key.lower() for key in found.fields}.intersection(_TEXT_KEYS))


def _is_header(found: Frontmatter, text: str, after_prose: bool) -> bool:
    """Whether a block is frontmatter, and not text after a horizontal rule."""
    if text[: found.opening].strip():
        return _known_keys(found) >= (2 if after_prose else 1)
    is_empty = found.after > found.end and not text[found.start : found.end].strip()
    return bool(found.fields) or is_empty


def _read_block(text: str, opening: int, start: int, fence: int | None) -> Frontmatter:
    closing = _CLOSING.search(text, start) or _INDENTED_CLOSING.search(text, start)
    fields = None
    leniencies: list[Finding] = []
    if closing and closing.start() - start <= limits.FRONTMATTER.value:
        fields, leniencies = _read_valid(text, start, closing.start())
    end, after = closing.span() if closing else (len(text), len(text))
    if fields is None:
        closed = closing is not None and not _ends_inside_code(text, start, end)
        natural_end = _natural_end(text, start, end, closed)
        if natural_end < end or closing is None:
            end = after = natural_end
            limits.FRONTMATTER.check(end - start, "the frontmatter")
            fields, leniencies = _read_valid(text, start, end)
            message = "the frontmatter has no closing ---"
            leniencies.append(leniency("unclosed-frontmatter", message))
    limits.FRONTMATTER.check(end - start, "the frontmatter")
    if text[end:after].startswith("..."):
        message = "the frontmatter ends with ..., not ---"
        leniencies.append(leniency("unclosed-frontmatter", message))
    if fields is None:
        fields = linewise.parse(unix_lines(text[start:end]))
    leniencies += _read_as_text(fields, text, start, end)
    if fence is not None and (closing_fence := _CLOSING_FENCE.match(text, after)):
        after = closing_fence.end()
    if opening or text[:start].rstrip() != "---":
        message = "the file does not open with a --- line"
        leniencies.append(leniency("misplaced-frontmatter", message))
    return Frontmatter(opening if fence is None else fence, start, end, after, fields, leniencies)


def _read_valid(text: str, start: int, end: int) -> tuple[Fields | None, list[Finding]]:
    try:
        return yamltext.parse_mapping(unix_lines(text[start:end])), []
    except yamltext.InvalidYaml as error:
        message = f"the frontmatter is not valid YAML ({error}), so it was read line by line"
        line = line_number(text, start) + error.line - 1
        return None, [leniency("invalid-yaml", message, line=line)]


def _ends_inside_code(text: str, start: int, end: int) -> bool:
    """Whether the closing --- belongs to an example in the body."""
    lines = (line[1] for line in LINE.finditer(text, start, end))
    fences = [line for line in lines if line[:1] in "`~" and _FENCE.fullmatch(line)]
    return len(fences) % 2 == 1 and _CLOSING_FENCE_LINE.search(text, end) is not None


def _natural_end(text: str, start: int, end: int, closed: bool) -> int:
    """Find where the keys give way to Markdown. A closing line may be only a later rule."""
    last_key_end = start
    gap = heading = False
    seen: set[str] = set()
    for line in LINE.finditer(text, start, end):
        content = line[1]
        key = KEY.match(content)
        name = key[3].lower() if key else ""
        repeats = name in _TEXT_KEYS and name in seen
        if not content.strip():
            gap = True
        elif content.startswith("#"):
            heading = heading or bool(_HEADING.match(content))
            gap = True
        elif (not closed and (heading or _FENCE.fullmatch(content))) or (heading and repeats):
            return last_key_end
        elif key or content[0] in " \t" or not gap:
            seen.add(name)
            last_key_end = line.end()
            gap = heading = False
        elif not closed or (heading and "description" in seen) or last_key_end == start:
            return last_key_end
    return end if closed else last_key_end


def _read_as_text(fields: Fields, text: str, start: int, end: int) -> Iterator[Finding]:
    """Reread a name or description as text, where YAML sees a list in `[beta]`."""
    keys = {k for k, v in fields.items() if k.lower() in _TEXT_KEYS and not isinstance(v, str)}
    if not keys:
        return
    for entry in linewise.entries(text, start, end):
        if entry.key in keys:
            fields[entry.key] = linewise.prose(text[entry.value_start : entry.end])
            yield leniency("not-text", f"YAML does not read {entry.key} as text", line=entry.line)
