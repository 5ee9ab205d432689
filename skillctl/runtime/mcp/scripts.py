"""`serve --run`: the tool through which a client's model runs scripts."""

from typing import Any

import mcp.types as types

from skillctl.base.errors import SkillError
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts.workspace import Workspace
from skillctl.runtime.skills_tool.actions import DEFAULT_BUDGET, argument_schemas, perform

_AS_SKILLS_TOOL = {"name": "skill_name", "path": "path", "args": "args", "input": "input"}
_REQUIRED = ["name", "path"]
RUN_TOOL = types.Tool(
    name="run_skill_script",
    description=(
        "Run a script that a skill bundles, and get its exit status, output and new files. It "
        "runs in a sandbox, in a working folder whose files stay for this conversation."
    ),
    input_schema={
        "type": "object",
        "properties": {key: argument_schemas(True)[own] for key, own in _AS_SKILLS_TOOL.items()},
        "required": _REQUIRED,
    },
)


def call_run_tool(library: Library, workspace: Workspace, arguments: dict[str, Any]) -> str:
    unknown = [key for key in arguments if key not in _AS_SKILLS_TOOL]
    missing = [key for key in _REQUIRED if not arguments.get(key)]
    if unknown or missing:
        fault = f"has no argument `{unknown[0]}`" if unknown else f"needs `{missing[0]}`"
        hint = f"It takes {', '.join(_AS_SKILLS_TOOL)}."
        raise SkillError("invalid-arguments", f"{RUN_TOOL.name} {fault}", hint)
    given = {_AS_SKILLS_TOOL[key]: value for key, value in arguments.items()}
    return perform(library, given | {"action": "run"}, DEFAULT_BUDGET, workspace)
