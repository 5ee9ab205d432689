"""What is known about one tool: its metadata, its name for a model, and where it came from."""

import re
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.base.names import as_list
from skillctl.runtime.events import EventBus

_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_LONGEST = 64
_UNACCEPTED = re.compile(r"[^A-Za-z0-9_-]")


class SkillCategory(StrEnum):
    COMMUNICATION = "communication"
    MEMORY = "memory"
    MEDIA = "media"
    GAME = "game"
    SOCIAL = "social"
    ENVIRONMENT = "environment"
    SYSTEM = "system"
    NARRATIVE = "narrative"

    @classmethod
    def _missing_(cls, value: object) -> "SkillCategory | None":
        return cls.__members__.get(str(value).upper())


@dataclass(frozen=True, eq=False)
class SkillMeta:
    """One tool: its function, its labels and the rules on its use."""

    name: str
    func: Callable[..., Any]
    pack: str = "default"
    description: str = ""
    tags: list[str] = field(default_factory=list)
    category: str = ""
    cooldown_secs: float = 0.0
    prerequisites: list[str] = field(default_factory=list)
    cost: float = 1.0
    nexus_first: bool = False
    pillar: str = ""
    # A JSON Schema that was given outright, in place of the one that the type hints imply.
    schema: dict[str, Any] | None = None
    # The skill whose folder it was loaded from, if any.
    skill: str | None = None

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of its arguments."""
        from skillctl.runtime.tools.arguments import schema_of

        return schema_of(self.func) if self.schema is None else self.schema


def describe(meta: SkillMeta) -> dict[str, Any]:
    """Give a tool's fields as a dict that JSON can hold."""
    keys = [key for key in meta.__dataclass_fields__ if key not in ("func", "schema")]
    return {key: getattr(meta, key) for key in [*keys, "parameters"]}


def explicit_schema(parameters: Any, required: list[str]) -> dict[str, Any]:
    """Make a whole JSON Schema from the `parameters` and `required` given to `register`.

    A malformed one is refused here, since a client that cannot parse it would drop every tool.
    """
    if not isinstance(parameters, dict) or not all(isinstance(name, str) for name in required):
        raise _not_a_schema()
    if parameters.get("type") == "object" and isinstance(parameters.get("properties"), dict):
        listed = as_list(parameters.get("required")) + required
        return parameters | explicit_schema(parameters["properties"], list(dict.fromkeys(listed)))
    properties = {str(name): _property(each) for name, each in parameters.items()}
    return {"type": "object", "properties": properties, "required": required}


def _property(given: Any) -> dict[str, Any]:
    """Make one argument's schema. A type's name is its type, and other text its description."""
    if isinstance(given, str):
        return {"type" if given in _JSON_TYPES else "description": given}
    if not isinstance(given, dict):
        raise _not_a_schema()
    return given


def _not_a_schema() -> SkillError:
    return SkillError(
        "invalid-tool",
        "a tool's parameters are not JSON Schema",
        'Write them like {"city": {"type": "string"}}, and list the required names.',
    )


def plain_name(name: str) -> str:
    return _UNACCEPTED.sub("_", name)


def accepted_names(names: Iterable[str], longest: int | None = _LONGEST) -> dict[str, str]:
    """Map each name to a distinct one of ASCII letters, digits, `_` and `-`.

    A name that is fine stays. Where replacing the other characters is not enough, a checksum is
    added, so the result does not depend on the order of the tools.
    """
    plain = {name: plain_name(name) for name in names}
    uses = Counter(plain.values())

    def accepted(name: str, simple: str) -> str:
        is_clear = simple == name or (uses[simple] == 1 and simple.strip("_"))
        if simple and is_clear and (longest is None or len(simple) <= longest):
            return simple
        checksum = zlib.crc32(name.encode(errors="backslashreplace"))
        return f"{(simple.strip('_') or 'tool')[: _LONGEST - 9]}_{checksum:08x}"

    return {name: accepted(name, simple) for name, simple in plain.items()}


def own_name(called: str, accepted: dict[str, str]) -> str:
    """Map the name that a model called back to the tool's own, given the `accepted_names`."""
    return next((name for name, shown in accepted.items() if shown == called), called)


class ToolOrigin:
    """The loaded version of a skill that a tool belongs to.

    Its loader holds it, and so does each call under way. The last to release it unloads the code.
    """

    def __init__(self, owner: EventBus, folder: str, unload: Callable[[], None]) -> None:
        self.owner, self.folder, self._unload = owner, folder, unload
        self.holders = 1
        self._guard = threading.Lock()

    def hold(self) -> None:
        with self._guard:
            self.holders += 1

    def release(self) -> None:
        with self._guard:
            self.holders -= 1
            is_last = self.holders == 0
        if is_last:
            self._unload()
