"""The registry of tools."""

import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, TypeVar, overload

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import as_list, did_you_mean, fold
from skillctl.runtime import events
from skillctl.runtime.tools.cooldowns import COOLDOWN_TRACKER, CooldownTracker
from skillctl.runtime.tools.meta import SkillMeta, describe, spelled_out
from skillctl.runtime.tools.results import RecentResults, ResultCache, call_key, completed

F = TypeVar("F", bound=Callable[..., Any])


class Loading(NamedTuple):
    """A skill's tools.py, while it runs. Its tools join a registry only if it runs to its end."""

    skill: str
    tools: list[SkillMeta]


loading: ContextVar[Loading | None] = ContextVar("loading", default=None)


def default_pack() -> str:
    return current.skill if (current := loading.get()) else "default"


class SkillRegistry:
    """Thread-safe. `cache` answers the tools that set `nexus_first`, and may be replaced."""

    def __init__(
        self, *, cooldowns: CooldownTracker | None = None, cache: ResultCache | None = None
    ) -> None:
        self.cooldowns = cooldowns or CooldownTracker()
        self.cache = RecentResults() if cache is None else cache
        # For each name, its registrations. The last one counts.
        self._stacks: dict[str, list[SkillMeta]] = {}
        self._revisions: Counter[str] = Counter()
        self._guard = threading.RLock()

    @overload
    def register(self, name: SkillMeta, /) -> None: ...
    @overload
    def register(
        self,
        name: str,
        description: str = "",
        parameters: dict[str, Any] | None = None,
        required: Iterable[str] | None = None,
        group: str = "docs",
    ) -> Callable[[F], F]: ...
    def register(
        self,
        name: SkillMeta | str,
        description: str = "",
        parameters: dict[str, Any] | None = None,
        required: Iterable[str] | None = None,
        group: str = "docs",
    ) -> Callable[[F], F] | None:
        """Add a `SkillMeta`; or, given a name, decorate a function whose schema is spelled out."""
        if isinstance(name, SkillMeta):
            if (current := loading.get()) and self is SKILL_REGISTRY:
                current.tools.append(name)
            else:
                self._put([name])
            return None
        schema = None if parameters is None else spelled_out(parameters, as_list(required))

        def decorate(function: F) -> F:
            self.register(
                SkillMeta(
                    name, function, default_pack(), description or "", category=group, schema=schema
                )
            )
            return function

        return decorate

    def _put(self, tools: list[SkillMeta], withdrawing: Sequence[SkillMeta] = ()) -> None:
        """One step, so that no caller finds a reloaded skill without its tools."""
        displaced = []
        with self._guard:
            for gone in withdrawing:
                self._restack(
                    gone.name, [e for e in self._stacks.get(gone.name, []) if e is not gone]
                )
            for meta in tools:
                stack = self._stacks.get(meta.name, [])
                displaced += [(old, meta) for old in stack[-1:]]
                # Only a skill's tools are ever withdrawn, so only they can uncover an earlier one.
                self._restack(meta.name, [*stack, meta] if meta.skill else [meta])
        for old, new in displaced:
            report.warn(
                "tool-problem",
                f"the tool {new.name} of the pack {new.pack} replaces that of {old.pack}",
            )
        for meta in tools:
            events.broadcast("skill_registered", tool=meta.name, pack=meta.pack)

    def _restack(self, name: str, stack: list[SkillMeta]) -> None:
        self._revisions[name] += 1
        self._stacks.pop(name, None)
        if stack:
            self._stacks[name] = stack

    def all_metas(self, tags: Iterable[str] | None = None) -> list[SkillMeta]:
        """With `tags`, those that have any of them."""
        wanted = set(map(fold, as_list(tags)))
        with self._guard:
            metas = [stack[-1] for stack in self._stacks.values()]
        return [meta for meta in metas if not wanted or wanted & set(map(fold, meta.tags))]

    def get_skill(self, name: str) -> SkillMeta | None:
        with self._guard:
            return self._stacks[name][-1] if name in self._stacks else None

    def all_packs(self) -> list[str]:
        return sorted({meta.pack for meta in self.all_metas()})

    def get_pack_metas(self, pack: str) -> list[SkillMeta]:
        return [meta for meta in self.all_metas() if meta.pack == pack]

    def get_pack_tools(self, pack: str) -> list[Callable[..., Any]]:
        return list(map(self._callable, self.get_pack_metas(pack)))

    def all_tools(self, tags: Iterable[str] | None = None) -> list[Callable[..., Any]]:
        return list(map(self._callable, self.all_metas(tags)))

    def get_by_category(self, category: str) -> list[SkillMeta]:
        return [meta for meta in self.all_metas() if fold(meta.category) == fold(category)]

    def get_available(
        self, tags: Iterable[str] | None = None, category: str | None = None
    ) -> list[SkillMeta]:
        """Those that match and are off cooldown."""
        return [
            meta
            for meta in self.all_metas(tags)
            if (not category or fold(meta.category) == fold(category))
            and self.cooldowns.can_use(meta.name, meta.cooldown_secs)
        ]

    def execute_skill(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call a tool under its cooldown. An async one or a generator is run to its end."""
        return self._execute(self._known(name), args, kwargs)

    def _known(self, name: str) -> SkillMeta:
        meta = self.get_skill(name)
        if meta is None:
            hint = did_you_mean(name, [each.name for each in self.all_metas()], "List the tools.")
            raise SkillError("not-found", f"there is no tool called '{name}'", hint)
        return meta

    def _execute(self, meta: SkillMeta, args: Any, kwargs: Any) -> Any:
        key = call_key(meta.func, args, kwargs) if meta.nexus_first else None
        # With the revision in it, new code never answers with the old code's results.
        key = key and f"{meta.name}:{self._revisions[meta.name]}:{key}"
        if key:
            with suppress(KeyError):
                return self.cache[key]
        with self.cooldowns._taken(meta.name, meta.cooldown_secs):
            result = completed(meta.func(*args, **kwargs))
        if key:
            self.cache[key] = result
        return result

    def _callable(self, meta: SkillMeta) -> Callable[..., Any]:
        if not meta.nexus_first or inspect.iscoroutinefunction(meta.func):
            return meta.func
        return wraps(meta.func)(lambda *args, **kwargs: self._execute(meta, args, kwargs))

    def mcp_manifest(self) -> list[dict[str, Any]]:
        return list(map(describe, self.all_metas()))

    def describe(self) -> str:
        lines = []
        for pack in self.all_packs():
            metas = self.get_pack_metas(pack)
            lines.append(f"{pack} ({report.count(len(metas), 'tool')})")
            lines += [f"  {meta.name}: {meta.description}" for meta in metas]
        return "\n".join(lines)


SKILL_REGISTRY = SkillRegistry(cooldowns=COOLDOWN_TRACKER)
# The name that `@registry.register(...)` reads best with.
registry = SKILL_REGISTRY
