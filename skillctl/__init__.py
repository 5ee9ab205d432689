"""A package manager for AI-agent skills, and the library that loads them into an agent."""

from typing import TYPE_CHECKING

from skillctl.base.version import __version__ as __version__

if TYPE_CHECKING:
    from skillctl.base.errors import SkillError
    from skillctl.management import SkillsManagementManager
    from skillctl.runtime.dispatch import dispatch
    from skillctl.runtime.events import Event
    from skillctl.runtime.governor import Governor
    from skillctl.runtime.library.content import ArchivedSkill, SkillContent, SkillMetadata
    from skillctl.runtime.llm.backends import Backend
    from skillctl.runtime.llm.loop import ResponseContext, ToolCall
    from skillctl.runtime.manager import SkillsManager
    from skillctl.runtime.scripts.runner import ScriptResult
    from skillctl.runtime.scripts.workspace import Workspace
    from skillctl.runtime.tool_object import SkillsTool, create_skills_tool
    from skillctl.runtime.tools.cooldowns import COOLDOWN_TRACKER, CooldownTracker
    from skillctl.runtime.tools.decorator import (
        SkillPack,
        get_pack_tools,
        get_skills,
        mcp_skill_pack,
        skill,
    )
    from skillctl.runtime.tools.meta import SkillCategory, SkillMeta
    from skillctl.runtime.tools.registry import SKILL_REGISTRY, SkillRegistry, registry
    from skillctl.runtime.watch.watcher import Change
    from skillctl.search.router import Match

__all__ = [
    "COOLDOWN_TRACKER",
    "SKILL_REGISTRY",
    "ArchivedSkill",
    "Backend",
    "Change",
    "CooldownTracker",
    "Event",
    "Governor",
    "Match",
    "ResponseContext",
    "ScriptResult",
    "SkillCategory",
    "SkillContent",
    "SkillError",
    "SkillMeta",
    "SkillMetadata",
    "SkillPack",
    "SkillRegistry",
    "SkillsManagementManager",
    "SkillsManager",
    "SkillsTool",
    "ToolCall",
    "Workspace",
    "create_skills_tool",
    "dispatch",
    "get_pack_tools",
    "get_skills",
    "mcp_skill_pack",
    "registry",
    "skill",
]

# Imported on first use, so that each program pays only for what it touches.
_NAMES_BY_MODULE = {
    "runtime.llm.backends": "Backend",
    "runtime.llm.loop": "ResponseContext ToolCall",
    "runtime.governor": "Governor",
    "runtime.dispatch": "dispatch",
    "base.errors": "SkillError",
    "runtime.events": "Event",
    "management": "SkillsManagementManager",
    "runtime.watch.watcher": "Change",
    "runtime.manager": "SkillsManager",
    "runtime.library.content": "ArchivedSkill SkillContent SkillMetadata",
    "runtime.scripts.runner": "ScriptResult",
    "runtime.scripts.workspace": "Workspace",
    "runtime.tool_object": "SkillsTool create_skills_tool",
    "search.router": "Match",
    "runtime.tools.cooldowns": "COOLDOWN_TRACKER CooldownTracker",
    "runtime.tools.decorator": "SkillPack get_pack_tools get_skills mcp_skill_pack skill",
    "runtime.tools.meta": "SkillCategory SkillMeta",
    "runtime.tools.registry": "SKILL_REGISTRY SkillRegistry registry",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            value = globals()[name] = getattr(import_module(f"skillctl.{module}"), name)
            return value
    raise AttributeError(f"module 'skillctl' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
