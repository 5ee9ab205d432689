"""What is known about one tool."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any


class SkillCategory(StrEnum):
    COMMUNICATION = "communication"
    MEMORY = "memory"
    MEDIA = "media"
    GAME = "game"
    SOCIAL = "social"
    ENVIRONMENT = "environment"
    SYSTEM = "system"
    NARRATIVE = "narrative"


@dataclass(frozen=True, eq=False)
class SkillMeta:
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
        from skillctl.tools.arguments import schema_of

        return schema_of(self.func) if self.schema is None else self.schema


def describe(meta: SkillMeta) -> dict[str, Any]:
    """Every field that JSON can hold."""
    fields = {key: getattr(meta, key) for key in meta.__dataclass_fields__}
    return {k: v for k, v in fields.items() if k not in ("func", "schema")} | {
        "parameters": meta.parameters
    }
