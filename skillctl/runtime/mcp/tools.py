"""The server's tools: three for finding and reading skills, and the skills' own, governed."""

from typing import Any, NamedTuple

import mcp.types as types

from skillctl.base.errors import SkillError, os_errors
from skillctl.runtime.library.library import Library
from skillctl.runtime.mcp.cursors import refuse_cursor
from skillctl.runtime.mcp.scripts import RUN_TOOL, call_run_tool
from skillctl.runtime.scripts.workspace import Workspace
from skillctl.runtime.skills_tool import firewall
from skillctl.runtime.skills_tool.actions import ARGUMENTS, DEFAULT_BUDGET, for_model, perform
from skillctl.runtime.tools.arguments import as_result_text
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.runtime.tools.naming import accepted_names


class _Reader(NamedTuple):
    action: str
    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


_READERS = {
    "search_skills": _Reader("search", "Find the skills that fit a task.", ("query",)),
    "read_skill": _Reader("load", "Get a skill's instructions.", ("name",), ("section", "lines")),
    "read_skill_file": _Reader(
        "read", "Read a file that a skill bundles.", ("name", "path"), ("section", "lines")
    ),
}
_AS_SKILLS_TOOL = {"name": "skill_name"}


class ServedTools:
    def __init__(self, library: Library, gate: Gate, workspace: Workspace | None = None) -> None:
        self._library, self._gate, self._workspace = library, gate, workspace
        self._runner = [RUN_TOOL] if workspace else []
        self._own_names = [*_READERS, *(each.name for each in self._runner)]

    def refresh(self) -> None:
        self._gate.refresh()

    def offer(self) -> list[SkillMeta]:
        """List the governed tools that may be used now, as they were last loaded."""
        found = self._gate.as_loaded()
        return [
            meta for meta, _, hidden in found if hidden is None and meta.name not in self._own_names
        ]

    def governed(self) -> list[types.Tool]:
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
        """Clients pass a tool's name on to their model's API, so it must suit that."""
        return accepted_names(
            [*self._own_names, *(meta.name for meta in [*self._gate.tools(), *also])]
        )

    def list_tools(self, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        refuse_cursor(params)
        readers = [
            types.Tool(
                name=name,
                description=reader.description,
                input_schema=_schema(reader),
                annotations=types.ToolAnnotations(read_only_hint=True),
            )
            for name, reader in _READERS.items()
        ]
        return types.ListToolsResult(tools=[*readers, *self._runner, *self.governed()])

    def call_tool(self, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            with os_errors():
                text, failed = self._call(params.name, params.arguments or {}), False
        except SkillError as error:
            text, failed = firewall.clipped(for_model(error), DEFAULT_BUDGET), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    def _call(self, name: str, arguments: dict[str, Any]) -> str:
        if self._workspace and name == RUN_TOOL.name:
            return call_run_tool(self._library, self._workspace, arguments)
        reader = _READERS.get(name)
        if reader is None:
            name = next((own for own, shown in self._names().items() if shown == name), name)
            return firewall.clipped(
                as_result_text(self._gate.call(name, arguments)), DEFAULT_BUDGET
            )
        for key in reader.required:
            if not arguments.get(key):
                raise SkillError("invalid-arguments", f"{name} needs `{key}`", _about(key))
        known = reader.required + reader.optional
        if unknown := [key for key in arguments if key not in known]:
            message = f"{name} has no argument `{unknown[0]}`"
            raise SkillError("invalid-arguments", message, f"It takes {', '.join(known)}.")
        given = {_AS_SKILLS_TOOL.get(key, key): value for key, value in arguments.items()}
        return perform(self._library, given | {"action": reader.action}, DEFAULT_BUDGET)


def _about(key: str) -> str:
    return ARGUMENTS[_AS_SKILLS_TOOL.get(key, key)]


def _schema(reader: _Reader) -> dict[str, Any]:
    keys = reader.required + reader.optional
    properties = {key: {"type": "string", "description": _about(key)} for key in keys}
    return {"type": "object", "properties": properties, "required": list(reader.required)}
