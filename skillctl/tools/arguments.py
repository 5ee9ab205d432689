"""From type hints to a JSON Schema, and from a model's JSON to a Python call."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_type_hints

import jsonschema
import referencing.exceptions
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from skillctl.errors import SkillError
from skillctl.formats.encoding import well_formed
from skillctl.tools.meta import SkillMeta

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def _adapters(
    function: Callable[..., Any],
) -> dict[str, tuple[inspect.Parameter, TypeAdapter[Any]]]:
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return {
        name: (parameter, _adapter(parameter.annotation, namespace))
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in _VARIADIC
    }


def _adapter(hint: Any, namespace: dict[str, Any]) -> TypeAdapter[Any]:
    """A hint that is absent, or that JSON cannot express, accepts anything."""
    if hint is not inspect.Parameter.empty:
        holder = type("Holder", (), {"__annotations__": {"value": hint}})
        with suppress(PydanticUserError, NameError, TypeError, AttributeError, SyntaxError):
            adapter = TypeAdapter(
                get_type_hints(holder, namespace, {}, include_extras=True)["value"]
            )
            adapter.json_schema()
            return adapter
    return TypeAdapter(Any)


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    adapters = _adapters(function)
    inputs = [(name, "validation", adapter) for name, (_, adapter) in adapters.items()]
    schemas, definitions = TypeAdapter.json_schemas(inputs)  # type: ignore[arg-type]
    properties = {name: schema for (name, _), schema in schemas.items()}
    required = []
    for name, (parameter, _) in adapters.items():
        if parameter.default is parameter.empty:
            required.append(name)
        else:
            properties[name]["default"] = as_json(parameter.default)
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    schema = {"type": "object", "properties": properties, "required": required, **definitions}
    return schema | {"additionalProperties": inspect.Parameter.VAR_KEYWORD in kinds}


def bind(meta: SkillMeta, arguments: Any) -> tuple[list[Any], dict[str, Any]]:
    """Check a model's arguments, and turn them into the types that the function declares."""
    try:
        problem = _first_problem(meta.parameters, arguments)
        if problem is None:
            positional, keywords = _converted(meta, arguments)
            inspect.signature(meta.func).bind(*positional, **keywords)
            return positional, keywords
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
    except TypeError as error:
        problem = str(error)
    expected = ", ".join(meta.parameters.get("properties", ())) or "nothing"
    raise SkillError(
        "invalid-arguments", f"wrong arguments for {meta.name}: {problem}", f"It takes {expected}."
    )


def _first_problem(schema: dict[str, Any], arguments: Any) -> str | None:
    if not isinstance(arguments, dict):
        return "they are not a JSON object"
    checker = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        checker.check_schema(schema)
        # The empty registry keeps a `$ref` in someone else's schema from being fetched.
        errors = checker(schema, registry=referencing.Registry()).iter_errors(arguments)
        error = jsonschema.exceptions.best_match(errors)
    except (jsonschema.SchemaError, referencing.exceptions.Unresolvable):
        # A faulty schema is its author's mistake, and no reason to refuse the caller.
        return None
    where = f"{'.'.join(map(str, error.absolute_path))}: " if error and error.absolute_path else ""
    return error and f"{where}{error.message[:300]}"


def _converted(meta: SkillMeta, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    positional, keywords = [], dict(arguments)
    for name, (parameter, adapter) in _adapters(meta.func).items() if meta.schema is None else ():
        if name in keywords:
            keywords[name] = adapter.validate_python(keywords[name])
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(keywords.pop(name, parameter.default))
    return positional, keywords


def as_json(value: Any) -> Any:
    """Whatever a tool returns, as something that JSON and UTF-8 can hold."""
    try:
        plain = to_jsonable_python(value, fallback=str, bytes_mode="base64")
        text = json.dumps(plain, ensure_ascii=False)
    except (ValueError, RecursionError):
        return well_formed(str(value))
    return json.loads(well_formed(text), parse_constant=str)


def as_result_text(result: Any) -> str:
    plain = as_json(result)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
