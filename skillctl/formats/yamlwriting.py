"""Writing frontmatter that every YAML reader, typed or strict, reads as the same text."""

import json
import re
from typing import Any

# What a typed reader takes for a number, date, boolean or null.
_NOT_TEXT = re.compile(
    r"(?i)[\d_.:+-]+(e[-+]?\d+)?|0[xob][\da-f]+|y|n|yes|no|on|off|true|false|null|\d{4}-.*"
)
_PLAIN = re.compile(r"\w(?:[^:#]|:(?=\S)|(?<=\S)#)*(?<!\s)")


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
