"""The skills tool split into a tool for each action."""

from typing import Any

from skillctl.base.errors import SkillError
from skillctl.runtime.skills_tool.actions import (
    ACTIONS,
    SkillActions,
    argument_schema,
)
from skillctl.runtime.tools.meta import SkillMeta


def builtin_tools(actions: SkillActions, args_as: str = "args") -> dict[str, SkillMeta]:
    """Give the tools by name. They may raise `SkillError`."""
    renamed = {"skill_name": "name", "args": args_as}
    tools = (_tool(actions, action, renamed) for action in actions.names if ACTIONS[action].tool)
    return {tool.name: tool for tool in tools}


def _tool(actions: SkillActions, action: str, renamed: dict[str, str]) -> SkillMeta:
    name, description, needed, optional = ACTIONS[action]
    # From the name that the model knows to the action's own.
    keys = {renamed.get(key, key): key for key in needed + optional}
    required = [key for key in keys if keys[key] in needed]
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
