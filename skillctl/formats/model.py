"""What a skill says about itself, whichever dialect says it."""

from typing import Any, Literal, NamedTuple, TypeAlias

from skillctl.base.errors import SkillError
from skillctl.base.results import Record

Fields: TypeAlias = dict[str, Any]
# In lower case, since any spelling of them counts.
HEADER_FILES = frozenset({"skill.md", "metadata.json", "skill.json"})
# Where a skill keeps example requests.
EVALS = "evals"
QUERIES_JSON = "eval_queries.json"
USUAL_NAMES = ("evals.json", QUERIES_JSON)

# Of an audit's findings, the gravest first.
Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
# The hint of a finding that `validate --fix` mends. Whoever knows the skill spells the command.
FIX_IT = "Add --fix."


def is_at_least(severity: str, least: Severity) -> bool:
    return severity in SEVERITIES[: SEVERITIES.index(least) + 1]


_REPLACEMENT_KEYS = ("replaced_by", "replaced-by", "superseded_by", "redirect")
_LONGEST_NOTE = 200


class Finding(NamedTuple):
    """What a rule says about one line of a skill's file."""

    rule: str
    # "error" or "warning" from validate; "high", "medium" or "low" from audit.
    severity: str
    # From the skill's folder.
    file: str
    line: int
    message: str
    # What to do about it.
    hint: str


def leniency(rule: str, message: str, file: str = "", line: int = 1) -> Finding:
    """The finding for something that was read leniently, and that a strict agent trips on."""
    return Finding(rule, "error", file, line, message, "")


class Header(NamedTuple):
    # The file that holds the instructions: SKILL.md as it is spelled, or a role's skill.json.
    file: str
    # As declared, so possibly empty or unsafe.
    name: str
    description: str
    version: str | None
    author: str | None
    tags: list[str]
    # Every key, known or not, with scalars as they were typed.
    fields: Fields
    leniencies: list[Finding]

    @property
    def internal(self) -> bool:
        metadata = self.fields.get("metadata")
        return isinstance(metadata, dict) and is_true(metadata.get("internal"))

    @property
    def is_for_models(self) -> bool:
        return not is_true(self.fields.get("disable-model-invocation"))

    @property
    def deprecation(self) -> str | None:
        """The words that follow "NAME is", with any replacement and reason, if it is deprecated."""
        metadata = self.fields.get("metadata")
        layers = [self.fields, metadata] if isinstance(metadata, dict) else [self.fields]
        if not (said := _first_note(layers, ("deprecated",))):
            return None
        notice = "deprecated"
        if replacement := _first_note(layers, _REPLACEMENT_KEYS):
            notice += f" in favour of {replacement}"
        return notice if is_true(said) else f"{notice}: {said}"


def _first_note(layers: list[Fields], keys: tuple[str, ...]) -> str:
    """Give the first value of these keys that is neither empty nor false, as one short line."""
    for layer in layers:
        for value in filter(None, map(layer.get, keys)):
            if isinstance(value, dict):
                value = value.get("reason", True)
            parts = value if isinstance(value, list) else [value]
            text = ", ".join(str(each) for each in parts if not isinstance(each, dict | list))
            text = " ".join(text.split())[:_LONGEST_NOTE].rstrip(".")
            if text.lower() not in ("", "false", "no", "off", "0", "null", "none", "~"):
                return text
    return ""


class Summary(Record):
    """A skill as results describe it."""

    name: str
    description: str
    path: str
    version: str | None
    author: str | None
    tags: list[str]


def summary_fields(name: str, path: str, header: Header) -> dict[str, Any]:
    return {
        "name": name,
        "description": header.description,
        "path": path,
        "version": header.version,
        "author": header.author,
        "tags": header.tags,
    }


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "yes", "on", "1")


def unreadable(message: str, hint: str) -> SkillError:
    return SkillError("invalid-skill", message, hint)
