"""JSON as people write it: any encoding, comments, trailing commas, single quotes, bare keys.

This reader stays ours. Skills that are in stores depend on all that it accepts, which no JSON5
library does, and `rename` needs to know where a value is.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from skillctl.base import limits
from skillctl.formats.encoding import decode
from skillctl.formats.model import Fields

# No text starts at a quote that another passes over, or each would be read to the file's end.
_TOKEN = re.compile(
    r"""(?P<skip>\s++ | //[^\r\n]*+ | \#[^\r\n]*+ | /\*.*?(?:\*/|\Z) | [\x00\x1a\ufeff])
      | (?P<text>(?<!\\)"(?:[^"\\]++|\\.)*+" | (?<!\\)'(?:[^'\\]++|\\.)*+' | “[^“”]*+”)
      | (?P<word>[^\s\[\]{}:,"']++)
      | (?P<mark>.)""",
    re.VERBOSE | re.DOTALL,
)
_LITERALS = re.compile(r"true|false|null|-?\d[\d.eE+-]*", re.IGNORECASE)


class InvalidJson(ValueError):
    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


def parse_object(
    content: bytes, *, numbers_as_text: bool = True
) -> tuple[Fields, InvalidJson | None]:
    value, complaint = parse(content, numbers_as_text=numbers_as_text)
    if not isinstance(value, dict):
        raise InvalidJson("it is not an object")
    return value, complaint


def parse(content: bytes, *, numbers_as_text: bool = True) -> tuple[Any, InvalidJson | None]:
    """Read JSON leniently. Also returns what a strict reader would have said against it."""
    text = decode(content).text
    number = str if numbers_as_text else None
    complaint = None
    try:
        try:
            value = json.loads(text, parse_float=number, parse_int=number, parse_constant=str)
        except json.JSONDecodeError as error:
            complaint = InvalidJson(f"{error.msg.lower()}, line {error.lineno}", error.lineno)
            value = json.loads(_mended(text), parse_float=number, parse_int=number, strict=False)
    except RecursionError:
        raise InvalidJson("it nests too deeply") from None
    except ValueError:
        if text.lstrip().startswith(("```", "~~~")):
            raise InvalidJson("it is inside a code fence") from None
        raise complaint or InvalidJson("it holds an unreadable number") from None
    _check_depth(value)
    return value, complaint


def items_of(value: Any) -> list[Any]:
    """Read a value that may be one item or a list of them."""
    return value if isinstance(value, list) else [value]


def _check_depth(value: Any) -> None:
    level: list[Any] = [[value]]
    for _ in range(limits.YAML_DEPTH + 1):
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in children for item in items if isinstance(item, dict | list)]
    if level:
        raise InvalidJson("it nests too deeply")


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if token.lastgroup != "skip")


def _mended(text: str) -> str:
    parts: list[str] = []
    for token in _tokens(text):
        part = token[0]
        if part in ("}", "]") and parts and parts[-1] == ",":
            parts.pop()
        elif token.lastgroup == "text":
            part = _double_quoted(part)
        elif token.lastgroup == "word":
            literal = _LITERALS.fullmatch(part) and part.count(".") < 2
            part = part.lower() if literal else json.dumps(part)
        parts.append(part)
    return " ".join(parts)


def _double_quoted(string: str) -> str:
    def mend(match: re.Match[str]) -> str:
        # A backslash that starts no escape is a Windows path's.
        return match[1] or {"\\'": "'", '"': '\\"', "\\": "\\\\"}[match[0]]

    return '"' + re.sub(r"""(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\'|"|\\""", mend, string[1:-1]) + '"'


def value_spans(text: str, key: str) -> Iterator[tuple[int, int]]:
    """Yield where the top-level object's plain values for `key` are, quotes included."""
    depth = 0
    second_last = last = ""
    for token in _tokens(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        is_value = token.lastgroup != "mark" and depth == 1 and last == ":"
        if is_value and second_last.strip("\"'“”").lower() == key:
            yield token.span()
        second_last, last = last, token[0]
