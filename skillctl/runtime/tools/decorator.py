"""`@skill`, and the shorthands for the shared registry."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsFloat, overload

from skillctl.base.errors import SkillError
from skillctl.base.names import as_list
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.runtime.tools.registry import SKILL_REGISTRY, F, SkillRegistry, default_pack


@overload
def skill(func: F, /) -> F: ...
@overload
def skill(
    *,
    name: str | None = None,
    pack: str | None = None,
    description: str | None = None,
    tags: Iterable[str] | None = None,
    category: str = "",
    cooldown: float = 0.0,
    prerequisites: Iterable[str] | None = None,
    cost: float = 1.0,
    nexus_first: bool = False,
    pillar: str = "",
    registry: SkillRegistry | None = None,
) -> Callable[[F], F]: ...
def skill(
    func: F | None = None,
    /,
    *,
    name: str | None = None,
    pack: str | None = None,
    description: str | None = None,
    tags: Iterable[str] | None = None,
    category: str = "",
    cooldown: float = 0.0,
    prerequisites: Iterable[str] | None = None,
    cost: float = 1.0,
    nexus_first: bool = False,
    pillar: str = "",
    registry: SkillRegistry | None = None,
) -> F | Callable[[F], F]:
    """Register a function as a tool, and leave it as it is."""

    def decorate(function: F) -> F:
        if not callable(function):
            hint = 'Give its options by keyword, as in @skill(name="...").'
            raise SkillError("invalid-tool", "@skill must be given a function", hint)
        inner = function.func if isinstance(function, partial) else function
        meta = SkillMeta(
            name=name or str(getattr(inner, "__name__", type(inner).__name__)),
            func=function,
            pack=pack or default_pack(),
            description=description or (inspect.getdoc(inner) or "").partition("\n")[0],
            tags=_names("tags", tags),
            category=str(category).lower(),
            cooldown_secs=_amount("cooldown", cooldown),
            prerequisites=_names("prerequisites", prerequisites),
            cost=_amount("cost", cost),
            nexus_first=nexus_first,
            pillar=pillar,
        )
        (registry or SKILL_REGISTRY).register(meta)
        return function

    return decorate if func is None else decorate(func)


def _amount(key: str, value: object) -> float:
    if isinstance(value, SupportsFloat) and float(value) >= 0:
        return float(value)
    raise _wrong_option(key, value, "a number that is not negative", "5")


def _names(key: str, value: Iterable[str] | None) -> list[str]:
    if isinstance(value, Iterable | None):
        names = as_list(value)
        if not any(map(callable, names)):
            return names
    raise _wrong_option(key, value, "a list of names", '["search"]')


def _wrong_option(key: str, value: object, wanted: str, example: str) -> SkillError:
    message = f"`{key}` of @skill must be {wanted}, not {value!r}"
    return SkillError("invalid-tool", message, f"Write it like {key}={example}.")


@dataclass(frozen=True)
class SkillPack:
    """A live view of one pack."""

    name: str
    registry: SkillRegistry = SKILL_REGISTRY

    @property
    def tools(self) -> list[Callable[..., Any]]:
        return self.registry.get_pack_tools(self.name)

    @property
    def skill_metas(self) -> list[SkillMeta]:
        return self.registry.get_pack_metas(self.name)


def get_skills(
    pack: str | None = None, tags: Iterable[str] | None = None
) -> list[Callable[..., Any]]:
    """List the shared registry's functions that are in `pack` and have any of `tags`."""
    metas = [meta for meta in SKILL_REGISTRY.all_metas(tags) if pack in (None, meta.pack)]
    return list(map(SKILL_REGISTRY._callable, metas))


def get_pack_tools(pack: str) -> list[Callable[..., Any]]:
    return SKILL_REGISTRY.get_pack_tools(pack)


def mcp_skill_pack(
    server_url: str, allowed_tools: Iterable[str] | None = None, name: str = "skillctl"
) -> dict[str, Any]:
    """Make an entry for `integrations` in LM Studio's chat API. No `allowed_tools` means all."""
    allowed = as_list(allowed_tools)
    payload = {"type": "ephemeral_mcp", "server_label": name, "server_url": server_url}
    return payload | ({"allowed_tools": allowed} if allowed else {})
