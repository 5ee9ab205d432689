"""Waiting for the file system to say that something may have changed."""

import os
import platform
import threading
import time
from collections.abc import Generator

from skillctl.base import report

# Events less than this far apart are one save.
_QUIET_MS = 15
_LONGEST_BURST_MS = 1000
# A store that is moved away, and a change of trust, send no event.
_IDLE_MS = 250
_POLL_SECONDS = 0.3


class Notifier:
    """Reports the paths that had events, or polls where the system cannot send them."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._polls = _must_poll()

    def follow(self, folders: list[str]) -> Generator[set[str] | None, None, None]:
        """Yield the paths that had events, which now and then are none, or None for any path.

        It ends when it is stopped, or if one of the folders has gone.
        """
        if folders and not self._polls:
            try:
                yield from self._events(folders)
            except FileNotFoundError:
                yield None
                return
            except (OSError, RuntimeError) as error:
                message = f"cannot watch for changes, so they are polled for instead: {error}"
                report.warn("polling", message)
                self._polls = True
        while not self._stop.is_set():
            woke = time.monotonic()
            yield None
            # In a large store, polling rests ten times as long as it works.
            self._stop.wait(max(_POLL_SECONDS, min(10 * (time.monotonic() - woke), 5)))

    def _events(self, folders: list[str]) -> Generator[set[str] | None, None, None]:
        import watchfiles

        batches = watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=_LONGEST_BURST_MS,
            step=_QUIET_MS,
            stop_event=self._stop,
            rust_timeout=_IDLE_MS,
            yield_on_timeout=True,
            debug=False,
            force_polling=False,
            ignore_permission_denied=True,
        )
        for number, changes in enumerate(batches):
            if number == 0:
                # Only now is the watch known to be in place. What came earlier sent no event.
                yield None
            yield {path for _, path in changes}


def _must_poll() -> bool:
    """Apply the rule that watchfiles documents: poll when told to, and otherwise on WSL.

    Its own polling is not used, since that misses a second save within the same second.
    """
    if forced := os.environ.get("WATCHFILES_FORCE_POLLING", "").lower():
        return forced not in ("false", "disable", "disabled")
    return "microsoft-standard" in platform.release().lower()
