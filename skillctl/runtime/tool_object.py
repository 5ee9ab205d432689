"""The `skills` tool as one object, with its schemas."""

from collections.abc import Mapping
from typing import Any

from skillctl.runtime.manager import SkillsManager, actions_of
from skillctl.runtime.scripts.workspace import Workspace
from skillctl.runtime.skills_tool.actions import (
    ABOUT_COMMANDS,
    DEFAULT_BUDGET,
    TOOL_NAME,
    argument_schema,
)


class SkillsTool:
    """The tool through which a model finds and loads skills.

    Call it with keywords, a dict or a JSON string. It returns text, and never raises.
    """

    name = TOOL_NAME
    description = (
        "Find and load skills: instructions for particular kinds of task. Use `search` or `list` "
        "to find one, `load` to get its instructions, and `read` for a file that it bundles."
    )

    def __init__(
        self,
        manager: SkillsManager,
        max_tokens: int = DEFAULT_BUDGET,
        *,
        run: bool | Workspace = False,
        roles: bool = False,
    ) -> None:
        self._actions = actions_of(manager, max_tokens, run, roles)
        if self.workspace:
            self.description += (
                " Use `run` for a script that it bundles. The script runs in a sandbox, in a "
                "working folder whose files stay for this conversation."
            )
        if "command" in self._actions.names:
            self.description += f" Use `command` for a shell command. {ABOUT_COMMANDS}"
        if roles:
            self.description += (
                " Use `dispatch` to hand a task to a skill, which answers it with its own model, "
                "instructions and tools."
            )

    @property
    def workspace(self) -> Workspace | None:
        """The workspace in which its scripts run, or None if it runs none."""
        return self._actions.workspace

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments' JSON Schema."""
        action = {"action": {"type": "string", "enum": list(self._actions.names)}}
        properties = action | {key: argument_schema(key) for key in self._actions.arguments}
        return {"type": "object", "properties": properties, "required": ["action"]}

    @property
    def openai_schema(self) -> dict[str, Any]:
        function = {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
        }
        return {"type": "function", "function": function}

    @property
    def anthropic_schema(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.parameters}

    def __call__(self, arguments: Mapping[str, Any] | str | None = None, /, **keywords: Any) -> str:
        return self._actions.answer(arguments, **keywords)


def create_skills_tool(
    manager: SkillsManager,
    *,
    max_tokens: int = DEFAULT_BUDGET,
    run: bool | Workspace = False,
    roles: bool = False,
) -> SkillsTool:
    """Make the tool for one conversation. `max_tokens` is the size budget of each answer.

    With `run`, the model can also run bundled scripts: in a new `Workspace`, or in the one given.
    With `roles`, it can hand a task to a skill.
    """
    return SkillsTool(manager, max_tokens, run=run, roles=roles)
