"""A package manager for AI-agent skills, and the library that loads them into an agent."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from skillctl.errors import SkillError
    from skillctl.management import SkillsManagementManager
    from skillctl.runtime.manager import SkillsManager
    from skillctl.runtime.metadata import ArchivedSkill, SkillContent, SkillMetadata

__all__ = [
    "ArchivedSkill",
    "SkillContent",
    "SkillError",
    "SkillMetadata",
    "SkillsManagementManager",
    "SkillsManager",
]

# Imported on first use, so that each program pays only for what it touches.
_HOMES = {
    "errors": "SkillError",
    "management": "SkillsManagementManager",
    "runtime.manager": "SkillsManager",
    "runtime.metadata": "ArchivedSkill SkillContent SkillMetadata",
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
