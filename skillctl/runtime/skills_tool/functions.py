"""The skills tool split into a tool for each action: as plain functions, and as `SkillMeta`s."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.runtime.scripts.runner import run_cancellable
from skillctl.runtime.skills_tool.actions import (
    ABOUT_COMMANDS,
    ACTIONS,
    SkillActions,
    argument_schema,
)
from skillctl.runtime.tools.meta import SkillMeta

# Each action's name and description as a tool.
_TOOLS = {
    "search": (
        "search_skills",
        "Find the skills that fit a task. A skill is instructions for one kind of task.",
    ),
    "load": (
        "read_skill",
        "Get a skill's instructions, and the list of the files that it bundles.",
    ),
    "read": ("read_skill_file", "Read a file that a skill bundles."),
    "run": (
        "run_skill_script",
        "Run a script that a skill bundles, and get its exit status, output and new files. It "
        "runs in a sandbox, in a working folder whose files stay for this conversation.",
    ),
    "command": (
        "run_command",
        "Run a shell command for a skill, and get its exit status, output and new files. "
        + ABOUT_COMMANDS,
    ),
    "dispatch": (
        "dispatch_role",
        "Hand a task to a skill, which answers it with its own model, instructions and tools.",
    ),
}
# LangChain garbles a parameter that is called `args`.
_PARAMETERS = {"skill_name": "name", "args": "arguments"}


def skill_functions(actions: SkillActions, asynchronous: bool) -> list[Callable[..., Any]]:
    return [_function(actions, each, asynchronous) for each in _TOOLS if each in actions.names]


def _function(actions: SkillActions, action: str, asynchronous: bool) -> Callable[..., Any]:
    """Make a plain function. Frameworks make its schema from its signature and its docstring."""
    name, description = _TOOLS[action]
    keys = {_PARAMETERS.get(key, key): key for key in ACTIONS[action].arguments}
    parameters = [_parameter(each, key in ACTIONS[action].required) for each, key in keys.items()]
    signature = Signature(parameters, return_annotation=str)
    about = [f"    {each}: {argument_schema(key)['description']}" for each, key in keys.items()]

    def function(*positional: Any, **keywords: Any) -> str:
        given = signature.bind(*positional, **keywords).arguments
        return actions.answer({keys[each]: given[each] for each in given}, action=action)

    async def async_function(*positional: Any, **keywords: Any) -> str:
        from skillctl.runtime.async_bridge import on_own_thread

        work = partial(function, *positional, **keywords)
        return await (run_cancellable(work) if name.startswith("run_") else on_own_thread(work))

    made = async_function if asynchronous else function
    return dressed(made, name, "\n".join([description, "", "Args:", *about]), parameters)


def _parameter(name: str, is_required: bool) -> Parameter:
    hint: Any = list[str] if name == "arguments" else str
    if is_required:
        return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=hint)
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=hint | None, default=None)


def dressed(function: Any, name: str, doc: str, parameters: list[Parameter]) -> Callable[..., Any]:
    """Make a function look as if it had been written with this name and these parameters."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    function.__signature__ = Signature(parameters, return_annotation=str)
    function.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    return function  # type: ignore[no-any-return]


def builtin_tools(actions: SkillActions) -> dict[str, SkillMeta]:
    """Give the tools by name, for the MCP server and a governor. They may raise `SkillError`."""
    tools = (_tool(actions, action) for action in _TOOLS if action in actions.names)
    return {tool.name: tool for tool in tools}


def _tool(actions: SkillActions, action: str) -> SkillMeta:
    name, description = _TOOLS[action]
    # From the name that the model knows to the action's own.
    keys = {key.removeprefix("skill_"): key for key in ACTIONS[action].arguments}
    required = [key for key in keys if keys[key] in ACTIONS[action].required]
    properties = {key: argument_schema(keys[key]) for key in keys}

    def call(**arguments: Any) -> str:
        if unknown := [key for key in arguments if key not in keys]:
            message = f"{name} has no argument `{unknown[0]}`"
            raise SkillError("invalid-arguments", message, f"It takes {', '.join(keys)}.")
        if missing := [key for key in required if arguments.get(key) is None]:
            hint = properties[missing[0]]["description"]
            raise SkillError("invalid-arguments", f"{name} needs `{missing[0]}`", hint)
        given = {keys[key]: value for key, value in arguments.items()}
        return actions.perform(given | {"action": action})

    schema = {"type": "object", "properties": properties, "required": required}
    return SkillMeta(name, call, description=description, schema=schema)
