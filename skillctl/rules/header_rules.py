"""The Agent Skills spec's rules for SKILL.md."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from skillctl.base.names import MAX_LENGTH, safe_name
from skillctl.formats.header import SKILL_MD
from skillctl.formats.markdown import Document
from skillctl.formats.model import FIX_IT, Fields, Finding

SPEC_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
# Documented by Claude Code, GitHub Copilot, Cursor, OpenClaw or KODE.
VENDOR_KEYS = frozenset(
    """agent argument-hint arguments author background command-arg-mode command-dispatch
    command-tool context default-enabled disable-model-invocation disallowed-tools display-name
    effort fallback globs homepage hooks keywords model paths shell tags user-invocable version
    when_to_use""".split()  # noqa: SIM905
)
# What `new` writes for a description when it is given none, and for a role's prompt.
PLACEHOLDER = "Say what this skill does, and when an agent should use it."
PROMPT_PLACEHOLDER = "Say who the model is, and how it should work."
_LONGEST = {"description": 1024, "compatibility": 500}
_SAY_WHEN = "Say what the skill does, and when to use it."
_WARNINGS = (
    "description-placeholder",
    "description-cut",
    "metadata-type",
    "vendor-key",
    "unknown-key",
)
_SAVE_AS_UTF8 = "Only its author knows its encoding. Save it as UTF-8; --fix waits until then."


class _Fault(NamedTuple):
    key: str
    rule: str
    message: str
    hint: str = FIX_IT


def is_spec_name(name: str) -> bool:
    name = unicodedata.normalize("NFKC", name)
    words = name.split("-")
    return len(name) <= MAX_LENGTH and name == name.lower() and all(map(str.isalnum, words))


def check_header(file: str, document: Document, folder_name: str) -> Iterator[Finding]:
    source, block = document.source, document.frontmatter
    if file != SKILL_MD:
        yield Finding("file-name", "error", file, 1, f"the file is not called {SKILL_MD}", FIX_IT)
    if source.bom or source.is_legacy or source.encoding != "utf-8":
        saved = (
            "has a byte-order mark" if source.encoding == "utf-8" and source.bom else "is not UTF-8"
        )
        hint = _SAVE_AS_UTF8 if source.is_legacy else FIX_IT
        yield Finding("encoding", "error", file, 1, f"the file {saved}", hint)
    if block is None:
        yield Finding(
            "no-frontmatter", "error", file, 1, "the file has no YAML frontmatter", FIX_IT
        )
        return
    for each in block.leniencies:
        message = each.message.removesuffix(", so it was read line by line")
        yield Finding(each.rule, "error", file, each.line, message, FIX_IT)
    entries = {entry.key.lower(): entry for entry in document.entries}
    fields = {key.lower(): value for key, value in block.fields.items()} | block.fields
    entry = entries.get("description")
    written = source.text[entry.value_start : entry.end].strip() if entry else ""
    for key, rule, message, hint in chain(
        _name_faults(str(fields.get("name", "")).strip(), folder_name),
        _description_faults(str(fields.get("description", "")).strip(), written),
        _value_faults(fields),
        _key_faults(block.fields),
    ):
        line = entries[key.lower()].line if key.lower() in entries else 1
        yield Finding(rule, "warning" if rule in _WARNINGS else "error", file, line, message, hint)


def _name_faults(name: str, folder_name: str) -> Iterator[_Fault]:
    if not name:
        yield _Fault("name", "name-missing", "the frontmatter has no name")
    elif not is_spec_name(name):
        form = f"up to {MAX_LENGTH} lower-case letters, digits and single hyphens"
        rename = f"Use '{safe_name(name)}' for it and the folder."
        hint = FIX_IT if is_spec_name(folder_name) else rename
        yield _Fault("name", "name-format", f"the name '{name}' is not {form}", hint)
    elif unicodedata.normalize("NFKC", name) != unicodedata.normalize("NFKC", folder_name):
        message = f"the name '{name}' is not the folder's, '{folder_name}'"
        hint = f"Rename the folder to '{name}', or change the name."
        yield _Fault("name", "name-mismatch", message, hint)


def _description_faults(description: str, written: str) -> Iterator[_Fault]:
    cut = re.search(r"\s#.*", written) if written[:1] not in "\"'|>" else None
    if not description:
        message = "the frontmatter has no description"
        yield _Fault("description", "description-missing", message, _SAY_WHEN)
    elif description == PLACEHOLDER:
        message = "the description is still the placeholder, which tells an agent nothing"
        yield _Fault("description", "description-placeholder", message, _SAY_WHEN)
    elif cut and cut[0].strip() not in description:
        message = f"the description is cut short: '{cut[0].strip()[:40]}' is a YAML comment"
        hint = "Put the description in quotes if that text belongs to it."
        yield _Fault("description", "description-cut", message, hint)


def _value_faults(fields: Fields) -> Iterator[_Fault]:
    for key, longest in _LONGEST.items():
        value = fields.get(key, "")
        if not isinstance(value, str):
            yield _Fault(key, f"{key}-type", f"{key} is not text", "Write it as a sentence.")
        elif len(value) > longest:
            message = f"{key} has {len(value):,} characters, and the limit is {longest:,}"
            yield _Fault(key, f"{key}-length", message, "Shorten it; move detail to the body.")
    if not isinstance(fields.get("metadata") or {}, dict):
        hint = "Write it as indented `key: value` lines."
        yield _Fault("metadata", "metadata-type", "metadata is not a mapping", hint)


def _key_faults(written: Fields) -> Iterator[_Fault]:
    for key in written:
        if key.lower() in SPEC_KEYS and key.lower() not in written:
            yield _Fault(key, "key-case", f"the key '{key}' is not in lower case")
        elif key not in SPEC_KEYS:
            rule = "vendor-key" if key in VENDOR_KEYS else "unknown-key"
            hint = "Move it under `metadata:`, unless an agent needs it at the top."
            yield _Fault(key, rule, f"'{key}' is not a key of the spec", hint)
