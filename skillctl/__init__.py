"""A package manager for AI-agent skills, and the library that loads them into an agent."""

from typing import TYPE_CHECKING

from skillctl.base.version import __version__ as __version__

if TYPE_CHECKING:
    from skillctl.agent.backends import Backend
    from skillctl.agent.context import ResponseContext, ToolCall
    from skillctl.agent.governor import Governor
    from skillctl.agent.roles import dispatch
    from skillctl.base.errors import SkillError
    from skillctl.events import Event
    from skillctl.management import SkillsManagementManager
    from skillctl.runtime.changes import Change
    from skillctl.runtime.manager import SkillsManager
    from skillctl.runtime.metadata import ArchivedSkill, SkillContent, SkillMetadata
    from skillctl.runtime.running import ScriptResult
    from skillctl.runtime.tool import SkillsTool, create_skills_tool
    from skillctl.search.router import Match
    from skillctl.tools.cooldowns import COOLDOWN_TRACKER, CooldownTracker
    from skillctl.tools.decorator import (
        SkillPack,
        get_pack_tools,
        get_skills,
        mcp_skill_pack,
        skill,
    )
    from skillctl.tools.meta import SkillCategory, SkillMeta
    from skillctl.tools.registry import SKILL_REGISTRY, SkillRegistry, registry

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
    "create_skills_tool",
    "dispatch",
    "get_pack_tools",
    "get_skills",
    "mcp_skill_pack",
    "registry",
    "skill",
]

# Imported on first use, so that each program pays only for what it touches.
_HOMES = {
    "agent.backends": "Backend",
    "agent.context": "ResponseContext ToolCall",
    "agent.governor": "Governor",
    "agent.roles": "dispatch",
    "base.errors": "SkillError",
    "events": "Event",
    "management": "SkillsManagementManager",
    "runtime.changes": "Change",
    "runtime.manager": "SkillsManager",
    "runtime.metadata": "ArchivedSkill SkillContent SkillMetadata",
    "runtime.running": "ScriptResult",
    "runtime.tool": "SkillsTool create_skills_tool",
    "search.router": "Match",
    "tools.cooldowns": "COOLDOWN_TRACKER CooldownTracker",
    "tools.decorator": "SkillPack get_pack_tools get_skills mcp_skill_pack skill",
    "tools.meta": "SkillCategory SkillMeta",
    "tools.registry": "SKILL_REGISTRY SkillRegistry registry",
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
