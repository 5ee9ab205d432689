"""A package manager for AI-agent skills, and the library that loads them into an agent."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from skillctl.errors import SkillError
    from skillctl.events import Event
    from skillctl.management import SkillsManagementManager
    from skillctl.runtime.changes import Change
    from skillctl.runtime.manager import SkillsManager
    from skillctl.runtime.metadata import ArchivedSkill, SkillContent, SkillMetadata
    from skillctl.runtime.scripts import ScriptResult
    from skillctl.runtime.tool import SkillsTool, create_skills_tool
    from skillctl.search.router import Match

__all__ = [
    "ArchivedSkill",
    "Change",
    "Event",
    "Match",
    "ScriptResult",
    "SkillContent",
    "SkillError",
    "SkillMetadata",
    "SkillsManagementManager",
    "SkillsManager",
    "SkillsTool",
    "create_skills_tool",
]

# Imported on first use, so that each program pays only for what it touches.
_HOMES = {
    "errors": "SkillError",
    "events": "Event",
    "management": "SkillsManagementManager",
    "runtime.changes": "Change",
    "runtime.manager": "SkillsManager",
    "runtime.metadata": "ArchivedSkill SkillContent SkillMetadata",
    "runtime.scripts": "ScriptResult",
    "runtime.tool": "SkillsTool create_skills_tool",
    "search.router": "Match",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _HOMES.items():
        if name in names.split():
            value = globals()[name] = getattr(import_module(f"skillctl.{module}"), name)
            return value
    raise AttributeError(f"module 'skillctl' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
