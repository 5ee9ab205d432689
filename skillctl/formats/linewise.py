"""Frontmatter read key by key, for when it is not valid YAML as a whole."""

import re
from typing import Any, NamedTuple

from skillctl.formats import yamltext
from skillctl.formats.model import Fields

KEY = re.compile(
    r"""([ \t]*+)(["']|\*\*)?([^\W\d][\w.-]*+)(?(2)\2)[ \t]*+[:：](?!//)[ \t\u3000\xa0]*+"""
)
LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\r|\n|\Z)")
_BLOCK_SCALAR = re.compile(r"[|>][+\-\d]{0,2}(?:\s+#.*)?")
_QUOTES = {'"': '"', "'": "'", "“": "”"}


class KeySpan(NamedTuple):
    """A top-level key with its value, and where they are in the text."""

    key: str
    line: int
    start: int
    value_start: int
    # The end of the value's last line, before the line break.
    end: int


def entries(text: str, start: int, end: int) -> list[KeySpan]:
    found: list[KeySpan] = []
    margin = 0
    value = ""
    for number, line in enumerate(LINE.finditer(text, start, end), line_number(text, start)):
        content = line[1]
        if not content.strip():
            continue
        key = KEY.match(content)
        indent = len(content) - len(content.lstrip())
        if key and not found:
            margin = indent
        if key and indent <= margin:
            at = line.start()
            found.append(KeySpan(key[3], number, at, at + key.end(), line.end(1)))
            value = _abridged(content[key.end() :])
        elif found and (indent > margin or _continues(found[-1].key, value, content)):
            found[-1] = found[-1]._replace(end=line.end(1))
            value = _abridged(value + content)
    return found


def _abridged(value: str) -> str:
    """A value's first and last characters, which are all that `_continues` looks at."""
    value = value.strip()
    return value[0] + value[-1] if len(value) > 1 else value


def _continues(key: str, value: str, line: str) -> bool:
    """Whether a line with neither key nor indent carries on the value above it."""
    if line.lstrip().startswith(("- ", "}", "]")):
        return True
    if line.lstrip().startswith("#") or key.lower() != "description":
        return False
    if value[:1] in _QUOTES:
        return len(value) == 1 or not value.endswith(_QUOTES[value[0]])
    return value.startswith(("|", ">")) or not value.endswith((".", "!", "?", "。"))


def parse(text: str) -> Fields:
    spans = entries(text, 0, len(text))
    return {span.key: _value(text[span.value_start : span.end]) for span in spans}


def _value(written: str) -> Any:
    """YAML's reading of this one value where there is one, else the value as prose."""
    source = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(4), written)
    try:
        parsed = yamltext.parse_mapping(f"key: {source}\n")
    except yamltext.InvalidYaml:
        return _nested(source) or prose(source)
    return parsed["key"] if list(parsed) == ["key"] else prose(source)


def _nested(source: str) -> Fields | list[str] | None:
    """A block of keys or items, one of which spoils the YAML."""
    first, _, rest = source.partition("\n")
    lines = [line for line in rest.split("\n") if line.strip()]
    if first.strip() or not lines or len(lines[0]) - len(lines[0].lstrip()) > 32:
        return None
    if all(line.lstrip().startswith("- ") for line in lines):
        return [prose(line.lstrip()[2:]) for line in lines]
    return parse(rest) if lines[0][0] == " " and KEY.match(lines[0]) else None


def prose(source: str) -> str:
    lines = [line.strip() for line in LINE.findall(source) if line.strip()]
    if len(lines) > 1 and _BLOCK_SCALAR.fullmatch(lines[0]):
        return ("\n" if lines[0][0] == "|" else " ").join(lines[1:])
    text = " ".join(lines)
    closing = _QUOTES.get(text[:1])
    if closing and len(text) > 1 and text.endswith(closing) and not _two_phrases(text):
        return text[1:-1].replace(f"\\{closing}", closing)
    return text[1:] if closing and closing not in text[1:] else text


def _two_phrases(text: str) -> bool:
    """Whether this is like `"a" or "b"`, whose first inner quote closes a word."""
    inner = text.find('"', 1, -1)
    return text[0] == '"' and inner > 1 and text[inner - 1].isalnum() and text[inner + 1] in " ,"


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def line_number(text: str, offset: int) -> int:
    return unix_lines(text[:offset]).count("\n") + 1
