"""The `skills` tool as one object, with its schemas."""

from collections.abc import Mapping
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.runtime.manager import SkillsManager, actions_of
from skillctl.runtime.scripts.workspace import Workspace
from skillctl.runtime.skills_tool.actions import (
    ACTIONS,
    DEFAULT_BUDGET,
    TOOL_NAME,
    argument_schema,
    as_mapping,
    for_model,
)


class SkillsTool:
    """The tool through which a model finds and loads skills, in one conversation.

    Call it with keywords, a dict or a JSON string. It returns text, and never raises.
    `max_tokens` is the size budget of each answer. With `run`, the model can also run bundled
    scripts: in a new `Workspace`, or in the one given. With `roles`, it can hand a task to a skill.
    """

    name = TOOL_NAME

    def __init__(
        self,
        manager: SkillsManager,
        max_tokens: int = DEFAULT_BUDGET,
        *,
        run: bool | Workspace = False,
        roles: bool = False,
    ) -> None:
        self._actions = actions_of(manager, max_tokens, run, roles)
        lines = [f"- {name}: {ACTIONS[name].description}" for name in self._actions.names]
        self.description = "\n".join(["Find and load skills. The actions are:", *lines])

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
        try:
            return self._actions.perform(as_mapping(arguments) | keywords)
        except SkillError as error:
            return for_model(error)


create_skills_tool = SkillsTool
