"""Tools as plain functions with signatures, since frameworks read those and no schemas."""

import inspect
import json
import keyword
import re
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from inspect import Parameter
from operator import or_
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from skillctl.base.errors import SkillError, os_errors
from skillctl.formats.invisible import visible
from skillctl.runtime.async_bridge import on_own_thread
from skillctl.runtime.skills_tool import firewall
from skillctl.runtime.skills_tool.actions import DEFAULT_BUDGET, SkillActions, for_model
from skillctl.runtime.skills_tool.functions import builtin_tools
from skillctl.runtime.tools.arguments import as_json, as_result_text, hints_of
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.meta import SkillMeta, accepted_names

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None}
# The frameworks, or the pydantic models that they build, take these for their own.
_RESERVED = "self cls args kwargs config callbacks run_manager runtime model_config".split()  # noqa: SIM905
# What a type hint cannot say.
_CONSTRAINT = re.compile(
    r"(?:min|max)(?:imum|Length|Items|Properties)|exclusive(?:Min|Max)imum"
    r"|multipleOf|pattern|format|uniqueItems"
)
_RUNNERS = ("run_skill_script", "run_command")
# A schema may refer to itself.
_DEEPEST = 6


class _Argument(NamedTuple):
    # The tool's own name for it, which need not be an identifier.
    key: str
    parameter: Parameter
    description: str


def governed_functions(gate: Gate, max_tokens: int) -> list[Callable[..., Any]]:
    """Give a function for each tool in the scene, even one that the rules hide for now.

    A framework takes its tools once, so one that a prerequisite unlocks later must be there.
    """

    def call(name: str, /, **arguments: Any) -> str:
        # By name, so that a reloaded tool's new code answers.
        result = gate.call(name, {key: as_json(value) for key, value in arguments.items()})
        return firewall.clipped(as_result_text(result), max_tokens)

    found = gate.availability()
    names = accepted_names(each.meta.name for each in found)
    return [
        _function(
            meta, names[meta.name], partial(call, meta.name), _is_async(meta.func), max_tokens
        )
        for meta, mode, _ in found
        if mode
    ]


def skill_functions(actions: SkillActions, is_async: bool) -> list[Callable[..., Any]]:
    # LangChain garbles a parameter that is called `args`.
    tools = builtin_tools(actions, args_as="arguments").values()
    return [_function(meta, meta.name, meta.func, is_async, DEFAULT_BUDGET) for meta in tools]


def _function(
    meta: SkillMeta, name: str, call: Callable[..., str], is_async: bool, error_tokens: int
) -> Callable[..., Any]:
    """Make a function that looks as if it had been written with the tool's name and arguments."""
    arguments = _arguments_of(meta)

    def function(*positional: Any, **keywords: Any) -> str:
        try:
            with os_errors():
                return call(**_as_given(name, arguments, positional, keywords))
        except SkillError as error:
            return firewall.clipped(for_model(error), error_tokens)

    async def async_function(*positional: Any, **keywords: Any) -> str:
        work = partial(function, *positional, **keywords)
        return await on_own_thread(work, ends_scripts=name in _RUNNERS)

    made: Callable[..., Any] = async_function if is_async else function
    parameters = [each.parameter for each in arguments]
    made.__name__ = made.__qualname__ = name
    made.__doc__ = _docstring(meta, arguments)
    made.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    vars(made)["__signature__"] = inspect.Signature(parameters, return_annotation=str)
    return made


def _is_async(function: Callable[..., Any]) -> bool:
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in forms)


def _docstring(meta: SkillMeta, arguments: list[_Argument]) -> str:
    """Write a function's docstring. It is never empty, since LangChain would refuse that."""
    summary = visible(meta.description).strip() or f"Call {visible(meta.name)}."
    lines = [
        f"    {each.parameter.name}: {each.description}" for each in arguments if each.description
    ]
    return "\n".join([summary, "", "Args:", *lines] if lines else [summary])


def _as_given(
    name: str, arguments: list[_Argument], positional: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Give a call's values under the tool's own names for them.

    Frameworks fill in the defaults. Those are taken out, so that the tool's own apply.
    """
    by_name = {each.parameter.name: each for each in arguments}
    given = dict(zip(by_name, positional, strict=False))
    if len(given) < len(positional) or given.keys() & keywords:
        hint = f"It takes {', '.join(by_name) or 'nothing'}."
        raise SkillError("invalid-arguments", f"too many arguments for {name}", hint)
    values = {}
    for key, value in (given | keywords).items():
        if key not in by_name:
            values[key] = value
        elif not _is_default(by_name[key].parameter, value):
            values[by_name[key].key] = value
    return values


def _is_default(parameter: inspect.Parameter, value: Any) -> bool:
    default = parameter.default
    return default is not parameter.empty and json.dumps(default) == json.dumps(as_json(value))


class _UncheckedConstraints:
    """Adds constraints to a schema, unchecked: a framework would raise, where we answer in text."""

    def __init__(self, constraints: dict[str, Any]) -> None:
        self._constraints = constraints

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | self._constraints


def _arguments_of(meta: SkillMeta) -> list[_Argument]:
    """List a tool's arguments, the required ones first."""
    schema = meta.parameters
    properties = _mapping(schema.get("properties"))
    required = _listed(schema.get("required"))
    hints = hints_of(meta.func) if meta.schema is None else {}
    arguments: list[_Argument] = []
    for key in sorted(properties, key=lambda key: key not in required):
        about = _mapping(properties[key])
        hint = hints[key] if key in hints else _hint(about, schema, 0)
        default = Parameter.empty if key in required else about.get("default")
        if default is None and key not in hints:
            hint = _union([hint, None])
        description = " ".join(visible(str(about.get("description") or "")).split())
        if description:
            hint = Annotated[hint, _described(description)]
        name = _identifier(key, {*properties, *(each.parameter.name for each in arguments)})
        parameter = Parameter(
            name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=hint
        )
        arguments.append(_Argument(key, parameter, description))
    return arguments


@lru_cache
def _described(description: str) -> Any:
    """Fields compare by identity, so signatures are equal only if they share one."""
    return Field(description=description)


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
    return (
        Annotated[hint, _UncheckedConstraints(shown), Field(json_schema_extra=shown)]
        if shown
        else hint
    )


def _type_of(schema: dict[str, Any], root: dict[str, Any], depth: int) -> Any:
    if isinstance(reference := schema.get("$ref"), str):
        target = root
        for key in reference.split("/")[1:]:
            target = _mapping(target.get(key))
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
            hint = Annotated[hint, _described(visible(str(about)))]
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
