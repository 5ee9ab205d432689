"""The skills tool split into a tool for each action: as plain functions, and as `SkillMeta`s."""

import inspect
from collections.abc import Callable, Coroutine
from functools import partial, wraps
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
    "search": ("search_skills", "Find the skills that fit a task."),
    "load": ("read_skill", "Get a skill's instructions."),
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
}


def skill_functions(actions: SkillActions) -> list[Callable[..., str]]:
    """Give plain functions. Frameworks make their schemas from the hints and docstrings."""

    def search_skills(query: str) -> str:
        """Find the skills that fit a task. A skill is instructions for one kind of task.

        Args:
            query: The task, in plain words. Leave it empty to list every skill.
        """
        return (
            actions.answer(action="search", query=query) if query else actions.answer(action="list")
        )

    def read_skill(name: str, section: str | None = None, lines: str | None = None) -> str:
        """Get a skill's instructions, and the list of the files that it bundles.

        Args:
            name: The skill's exact name.
            section: Only the section with this title.
            lines: Only these lines, such as "120-200".
        """
        return actions.answer(action="load", skill_name=name, section=section, lines=lines)

    def read_skill_file(
        name: str, path: str, section: str | None = None, lines: str | None = None
    ) -> str:
        """Read a file that a skill bundles.

        Args:
            name: The skill's exact name.
            path: A bundled file, as listed with the skill's instructions.
            section: Only the section with this title.
            lines: Only these lines, such as "120-200".
        """
        return actions.answer(
            action="read", skill_name=name, path=path, section=section, lines=lines
        )

    # LangChain garbles a parameter that is called `args`.
    def run_skill_script(
        name: str, path: str, arguments: list[str] | None = None, input: str | None = None
    ) -> str:
        """Run a script that a skill bundles, and get its exit status, output and new files.

        It runs in a sandbox, in a working folder whose files stay for this conversation.

        Args:
            name: The skill's exact name.
            path: A bundled script, as listed with the skill's instructions.
            arguments: The script's arguments, one to an item. No shell reads them.
            input: Text for the script's standard input.
        """
        return actions.answer(action="run", skill_name=name, path=path, args=arguments, input=input)

    def run_command(name: str, command: str, input: str = "") -> str:
        return actions.answer(action="command", skill_name=name, command=command, input=input)

    run_command.__doc__ = f"""Run a shell command for a skill, and get its output and new files.

        {ABOUT_COMMANDS}

        Args:
            name: The skill's exact name.
            command: A command line for bash. It may have several lines, and here-documents.
            input: Text for the command's standard input.
        """

    def dispatch_role(name: str, task: str) -> str:
        """Hand a task to a skill, which answers it with its own model, instructions and tools.

        Args:
            name: The skill's exact name.
            task: What the role is to do, with all that it needs to know.
        """
        return actions.answer(action="dispatch", skill_name=name, task=task)

    functions: dict[str, Callable[..., str]] = {
        "search": search_skills,
        "load": read_skill,
        "read": read_skill_file,
        "run": run_skill_script,
        "command": run_command,
        "dispatch": dispatch_role,
    }
    return [function for action, function in functions.items() if action in actions.names]


def as_coroutine(function: Callable[..., str]) -> Callable[..., Coroutine[Any, Any, str]]:
    """Make the async form of a function. Each call has a thread that no executor lends."""
    from skillctl.runtime.async_bridge import on_own_thread

    runs_scripts = function.__name__.startswith("run_")

    @wraps(function)
    async def awaited(*arguments: Any, **keywords: Any) -> str:
        work = partial(function, *arguments, **keywords)
        return await (run_cancellable(work) if runs_scripts else on_own_thread(work))

    # Frameworks that unwrap it would take it for a sync function.
    vars(awaited)["__signature__"] = inspect.signature(vars(awaited).pop("__wrapped__"))
    return awaited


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
        if missing := [key for key in required if not arguments.get(key)]:
            hint = properties[missing[0]]["description"]
            raise SkillError("invalid-arguments", f"{name} needs `{missing[0]}`", hint)
        given = {keys[key]: value for key, value in arguments.items()}
        return actions.perform(given | {"action": action})

    schema = {"type": "object", "properties": properties, "required": required}
    return SkillMeta(name, call, description=description, schema=schema)
