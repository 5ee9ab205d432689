"""Where a loaded tool came from, and how long its code must stay."""

import threading
from collections.abc import Callable

from skillctl.runtime.events import EventBus


class ToolOrigin:
    """The loaded version of a skill that a tool belongs to.

    It counts the calls under way, so that the code is unloaded only after the last of them.
    """

    def __init__(self, owner: EventBus, folder: str) -> None:
        self.owner, self.folder = owner, folder
        self._calls = 0
        self._cleanup: Callable[[], None] | None = None
        self._guard = threading.Lock()

    @property
    def is_in_use(self) -> bool:
        return self._calls > 0

    def begin_call(self) -> None:
        with self._guard:
            self._calls += 1

    def end_call(self) -> None:
        with self._guard:
            self._calls -= 1
        self._clean_up_if_due()

    def retire(self, cleanup: Callable[[], None]) -> None:
        """Run `cleanup` once no call is under way. Its tools must have been withdrawn by now."""
        self._cleanup = cleanup
        self._clean_up_if_due()

    def _clean_up_if_due(self) -> None:
        with self._guard:
            if self._calls or self._cleanup is None:
                return
            cleanup, self._cleanup = self._cleanup, None
        cleanup()
