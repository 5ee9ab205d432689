"""The least time between two calls of a tool."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from skillctl.base.errors import SkillError


class CooldownTracker:
    """On the monotonic clock, so that setting the time neither ends nor stretches a cooldown."""

    def __init__(self) -> None:
        self._last_used: dict[str, float] = {}
        self._guard = threading.RLock()

    def can_use(self, name: str, cooldown_secs: float) -> bool:
        return self.get_remaining(name, cooldown_secs) == 0

    def get_remaining(self, name: str, cooldown_secs: float) -> float:
        last = self._last_used.get(name)
        return 0.0 if last is None else max(last + cooldown_secs - time.monotonic(), 0.0)

    def mark_used(self, name: str) -> None:
        with self._guard:
            self._last_used[name] = time.monotonic()

    def reset(self, name: str | None = None) -> None:
        with self._guard:
            if name is None:
                self._last_used.clear()
            else:
                self._last_used.pop(name, None)

    @contextmanager
    def _taken(self, name: str, cooldown_secs: float) -> Iterator[None]:
        """Check and take in one step. A call that fails gives the cooldown back."""
        with self._guard:
            if remaining := self.get_remaining(name, cooldown_secs):
                raise SkillError(
                    "cooldown", f"{name} is {on_cooldown(remaining)}", "Wait, and call it again."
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
