"""The least time between two calls of a tool."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from skillctl.base.errors import SkillError


class CooldownTracker:
    """Remembers when each tool was last used.

    It uses the monotonic clock, so that setting the time neither ends nor stretches a cooldown.
    """

    def __init__(self) -> None:
        # By the tool's name and the scope.
        self._last_used: dict[tuple[str, str | None], float] = {}
        self._guard = threading.RLock()

    def can_use(self, name: str, cooldown_secs: float, *, scope: str | None = None) -> bool:
        return self.get_remaining(name, cooldown_secs, scope=scope) == 0

    def get_remaining(self, name: str, cooldown_secs: float, *, scope: str | None = None) -> float:
        last = self._last_used.get((name, scope))
        return 0.0 if last is None else max(last + cooldown_secs - time.monotonic(), 0.0)

    def mark_used(self, name: str, *, scope: str | None = None) -> None:
        with self._guard:
            self._last_used[name, scope] = time.monotonic()

    def reset(self, name: str | None = None, *, scope: str | None = None) -> None:
        """End the cooldowns of one tool or of all, in one scope or in all."""
        with self._guard:
            for tool, its_scope in list(self._last_used):
                if name in (None, tool) and scope in (None, its_scope):
                    del self._last_used[tool, its_scope]

    @contextmanager
    def _taken(self, name: str, cooldown_secs: float, scope: str | None) -> Iterator[None]:
        """Start a cooldown, or raise if one is running. If the block fails, end it again."""
        with self._guard:
            if remaining := self.get_remaining(name, cooldown_secs, scope=scope):
                message = f"{name} is {on_cooldown(remaining)}"
                raise SkillError("cooldown", message, "Wait, and call it again.")
            mark = self._last_used[name, scope] = time.monotonic()
        try:
            yield
        except BaseException:
            with self._guard:
                if self._last_used.get((name, scope)) == mark:
                    del self._last_used[name, scope]
            raise


def on_cooldown(remaining: float) -> str:
    return f"on cooldown for another {remaining:.1f} s"


COOLDOWN_TRACKER = CooldownTracker()
