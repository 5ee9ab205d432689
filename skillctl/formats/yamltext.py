"""Reading YAML with every scalar left as it was typed, and writing it so for every reader."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.formats.encoding import well_formed
from skillctl.formats.model import Fields

# One `key: value` line that YAML reads just as it looks.
_SIMPLE_LINE = re.compile(
    r"""([A-Za-z][\w-]{0,99}):\ +(?:
        "([^"\\]*)" | '([^']*)' | (\w(?:[^:#]++|:(?=[^ ])|(?<!\ )\#)*+)
    )\ *""",
    re.VERBOSE,
)
# What a typed reader takes for a number, date, boolean or null.
_NOT_TEXT = re.compile(
    r"(?i)[\d_.:+-]+(e[-+]?\d+)?|0[xob][\da-f]+|y|n|yes|no|on|off|true|false|null|\d{4}-.*"
)
_PLAIN = re.compile(r"\w(?:[^:#]|:(?=\S)|(?<=\S)#)*(?<!\s)")


class InvalidYaml(ValueError):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def parse_mapping(text: str) -> Fields:
    fields = _parse_simple(text)
    if fields is not None:
        return fields
    value = parse(text)
    if value in (None, ""):
        return {}
    if not isinstance(value, dict):
        raise InvalidYaml("expected `key: value` lines", 1)
    return value


def _parse_simple(text: str) -> Fields | None:
    """Read a flat and plain header, as most are, without waiting for PyYAML to load."""
    fields = {}
    for line in text.split("\n"):
        if line:
            match = _SIMPLE_LINE.fullmatch(line) if line.isprintable() else None
            if match is None or match[1] in fields:
                return None
            fields[match[1]] = match[4].rstrip(" ") if match[4] else match[2] or match[3] or ""
    return fields


def parse(text: str, *, typed: bool = False) -> Any:
    """Read YAML. With `typed`, unquoted values are numbers, booleans and null, as in YAML 1.2."""
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        documents = _Reader(iter(yaml.parse(well_formed(text), loader)), typed).documents()
    except yaml.MarkedYAMLError as error:
        # Newer versions of libyaml have a limit of their own, which they may reach first.
        if "nesting depth" in str(error.problem):
            raise _too_deep() from error
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidYaml(error.problem or "it does not parse", line) from error
    except InvalidYaml:
        raise
    except (yaml.YAMLError, ValueError) as error:
        if (at := text.find("\x1b[")) >= 0:
            line = text.count("\n", 0, at) + 1
            raise InvalidYaml("it holds a terminal's colour codes", line) from error
        raise InvalidYaml("it holds a character that YAML forbids", 1) from error
    _check_size(documents)
    return documents[0] if documents else None


class _Reader:
    """Builds values from the parser's events, since PyYAML's own builder nests without a limit."""

    def __init__(self, events: Iterator[Any], typed: bool) -> None:
        self._events, self._typed = events, typed
        self._anchors: dict[str, Any] = {}

    def documents(self) -> list[Any]:
        starts = (each for each in self._events if type(each).__name__ == "DocumentStartEvent")
        return [self._value(next(self._events), 0, as_text=True) for _ in starts]

    def _value(self, event: Any, depth: int, as_text: bool) -> Any:
        kind, line = type(event).__name__, event.start_mark.line + 1
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise InvalidYaml("a value starts with '*'", line)
            return self._anchors[event.anchor]
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise InvalidYaml("a value starts with '!'", line)
        if kind == "ScalarEvent":
            is_typed = self._typed and not (as_text or event.style)
            value = _typed_value(event.value) if is_typed else event.value
        elif depth >= limits.YAML_DEPTH:
            raise _too_deep()
        else:
            is_mapping = kind == "MappingStartEvent"
            items: list[Any] = []
            for inner in takewhile(lambda each: "End" not in type(each).__name__, self._events):
                is_key = is_mapping and len(items) % 2 == 0
                items.append(self._value(inner, depth + 1, as_text=is_key))
            value = _mapping(items, line) if is_mapping else items
        self._anchors[event.anchor] = value
        return value


def _check_size(documents: list[Any]) -> None:
    """Stop an alias bomb. An alias shares its anchor's value, so nothing has expanded yet."""
    waiting = [(each, 0) for each in documents]
    characters, most_characters = 0, limits.HEADER_FILE.value
    for value, depth in waiting:
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, dict | list):
            if depth >= limits.YAML_DEPTH:
                raise _too_deep()
            items = [*value, *value.values()] if isinstance(value, dict) else value
            waiting += [(item, depth + 1) for item in items]
        if len(waiting) > limits.YAML_VALUES or characters > most_characters:
            raise SkillError(
                "limit",
                f"the YAML expands past the limit of {limits.YAML_VALUES:,} values",
                "Remove its aliases, or move the data to another file.",
            )


def _typed_value(text: str) -> Any:
    if re.fullmatch(r"|~|null|Null|NULL|true|True|TRUE|false|False|FALSE", text):
        return {"true": True, "false": False}.get(text.lower())
    if re.fullmatch(r"[-+]?[0-9]{1,100}|0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100}", text):
        return int(text, 0 if text[1:2] in ("o", "x") else 10)
    is_float = re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?", text)
    return float(text) if is_float else text


def _mapping(items: list[Any], line: int) -> Fields:
    keys, values = items[::2], items[1::2]
    if not all(isinstance(key, str) for key in keys):
        raise InvalidYaml("a value starts with '{' or '['", line)
    mapping = {}
    for key, value in zip(keys, values, strict=True):
        if key in mapping:
            raise InvalidYaml(f"the key '{key}' appears twice", line)
        mapping[key] = value
    return mapping


def _too_deep() -> SkillError:
    return SkillError(
        "limit", f"the YAML nests past the limit of {limits.YAML_DEPTH} levels", "Flatten it."
    )


def needs_quotes(text: str) -> bool:
    return not (text.isprintable() and _PLAIN.fullmatch(text)) or bool(_NOT_TEXT.fullmatch(text))


def yaml_entry(key: str, value: Any, indent: str = "") -> str:
    """Write a key and its value as whole lines, in block style."""
    if key in ("name", "description") and isinstance(value, str):
        return f"{indent}{key}: {_scalar(value)}\n"
    return f"{indent}{_scalar(key)}:{_value(value, indent + '  ')}"


def _value(value: Any, indent: str) -> str:
    if isinstance(value, dict) and value:
        return "\n" + "".join(yaml_entry(key, each, indent) for key, each in value.items())
    if isinstance(value, list) and value:
        return "\n" + "".join(f"{indent}-{_value(each, indent + '  ')}" for each in value)
    # `true` was a boolean where it came from, and stays one.
    if value in ("true", "false"):
        return f" {value}\n"
    return f" {_scalar(value) if isinstance(value, str) else json.dumps(value)}\n"


def _scalar(text: str) -> str:
    if not needs_quotes(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False).replace("---", "--\\x2d")
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
