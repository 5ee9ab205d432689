"""The server's tools: those that find, read and run skills, and the skills' own governed tools."""

from typing import Any

import mcp.types as types

from skillctl.base.errors import SkillError, os_errors
from skillctl.runtime.mcp.skills import refuse_cursor
from skillctl.runtime.skills_tool import firewall
from skillctl.runtime.skills_tool.actions import DEFAULT_BUDGET, SkillActions, for_model
from skillctl.runtime.skills_tool.functions import builtin_tools
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.meta import SkillMeta, accepted_names, own_name

_READERS = ("search_skills", "read_skill", "read_skill_file")


class ServedTools:
    """The tools of one conversation."""

    def __init__(self, actions: SkillActions, gate: Gate) -> None:
        self._builtins, self._gate = builtin_tools(actions), gate

    def refresh(self) -> None:
        self._gate.refresh()

    def offer(self) -> list[SkillMeta]:
        """List the governed tools that may be used now, as they were last loaded."""
        found = self._gate.as_loaded()
        return [
            meta for meta, _, hidden in found if hidden is None and meta.name not in self._builtins
        ]

    def _names(self, *also: SkillMeta) -> dict[str, str]:
        """Map each tool to a name that a model's API accepts, since clients pass the names on."""
        return accepted_names(
            [*self._builtins, *(meta.name for meta in [*self._gate.tools(), *also])]
        )

    def list_tools(self, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        refuse_cursor(params)
        self.refresh()
        offer = [*self._builtins.values(), *self.offer()]
        names = self._names(*offer)
        return types.ListToolsResult(tools=[_as_tool(names[meta.name], meta) for meta in offer])

    def call_tool(self, params: types.CallToolRequestParams) -> types.CallToolResult:
        failed = False
        try:
            text = self._call(params.name, params.arguments or {})
        except SkillError as error:
            failed = True
            text = for_model(error)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    @os_errors()
    def _call(self, name: str, arguments: dict[str, Any]) -> str:
        if builtin := self._builtins.get(name):
            return str(builtin.func(**arguments))
        from skillctl.runtime.tools.arguments import as_result_text

        result = self._gate.call(own_name(name, self._names()), arguments)
        return firewall.clipped(as_result_text(result), DEFAULT_BUDGET)


def _as_tool(name: str, meta: SkillMeta) -> types.Tool:
    notes = types.ToolAnnotations(read_only_hint=True) if name in _READERS else None
    return types.Tool(
        name=name, description=meta.description, input_schema=meta.parameters, annotations=notes
    )
