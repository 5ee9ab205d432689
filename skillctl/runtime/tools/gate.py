"""The rules on which tools may be used now: one set, applied when listing and again at the call."""

import threading
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, SupportsFloat
from uuid import uuid4

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.runtime import events
from skillctl.runtime.tools.cooldowns import on_cooldown
from skillctl.runtime.tools.loader import ToolLoader
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.runtime.tools.registry import Registration, SkillRegistry, no_such_tool
from skillctl.runtime.tools.scene import Mode, Scene, mode_in, scene_problems

# Sums of decimal costs are not exact.
_ROUNDING = 1e-9


class Availability(NamedTuple):
    meta: SkillMeta
    mode: Mode | None
    # Why it may not be used now; None when it may.
    hidden: str | None


@dataclass
class _Usage:
    """The tools that have succeeded in one conversation, and what its calls have cost."""

    called: set[str] = field(default_factory=set)
    spent: float = 0.0


class Gate:
    """Applies the rules to the tools of one conversation, and keeps count of its calls."""

    def __init__(
        self,
        registry: SkillRegistry,
        scene: Scene | None = None,
        budget: float | None = None,
        loader: ToolLoader | None = None,
        *,
        scope: str | None = None,
        isolated: bool = True,
    ) -> None:
        if budget is not None and not isinstance(budget, SupportsFloat):
            message = f"budget must be a number, not {budget!r}"
            raise SkillError("invalid-arguments", message, "Give None for no limit.")
        self.registry, self.scene, self._budget = registry, scene, budget
        self._loader, self._scope, self._is_isolated = loader, scope, isolated
        # Whose cached answers it shares.
        self._asker = f":{uuid4()}" if isolated else ""
        if scope is not None:
            self._asker = f":{scope}"
        self._usage = _Usage()
        self._warned: set[str] = set()
        self._guard = threading.Lock()

    @property
    def budget_left(self) -> float | None:
        return None if self._budget is None else self._budget - self._usage.spent

    def policy(self) -> dict[str, Any]:
        return {"budget": self._budget, "budget_left": self.budget_left, "scope": self._scope}

    def reset(self) -> None:
        with self._guard:
            self._usage = _Usage()

    def fork(self, scope: str) -> "Gate":
        """Start another conversation under the same rules, with cooldowns of its own."""
        return Gate(self.registry, self.scene, self._budget, self._loader, scope=scope)

    def publish(self, event: str, /, **data: Any) -> None:
        """Publish an event as this conversation's."""
        events.broadcast(event, self._loader.owner if self._loader else None, self._scope, **data)

    def tools(self) -> list[SkillMeta]:
        """List the tools that this conversation knows of, as they were last loaded."""
        return [each.meta for each in self.registry._chosen(self._preference)]

    def _preference(self, found: Registration) -> int:
        """Rank a registration: 2 for our manager's, 0 if whitelist or isolation hide it, else 1."""
        loader, skill = self._loader, found.meta.skill
        if loader is None:
            return 1
        if loader.owns(found):
            return 2
        if self._is_isolated and found.origin is not None:
            return 0
        return 1 if skill is None or loader.store.whitelist.allows(skill) else 0

    def availability(self) -> list[Availability]:
        self.refresh()
        return self.as_loaded()

    def usable(self) -> list[Availability]:
        return [each for each in self.availability() if each.hidden is None]

    def refresh(self) -> None:
        if self._loader is not None:
            self._loader.refresh("new")
        for problem in self.problems():
            if problem not in self._warned:
                self._warned.add(problem)
                report.warn("tool-problem", problem)

    def as_loaded(self) -> list[Availability]:
        """Apply the rules to the tools as they were last loaded, without checking the skills."""
        rules = self.scene.rules() if self.scene else None
        found = []
        for meta in self.tools():
            mode = mode_in(rules, meta)
            found.append(
                Availability(meta, mode, self._forbidden(meta, mode) or self._resting(meta))
            )
        return found

    def _forbidden(self, meta: SkillMeta, mode: Mode | None) -> str | None:
        left = self.budget_left
        if mode is None:
            return f"not in the scene {self.scene.name if self.scene else ''}"
        if unmet := [name for name in meta.prerequisites if name not in self._usage.called]:
            return f"waiting for its prerequisite {', '.join(unmet)} to be called"
        if left is not None and meta.cost > left + _ROUNDING:
            return f"over the budget: it costs {meta.cost:g}, and {max(left, 0):g} is left"
        return None

    def _resting(self, meta: SkillMeta) -> str | None:
        left = self.registry.cooldowns.get_remaining(
            meta.name, meta.cooldown_secs, scope=self._scope
        )
        return on_cooldown(left) if left else None

    def problems(self) -> list[str]:
        """List the prerequisites that can never be met, and what is amiss in the scene."""
        tools = self.tools()
        needs = {meta.name: meta.prerequisites for meta in tools}
        problems = [
            f"{name} has the unknown prerequisite {each}"
            for name, wanted in needs.items()
            for each in wanted
            if each not in needs
        ]
        problems += [
            f"{name} has a circular prerequisite" for name in needs if _needs_itself(name, needs)
        ]
        return problems + (scene_problems(self.scene, tools) if self.scene else [])

    def call(self, name: str, arguments: Any) -> Any:
        """Run a tool for a model. Every failure, the tool's own included, is a `SkillError`."""
        publish = partial(self.publish, "tool_executed", tool=name, arguments=arguments)
        return events.publishing_outcome(partial(self._call, name, arguments), name, publish)

    def _call(self, name: str, arguments: Any) -> Any:
        if self._loader is not None:
            self._loader.refresh_for(partial(self.registry._find, name, self._preference))
        with self.registry._holding(name, self._preference) as found:
            if found is not None:
                return self._run(found, arguments)
        raise no_such_tool(name, [each.meta for each in self.usable()])

    def _run(self, found: Registration, arguments: Any) -> Any:
        from skillctl.runtime.async_bridge import Abandoned, stop_if_abandoned
        from skillctl.runtime.tools.arguments import bind

        meta, name = found.meta, found.meta.name
        stop_if_abandoned()
        rules = self.scene.rules() if self.scene else None
        with self._guard:
            if reason := self._forbidden(meta, mode_in(rules, meta)):
                raise SkillError("not-allowed", f"{name} is {reason}", "Use another tool.")
            if reason := self._resting(meta):
                raise SkillError("cooldown", f"{name} is {reason}", "Use another tool, or wait.")
            # The call stays on this conversation's account, even if a reset comes meanwhile.
            usage = self._usage
            # Reserved now, so that calls at the same time cannot overdraw the budget.
            usage.spent += meta.cost
        try:
            result = self.registry._execute(found, *bind(meta, arguments), self._scope, self._asker)
        except BaseException as error:
            with self._guard:
                usage.spent -= meta.cost
            if isinstance(error, SkillError | KeyboardInterrupt | Abandoned):
                raise
            message = f"{name} failed: {type(error).__name__}: {error}"
            raise SkillError("tool-failed", message, "Check its arguments.") from error
        usage.called.add(name)
        return result


def _needs_itself(name: str, needs: dict[str, list[str]]) -> bool:
    reached: set[str] = set()
    pending = list(needs[name])
    while pending:
        if (each := pending.pop()) not in reached:
            reached.add(each)
            pending += needs.get(each, [])
    return name in reached
