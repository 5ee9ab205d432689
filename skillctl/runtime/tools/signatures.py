"""A Python signature for any tool, since frameworks read signatures and not schemas."""

import keyword
import re
from functools import reduce
from inspect import Parameter
from operator import or_
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from skillctl.formats.invisible import visible
from skillctl.runtime.tools.arguments import hints_of
from skillctl.runtime.tools.meta import SkillMeta

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None}
# The frameworks, or the pydantic models that they build, take these for their own.
_RESERVED = "self cls args kwargs config callbacks run_manager runtime model_config".split()  # noqa: SIM905
# What a type hint cannot say.
_CONSTRAINT = re.compile(
    r"(?:min|max)(?:imum|Length|Items|Properties)|exclusive(?:Min|Max)imum"
    r"|multipleOf|pattern|format|uniqueItems"
)
# A schema may refer to itself.
_DEEPEST = 6


class Argument(NamedTuple):
    # The tool's own name for it, which need not be an identifier.
    key: str
    parameter: Parameter
    description: str


class _Shown:
    """Adds constraints to a schema, unchecked: a framework would raise, where we answer in text."""

    def __init__(self, constraints: dict[str, Any]) -> None:
        self._constraints = constraints

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | self._constraints


def arguments_of(meta: SkillMeta) -> list[Argument]:
    """List a tool's arguments, the required ones first."""
    schema = meta.parameters
    properties, required = _mapping(schema.get("properties")), _listed(schema.get("required"))
    hints = hints_of(meta.func) if meta.schema is None else {}
    arguments: list[Argument] = []
    for key in sorted(properties, key=lambda key: key not in required):
        about = _mapping(properties[key])
        hint = hints[key] if key in hints else _hint(about, schema, 0)
        default = Parameter.empty if key in required else about.get("default")
        if default is None and key not in hints:
            hint = _union([hint, None])
        description = " ".join(visible(str(about.get("description") or "")).split())
        if description:
            hint = Annotated[hint, Field(description=description)]
        name = _identifier(key, {*properties, *(each.parameter.name for each in arguments)})
        parameter = Parameter(
            name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=hint
        )
        arguments.append(Argument(key, parameter, description))
    return arguments


def _identifier(key: str, taken: set[str]) -> str:
    """Turn an argument's name into one that Python and the frameworks accept."""
    name = re.sub(r"\W", "_", key, flags=re.ASCII).lstrip("_")
    name = name if name[:1].isalpha() else f"value{name}"
    while keyword.iskeyword(name) or name in _RESERVED or (name != key and name in taken):
        name += "_"
    return name


def _hint(schema: dict[str, Any], root: dict[str, Any], depth: int) -> Any:
    """Give the type hint that is nearest to a schema. The call still checks the whole schema."""
    hint = _type_of(schema, root, depth) if depth <= _DEEPEST else Any
    shown = {key: value for key, value in schema.items() if _CONSTRAINT.fullmatch(str(key))}
    # LangChain keeps only the first annotation, and openai-agents only the second.
    return Annotated[hint, _Shown(shown), Field(json_schema_extra=shown)] if shown else hint


def _type_of(schema: dict[str, Any], root: dict[str, Any], depth: int) -> Any:
    if isinstance(reference := schema.get("$ref"), str):
        target = reduce(lambda at, key: _mapping(at.get(key)), reference.split("/")[1:], root)
        return _hint(target, root, depth + 1)
    choices = _listed(schema.get("enum")) or ([schema["const"]] if "const" in schema else [])
    if choices and all(isinstance(each, str | int | None) for each in choices):
        return Literal[tuple(choices)]
    if options := _listed(schema.get("anyOf") or schema.get("oneOf")):
        return _union([_hint(_mapping(each), root, depth + 1) for each in options])
    kinds = _listed(schema.get("type")) or [schema.get("type")]
    return _union([_of_kind(str(kind), schema, root, depth + 1) for kind in kinds])


def _of_kind(kind: str, schema: dict[str, Any], root: dict[str, Any], depth: int) -> Any:
    if kind == "array":
        return list[_hint(_mapping(schema.get("items")), root, depth)]  # type: ignore[misc]
    if kind != "object":
        return _SCALARS.get(kind, Any)
    fields = {}
    for key, each in _mapping(schema.get("properties")).items():
        hint = _hint(_mapping(each), root, depth)
        if about := _mapping(each).get("description"):
            hint = Annotated[hint, Field(description=visible(str(about)))]
        fields[key] = hint if key in _listed(schema.get("required")) else NotRequired[hint]
    return TypedDict("Fields", fields) if fields else dict[str, Any]  # type: ignore[operator]


def _union(hints: list[Any]) -> Any:
    types = [type(None) if hint is None else hint for hint in hints]
    return Any if Any in types else reduce(or_, types)


def _mapping(value: Any) -> dict[str, Any]:
    """Give the value if it is a dict, else an empty one: a foreign schema may have any shape."""
    return value if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
