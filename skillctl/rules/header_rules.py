"""The Agent Skills spec's rules for SKILL.md."""

import re
import unicodedata
from collections.abc import Iterator

from skillctl.base.names import MAX_LENGTH, safe_name
from skillctl.formats import linewise
from skillctl.formats.frontmatter import Frontmatter, Lines
from skillctl.formats.header import SKILL_MD
from skillctl.formats.markdown import Document
from skillctl.formats.model import FIX_IT, Finding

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
_SAVE_AS_UTF8 = "Only its author knows its encoding. Save it as UTF-8; --fix waits until then."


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
    yield from _Keys(file, source.text, block).check(folder_name)


class _Keys:
    def __init__(self, file: str, text: str, block: Frontmatter) -> None:
        self._file, self._text = file, text
        self._lines = Lines(text[: block.end])
        self._written = block.fields
        self._fields = {key.lower(): value for key, value in block.fields.items()} | block.fields
        self._entries = {e.key.lower(): e for e in linewise.entries(text, block.start, block.end)}

    def _at(self, key: str, rule: str, message: str, hint: str, severity: str = "error") -> Finding:
        entry = self._entries.get(key.lower())
        line = self._lines.number_at(entry.start) if entry else 1
        return Finding(rule, severity, self._file, line, message, hint)

    def check(self, folder_name: str) -> Iterator[Finding]:
        yield from self._name(folder_name)
        yield from self._description()
        for key, longest in _LONGEST.items():
            value = self._fields.get(key, "")
            if not isinstance(value, str):
                yield self._at(key, f"{key}-type", f"{key} is not text", "Write it as a sentence.")
            elif len(value) > longest:
                message = f"{key} has {len(value):,} characters, and the limit is {longest:,}"
                yield self._at(
                    key, f"{key}-length", message, "Shorten it; move detail to the body."
                )
        if not isinstance(self._fields.get("metadata") or {}, dict):
            hint = "Write it as indented `key: value` lines."
            yield self._at(
                "metadata", "metadata-type", "metadata is not a mapping", hint, "warning"
            )
        yield from self._other_keys()

    def _name(self, folder_name: str) -> Iterator[Finding]:
        name = str(self._fields.get("name", "")).strip()
        if not name:
            yield self._at("name", "name-missing", "the frontmatter has no name", FIX_IT)
            return
        hint = (
            FIX_IT
            if is_spec_name(folder_name)
            else f"Use '{safe_name(name)}' for it and the folder."
        )
        if not is_spec_name(name):
            rule = f"up to {MAX_LENGTH} lower-case letters, digits and single hyphens"
            yield self._at("name", "name-format", f"the name '{name}' is not {rule}", hint)
        elif unicodedata.normalize("NFKC", name) != unicodedata.normalize("NFKC", folder_name):
            message = f"the name '{name}' is not the folder's, '{folder_name}'"
            hint = f"Rename the folder to '{name}', or change the name."
            yield self._at("name", "name-mismatch", message, hint)

    def _description(self) -> Iterator[Finding]:
        description = str(self._fields.get("description", "")).strip()
        if not description:
            hint = "Say what the skill does, and when to use it."
            yield self._at(
                "description", "description-missing", "the frontmatter has no description", hint
            )
        elif description == PLACEHOLDER:
            message = "the description is still the placeholder, which tells an agent nothing"
            hint = "Say what the skill does, and when to use it."
            yield self._at("description", "description-placeholder", message, hint, "warning")
        elif entry := self._entries.get("description"):
            written = self._text[entry.value_start : entry.end].strip()
            cut = re.search(r"\s#.*", written) if written[:1] not in "\"'|>" else None
            if cut and cut[0].strip() not in description:
                yield self._at(
                    "description",
                    "description-cut",
                    f"the description is cut short: '{cut[0].strip()[:40]}' is a YAML comment",
                    "Put the description in quotes if that text belongs to it.",
                    "warning",
                )

    def _other_keys(self) -> Iterator[Finding]:
        for key in self._written:
            if key in SPEC_KEYS:
                continue
            if key.lower() in SPEC_KEYS and key.lower() not in self._written:
                yield self._at(key, "key-case", f"the key '{key}' is not in lower case", FIX_IT)
            else:
                rule = "vendor-key" if key in VENDOR_KEYS else "unknown-key"
                hint = "Move it under `metadata:`, unless an agent needs it at the top."
                yield self._at(key, rule, f"'{key}' is not a key of the spec", hint, "warning")
