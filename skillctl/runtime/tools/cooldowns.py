"""The least time between two calls of a tool."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from skillctl.base.errors import SkillError

_SCOPE_MARK = "\0"


def in_scope(name: str, scope: str | None) -> str:
    """Give the key under which a tool's cooldown and cached answers are kept in a scope."""
    return name if scope is None else f"{name}{_SCOPE_MARK}{scope}"


class CooldownTracker:
    """Remembers when each tool was last used.

    It uses the monotonic clock, so that setting the time neither ends nor stretches a cooldown.
    """

    def __init__(self) -> None:
        self._last_used: dict[str, float] = {}
        self._guard = threading.RLock()

    def can_use(self, name: str, cooldown_secs: float, *, scope: str | None = None) -> bool:
        return self.get_remaining(in_scope(name, scope), cooldown_secs) == 0

    def get_remaining(self, name: str, cooldown_secs: float, *, scope: str | None = None) -> float:
        last = self._last_used.get(in_scope(name, scope))
        return 0.0 if last is None else max(last + cooldown_secs - time.monotonic(), 0.0)

    def mark_used(self, name: str, *, scope: str | None = None) -> None:
        with self._guard:
            self._last_used[in_scope(name, scope)] = time.monotonic()

    def reset(self, name: str | None = None, *, scope: str | None = None) -> None:
        """End the cooldowns of one tool or of all, in one scope or in all."""
        with self._guard:
            for key in list(self._last_used):
                tool, is_scoped, its_scope = key.partition(_SCOPE_MARK)
                if name in (None, tool) and (scope is None or (is_scoped and its_scope == scope)):
                    del self._last_used[key]

    @contextmanager
    def _taken(self, name: str, cooldown_secs: float) -> Iterator[None]:
        """Start a cooldown, or raise if one is running. If the block fails, end it again."""
        with self._guard:
            if remaining := self.get_remaining(name, cooldown_secs):
                tool = name.partition(_SCOPE_MARK)[0]
                raise SkillError(
                    "cooldown", f"{tool} is {on_cooldown(remaining)}", "Wait, and call it again."
                )
            self.mark_used(name)
            mark = self._last_used[name]
        try:
            yield
        except BaseException:
            with self._guard:
                if self._last_used.get(name) == mark:
                    del self._last_used[name]
            raise


def on_cooldown(remaining: float) -> str:
    return f"on cooldown for another {remaining:.1f} s"


COOLDOWN_TRACKER = CooldownTracker()
