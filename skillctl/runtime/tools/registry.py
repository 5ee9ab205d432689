"""The registry of tools."""

import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, overload

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import as_list, did_you_mean, fold
from skillctl.runtime import events
from skillctl.runtime.tools.cooldowns import COOLDOWN_TRACKER, CooldownTracker
from skillctl.runtime.tools.meta import SkillMeta, ToolOrigin, describe, explicit_schema
from skillctl.runtime.tools.results import RecentResults, ResultCache, call_key, completed

F = TypeVar("F", bound=Callable[..., Any])


class Loading(NamedTuple):
    """Collects the tools of a running tools.py. They join a registry only if it runs to its end."""

    skill: str
    tools: list[SkillMeta]


loading: ContextVar[Loading | None] = ContextVar("loading", default=None)


class Registration(NamedTuple):
    meta: SkillMeta
    # None for a tool that the host registered itself.
    origin: ToolOrigin | None
    # Counts the registrations of its name.
    revision: int


# How much a caller prefers a registration to others of its name. Zero hides it.
Preference = Callable[[Registration], int]


def _any(_: Registration) -> int:
    return 1


def _are_seen_together(one: ToolOrigin | None, other: ToolOrigin | None) -> bool:
    return one is None or other is None or one.owner is other.owner


def default_pack() -> str:
    return current.skill if (current := loading.get()) else "default"


class SkillRegistry:
    """Holds tools by name. Threads may share one.

    `cache` keeps the answers of the tools that set `nexus_first`, and may be replaced.
    """

    def __init__(
        self, *, cooldowns: CooldownTracker | None = None, cache: ResultCache | None = None
    ) -> None:
        self.cooldowns = cooldowns or CooldownTracker()
        self.cache = RecentResults() if cache is None else cache
        # For each name, its registrations. The last one counts.
        self._stacks: dict[str, list[Registration]] = {}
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
                announce = self._put([name])
                announce()
            return None
        schema = None if parameters is None else explicit_schema(parameters, as_list(required))

        def decorate(function: F) -> F:
            meta = SkillMeta(
                name, function, default_pack(), description or "", category=group, schema=schema
            )
            self.register(meta)
            return function

        return decorate

    def _put(
        self,
        tools: list[SkillMeta],
        origin: ToolOrigin | None = None,
        withdrawing: Sequence[SkillMeta] = (),
    ) -> Callable[[], None]:
        """Swap tools in one step, so that no caller finds a reloaded skill without any.

        Returns the function that tells of it, to be called once no lock is held.
        """
        displaced = []
        with self._guard:
            for gone in withdrawing:
                stack = self._stacks.pop(gone.name, [])
                if rest := [each for each in stack if each.meta is not gone]:
                    self._stacks[gone.name] = rest
            for meta in tools:
                stack = self._stacks.pop(meta.name, [])
                if rivals := [each for each in stack if _are_seen_together(each.origin, origin)]:
                    displaced.append((rivals[-1].meta, meta))
                self._revisions[meta.name] += 1
                added = Registration(meta, origin, self._revisions[meta.name])
                # Only a skill's tools are ever withdrawn, so only they can uncover an earlier one.
                self._stacks[meta.name] = [*stack, added] if meta.skill else [added]
        return partial(_announce, tools, origin, displaced)

    def _find(self, name: str, preference: Preference) -> Registration | None:
        """Of the registrations that are preferred most, give the latest."""
        with self._guard:
            best = max(reversed(self._stacks.get(name, [])), key=preference, default=None)
        return best if best is not None and preference(best) else None

    def _chosen(self, preference: Preference) -> list[Registration]:
        with self._guard:
            return [found for name in self._stacks if (found := self._find(name, preference))]

    @contextmanager
    def _holding(self, name: str, preference: Preference) -> Iterator[Registration | None]:
        """Find a tool, and keep its code loaded for as long as the block runs."""
        with self._guard:
            found = self._find(name, preference)
            origin = found.origin if found else None
            if origin:
                origin.hold()
        try:
            yield found
        finally:
            if origin:
                origin.release()

    def all_metas(self, tags: Iterable[str] | None = None) -> list[SkillMeta]:
        """List the tools or, with `tags`, those that have any of them."""
        wanted = set(map(fold, as_list(tags)))
        metas = [each.meta for each in self._chosen(_any)]
        return [meta for meta in metas if not wanted or wanted & set(map(fold, meta.tags))]

    def get_skill(self, name: str) -> SkillMeta | None:
        return found.meta if (found := self._find(name, _any)) else None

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
        """List the tools that have any of `tags`, are in `category`, and are off cooldown."""
        return [
            meta
            for meta in self.all_metas(tags)
            if (not category or fold(meta.category) == fold(category))
            and self.cooldowns.can_use(meta.name, meta.cooldown_secs)
        ]

    def execute_skill(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call a tool under its cooldown. An async one or a generator is run to its end."""
        with self._holding(name, _any) as found:
            if found is None:
                raise no_such_tool(name, self.all_metas())
            return self._execute(found, args, kwargs)

    def _execute(
        self, found: Registration, args: Any, kwargs: Any, scope: str | None = None, asker: str = ""
    ) -> Any:
        """Run a tool. Cooldowns are shared within a `scope`, and cached answers by an `asker`."""
        meta, origin, revision = found
        key = call_key(meta.func, args, kwargs) if meta.nexus_first else None
        if key:
            # New code never answers with old code's results, nor one store's tool with another's.
            version = f"{revision}:{origin.folder}" if origin else revision
            key = f"{meta.name}:{version}:{key}{asker}"
            with suppress(KeyError):
                return self.cache[key]
        # A service has a scope for each user, and most tools have no cooldown to remember.
        is_timed = scope is None or meta.cooldown_secs > 0
        with (
            self.cooldowns._taken(meta.name, meta.cooldown_secs, scope)
            if is_timed
            else nullcontext()
        ):
            result = completed(meta.func(*args, **kwargs))
        if key:
            self.cache[key] = result
        return result

    def _callable(self, meta: SkillMeta) -> Callable[..., Any]:
        """Give a tool's function, wrapped to use the cache if it is sync and sets `nexus_first`."""
        found = self._find(meta.name, lambda each: each.meta is meta) if meta.nexus_first else None
        if found is None or inspect.iscoroutinefunction(meta.func):
            return meta.func
        return wraps(meta.func)(lambda *args, **kwargs: self._execute(found, args, kwargs))

    def mcp_manifest(self) -> list[dict[str, Any]]:
        return list(map(describe, self.all_metas()))

    def describe(self) -> str:
        lines = []
        for pack in self.all_packs():
            metas = self.get_pack_metas(pack)
            lines.append(f"{pack} ({report.count(len(metas), 'tool')})")
            lines += [f"  {meta.name}: {meta.description}" for meta in metas]
        return "\n".join(lines)


def no_such_tool(name: str, known: list[SkillMeta]) -> SkillError:
    hint = did_you_mean(name, [meta.name for meta in known], "Use one of the listed tools.")
    return SkillError("not-found", f"there is no tool called '{name}'", hint)


def _announce(
    tools: list[SkillMeta], origin: ToolOrigin | None, displaced: list[tuple[SkillMeta, SkillMeta]]
) -> None:
    for old, new in displaced:
        report.warn(
            "tool-problem",
            f"the tool {new.name} of the pack {new.pack} replaces that of {old.pack}",
        )
    owner = origin.owner if origin else None
    for meta in tools:
        events.broadcast("skill_registered", owner, None, tool=meta.name, pack=meta.pack)


SKILL_REGISTRY = SkillRegistry(cooldowns=COOLDOWN_TRACKER)
# The name that `@registry.register(...)` reads best with.
registry = SKILL_REGISTRY
