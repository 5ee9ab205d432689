"""Changing entries of skillctl.toml, and keeping its comments and order."""

import re
from collections import Counter
from typing import Any

import tomlkit

from skillctl.formats.encoding import decode
from skillctl.store.agents import find_agent
from skillctl.store.config import follow_keys

_COMMENT = re.compile(r"""(?m)^(?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*(#[^\r\n]*)""")


def edited(content: bytes, changes: dict[str, Any], merged_with: str = "") -> bytes:
    """Set each `table/key` to its value, or delete it for None.

    The comments of the text that it is `merged_with` are kept too.
    """
    source = decode(content)
    document = tomlkit.parse(source.text.replace("\r\n", "\n"))
    for place, value in changes.items():
        table, _, key = place.partition("/")
        if table == "follow":
            _set_follow(document.setdefault(table, tomlkit.aot()), place, value)
        else:
            entries = document.setdefault(table, tomlkit.table())
            if table in ("agents", "on-demand"):
                # The file may call the agent by a nickname.
                key = next((each for each in entries if find_agent(each).id == key), key)
            _set(entries, key, value)
        if not document[table]:
            del document[table]
    text = tomlkit.dumps(document).strip("\n")
    # A comment outlives the line that it stood beside.
    comments = Counter(_COMMENT.findall(source.text)) | Counter(_COMMENT.findall(merged_with))
    lost = comments - Counter(_COMMENT.findall(text))
    text = "\n".join([text, *lost.elements()]).strip("\n")
    newline = "\r\n" if "\r\n" in source.text else "\n"
    return source.encode(f"{text}\n".replace("\n", newline)) if text else b""


def _set_follow(tables: Any, place: str, wanted: dict[str, Any] | None) -> None:
    keys = follow_keys(each["source"].strip() for each in tables)
    if place not in keys:
        if wanted is not None:
            tables.append(wanted)
    elif wanted is None:
        del tables[keys.index(place)]
    else:
        table = tables[keys.index(place)]
        for key, default in (("ref", None), ("skills", ["*"]), ("except", [])):
            # A default that someone has spelled out stays.
            if key in wanted or table.get(key) != default:
                _set(table, key, wanted.get(key))


def _set(table: Any, key: str, value: Any) -> None:
    old = table.get(key)
    if value is None:
        table.pop(key, None)
    elif isinstance(old, list) and isinstance(value, list):
        # Item by item, so that a list keeps its lines.
        for item in [each for each in old if each not in value]:
            old.remove(item)
        for at, item in enumerate(value):
            if item not in old:
                old.insert(at, item)
        if old != value:
            table[key] = value
    elif old != value:
        table[key] = value
