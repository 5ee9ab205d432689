"""From type hints to a JSON Schema, and from a model's JSON to a Python call."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from operator import or_
from types import UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    NotRequired,
    Required,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import docstring_parser
import jsonschema
import referencing.exceptions
import typing_extensions
from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from skillctl.base.errors import SkillError
from skillctl.formats.encoding import well_formed
from skillctl.runtime.tools.meta import SkillMeta

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
# A TypedDict may refer to itself.
_DEEPEST_HINT = 8
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


class _Parameter(NamedTuple):
    hint: Any
    adapter: TypeAdapter[Any]
    # Holds the default, whether that was written plainly or as pydantic's `Field(...)`.
    field: FieldInfo
    declared: inspect.Parameter


def _parameters(function: Callable[..., Any]) -> dict[str, _Parameter]:
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return {
        name: _parameter(parameter, namespace)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in _VARIADIC
    }


def _parameter(parameter: inspect.Parameter, namespace: dict[str, Any]) -> _Parameter:
    default = parameter.default
    field = default
    if not isinstance(field, FieldInfo):
        field = Field() if default is parameter.empty else Field(default)
    # A hint that is absent, or that JSON cannot express, accepts anything.
    with suppress(PydanticUserError, NameError, TypeError, AttributeError, SyntaxError):
        written = Any if parameter.annotation is parameter.empty else parameter.annotation
        holder = type("Holder", (), {"__annotations__": {"value": written}})
        hint = _portable(get_type_hints(holder, namespace, {}, include_extras=True)["value"])
        if field.metadata or field.description:
            hint = Annotated[hint, *field.metadata, Field(description=field.description)]
        if field.default is None and hint is not Any:
            hint = hint | None
        adapter = TypeAdapter(hint)
        adapter.json_schema()
        return _Parameter(hint, adapter, field, parameter)
    return _Parameter(Any, _ANYTHING, field, parameter)


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Give each parameter's type, resolved, as far as JSON can express it."""
    return {name: each.hint for name, each in _parameters(function).items()}


def _portable(hint: Any, depth: int = 0) -> Any:
    """Rewrite a hint with typing_extensions' TypedDict, which pydantic needs before Python 3.12."""
    if depth > _DEEPEST_HINT:
        return Any
    if sys.version_info >= (3, 12):
        return hint
    if is_typeddict(hint):
        fields = {}
        for key, each in get_type_hints(hint).items():
            qualifier: Any = Required if key in hint.__required_keys__ else NotRequired
            fields[key] = qualifier[_portable(each, depth + 1)]
        return typing_extensions.TypedDict(hint.__name__, fields)  # type: ignore[operator]
    inner = tuple(_portable(each, depth + 1) for each in get_args(hint))
    if inner == get_args(hint):
        return hint
    return reduce(or_, inner) if isinstance(hint, UnionType) else get_origin(hint)[inner]


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = _parameters(function)
    inputs = [(name, "validation", each.adapter) for name, each in parameters.items()]
    schemas, definitions = TypeAdapter.json_schemas(inputs)  # type: ignore[arg-type]
    properties = {name: schema for (name, _), schema in schemas.items()}
    required = [name for name, each in parameters.items() if each.field.is_required()]
    for name in parameters.keys() - required:
        default = parameters[name].field.get_default(call_default_factory=True, validated_data={})
        properties[name]["default"] = as_json(default)
    documented = function.func if isinstance(function, partial) else function
    for about in docstring_parser.parse(inspect.getdoc(documented) or "").params:
        if about.arg_name in properties and (words := (about.description or "").split()):
            properties[about.arg_name].setdefault("description", " ".join(words))
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    schema = {"type": "object", "properties": properties, "required": required, **definitions}
    return schema | {"additionalProperties": inspect.Parameter.VAR_KEYWORD in kinds}


def bind(meta: SkillMeta, arguments: Any) -> tuple[list[Any], dict[str, Any]]:
    """Check a model's arguments, and convert them if the schema came from the function's hints."""
    try:
        problem = _first_problem(meta.parameters, arguments)
        if problem is None:
            positional, keywords = (
                _converted(meta.func, arguments) if meta.schema is None else ([], arguments)
            )
            inspect.signature(meta.func).bind(*positional, **keywords)
            return positional, keywords
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
    except TypeError as error:
        problem = str(error)
    expected = ", ".join(meta.parameters.get("properties", ())) or "nothing"
    message = f"wrong arguments for {meta.name}: {problem}"
    raise SkillError("invalid-arguments", message, f"It takes {expected}.")


def _first_problem(schema: dict[str, Any], arguments: Any) -> str | None:
    """Say how the arguments break the schema. A faulty schema is no reason to refuse a caller."""
    if not isinstance(arguments, dict):
        return "they are not a JSON object"
    checker = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        # The empty registry keeps a `$ref` in someone else's schema from being fetched.
        errors = checker(schema, registry=referencing.Registry()).iter_errors(arguments)
        if (error := jsonschema.exceptions.best_match(errors)) is None:
            return None
        where = ".".join(map(str, error.absolute_path))
        problem = f"{where}: {error.message}" if where else error.message
    except referencing.exceptions.Unresolvable:
        return None
    # A faulty schema can make the checker raise anything.
    except Exception as failure:
        problem = str(failure)
    try:
        # This takes longer than all the rest of a call, so it waits for a refusal.
        checker.check_schema(schema)
    except jsonschema.SchemaError:
        return None
    return problem[:300]


def _converted(
    function: Callable[..., Any], arguments: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    positional = []
    keywords = dict(arguments)
    for name, (_, adapter, field, declared) in _parameters(function).items():
        if name in keywords:
            keywords[name] = adapter.validate_python(keywords[name])
        elif declared.default is field:
            keywords[name] = field.get_default(call_default_factory=True, validated_data={})
        if declared.kind is declared.POSITIONAL_ONLY:
            positional.append(keywords.pop(name, declared.default))
    return positional, keywords


def as_json(value: Any) -> Any:
    """Turn whatever a tool returns into something that JSON and UTF-8 can hold."""
    try:
        plain = to_jsonable_python(value, fallback=str, bytes_mode="base64")
        text = json.dumps(plain, ensure_ascii=False)
    # A generator inside it runs only now, and may raise anything.
    except Exception:
        return well_formed(str(value))
    return json.loads(well_formed(text), parse_constant=str)


def as_result_text(result: Any) -> str:
    plain = as_json(result)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
