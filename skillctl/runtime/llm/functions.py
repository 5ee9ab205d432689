"""Governed tools as plain functions, which any agent framework can take."""

import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from skillctl.base.errors import SkillError, os_errors
from skillctl.formats.invisible import visible
from skillctl.runtime.async_bridge import on_own_thread
from skillctl.runtime.skills_tool import firewall
from skillctl.runtime.skills_tool.actions import for_model
from skillctl.runtime.tools.arguments import as_json, as_result_text
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.meta import SkillMeta, accepted_names
from skillctl.runtime.tools.signatures import Argument, arguments_of


def governed_functions(gate: Gate, max_tokens: int) -> list[Callable[..., Any]]:
    """Give a function for each tool in the scene, even one that the rules hide for now.

    A framework takes its tools once, so one that a prerequisite unlocks later must be there.
    """
    found = gate.availability()
    names = accepted_names(each.meta.name for each in found)
    return [_function(gate, meta, names[meta.name], max_tokens) for meta, mode, _ in found if mode]


def _function(gate: Gate, meta: SkillMeta, name: str, max_tokens: int) -> Callable[..., Any]:
    arguments = arguments_of(meta)

    def function(*positional: Any, **keywords: Any) -> str:
        try:
            with os_errors():
                # By name, so that a reloaded tool's new code answers.
                result = gate.call(meta.name, _as_given(name, arguments, positional, keywords))
            text = as_result_text(result)
        except SkillError as error:
            text = for_model(error)
        return firewall.clipped(text, max_tokens)

    async def async_function(*positional: Any, **keywords: Any) -> str:
        return await on_own_thread(partial(function, *positional, **keywords))

    made: Any = async_function if _is_async(meta.func) else function
    parameters = [each.parameter for each in arguments]
    made.__name__ = made.__qualname__ = name
    made.__doc__ = _docstring(meta, arguments)
    made.__signature__ = inspect.Signature(parameters, return_annotation=str)
    made.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    return made  # type: ignore[no-any-return]


def _is_async(function: Callable[..., Any]) -> bool:
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in forms)


def _docstring(meta: SkillMeta, arguments: list[Argument]) -> str:
    """Write a function's docstring. It is never empty, since LangChain would refuse that."""
    summary = visible(meta.description).strip() or f"Call {visible(meta.name)}."
    lines = [
        f"    {each.parameter.name}: {each.description}" for each in arguments if each.description
    ]
    return "\n".join([summary, "", "Args:", *lines] if lines else [summary])


def _as_given(
    name: str, arguments: list[Argument], positional: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Turn a framework's Python values back into the JSON that the gate checks.

    Frameworks fill in the defaults. Those are taken out, so that the tool's own apply.
    """
    by_name = {each.parameter.name: each for each in arguments}
    given = dict(zip(by_name, positional, strict=False))
    if len(given) < len(positional) or given.keys() & keywords:
        hint = f"It takes {', '.join(by_name) or 'nothing'}."
        raise SkillError("invalid-arguments", f"too many arguments for {name}", hint)
    values = {}
    for key, value in (given | keywords).items():
        plain, argument = as_json(value), by_name.get(key)
        if argument is None or not _is_default(argument.parameter, plain):
            values[argument.key if argument else key] = plain
    return values


def _is_default(parameter: inspect.Parameter, plain: Any) -> bool:
    default = parameter.default
    return default is not parameter.empty and json.dumps(default) == json.dumps(plain)
