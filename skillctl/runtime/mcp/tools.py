"""The server's tools: those that find, read and run skills, and the skills' own governed tools."""

from typing import Any, NamedTuple

import mcp.types as types

from skillctl.base.errors import SkillError, os_errors
from skillctl.runtime.library.library import Library
from skillctl.runtime.mcp.cursors import refuse_cursor
from skillctl.runtime.scripts.workspace import Workspace
from skillctl.runtime.skills_tool import firewall
from skillctl.runtime.skills_tool.actions import (
    DEFAULT_BUDGET,
    actions,
    argument_schemas,
    for_model,
    perform,
)
from skillctl.runtime.tools.arguments import as_result_text
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.meta import SkillMeta, accepted_names, own_name


class _Builtin(NamedTuple):
    """An action of the `skills` tool, served as a tool of its own."""

    action: str
    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.required + self.optional


_BUILTINS = {
    "search_skills": _Builtin("search", "Find the skills that fit a task.", ("query",)),
    "read_skill": _Builtin("load", "Get a skill's instructions.", ("name",), ("section", "lines")),
    "read_skill_file": _Builtin(
        "read", "Read a file that a skill bundles.", ("name", "path"), ("section", "lines")
    ),
    "run_skill_script": _Builtin(
        "run",
        "Run a script that a skill bundles, and get its exit status, output and new files. It "
        "runs in a sandbox, in a working folder whose files stay for this conversation.",
        ("name", "path"),
        ("args", "input"),
    ),
}
_AS_SKILLS_TOOL = {"name": "skill_name"}


class ServedTools:
    """The tools of one conversation. With a `workspace`, it can also run scripts."""

    def __init__(self, library: Library, gate: Gate, workspace: Workspace | None) -> None:
        self._library, self._gate, self._workspace = library, gate, workspace
        allowed = actions(can_run=workspace is not None)
        self._builtins = {name: each for name, each in _BUILTINS.items() if each.action in allowed}

    def refresh(self) -> None:
        self._gate.refresh()

    def offer(self) -> list[SkillMeta]:
        """List the governed tools that may be used now, as they were last loaded."""
        found = self._gate.as_loaded()
        return [
            meta for meta, _, hidden in found if hidden is None and meta.name not in self._builtins
        ]

    def _governed(self) -> list[types.Tool]:
        self.refresh()
        offer = self.offer()
        names = self._names(*offer)
        return [
            types.Tool(
                name=names[meta.name], description=meta.description, input_schema=meta.parameters
            )
            for meta in offer
        ]

    def _names(self, *also: SkillMeta) -> dict[str, str]:
        """Map each tool to a name that a model's API accepts, since clients pass the names on."""
        return accepted_names(
            [*self._builtins, *(meta.name for meta in [*self._gate.tools(), *also])]
        )

    def list_tools(self, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        refuse_cursor(params)
        builtins = [_as_tool(name, each) for name, each in self._builtins.items()]
        return types.ListToolsResult(tools=[*builtins, *self._governed()])

    def call_tool(self, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            with os_errors():
                text, failed = self._call(params.name, params.arguments or {}), False
        except SkillError as error:
            text, failed = for_model(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    def _call(self, name: str, arguments: dict[str, Any]) -> str:
        if builtin := self._builtins.get(name):
            given = _for_skills_tool(name, builtin, arguments)
            return perform(self._library, given, DEFAULT_BUDGET, self._workspace)
        result = self._gate.call(own_name(name, self._names()), arguments)
        return firewall.clipped(as_result_text(result), DEFAULT_BUDGET)


def _for_skills_tool(name: str, builtin: _Builtin, arguments: dict[str, Any]) -> dict[str, Any]:
    """Check the arguments under the names that the client knows, and then rename them."""
    if unknown := [key for key in arguments if key not in builtin.arguments]:
        message = f"{name} has no argument `{unknown[0]}`"
        raise SkillError("invalid-arguments", message, f"It takes {', '.join(builtin.arguments)}.")
    for key in builtin.required:
        if not arguments.get(key):
            hint = _schema_of(key)["description"]
            raise SkillError("invalid-arguments", f"{name} needs `{key}`", hint)
    given = {_AS_SKILLS_TOOL.get(key, key): value for key, value in arguments.items()}
    return given | {"action": builtin.action}


def _schema_of(key: str) -> dict[str, Any]:
    return argument_schemas(can_run=True)[_AS_SKILLS_TOOL.get(key, key)]


def _as_tool(name: str, builtin: _Builtin) -> types.Tool:
    properties = {key: _schema_of(key) for key in builtin.arguments}
    schema = {"type": "object", "properties": properties, "required": list(builtin.required)}
    notes = None if builtin.action == "run" else types.ToolAnnotations(read_only_hint=True)
    return types.Tool(
        name=name, description=builtin.description, input_schema=schema, annotations=notes
    )
