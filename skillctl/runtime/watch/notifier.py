"""Waiting for the file system to say that something may have changed."""

import os
import threading
import time
from typing import Any

from skillctl.base import report

# Events less than this far apart are one save.
_QUIET_MS = 15
_LONGEST_BURST_MS = 1000
_POLL_SECONDS = 0.3


class Notifier:
    """On watchfiles' backend, which unlike its generators is armed the moment it is made."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._backend: Any = None
        forced = os.environ.get("WATCHFILES_FORCE_POLLING", "").lower()
        self._polls = forced not in ("", "false", "disable", "disabled")
        self._woke = time.monotonic()

    def arm(self, folders: list[str]) -> bool:
        """False if a folder went meanwhile, so that it must be tried again."""
        from watchfiles._rust_notify import RustNotify

        self.close()
        try:
            if not self._polls:
                self._backend = RustNotify(folders, False, False, 0, True, True)
        except FileNotFoundError:
            return False
        except (OSError, RuntimeError) as error:
            self._fall_back(error)
        return True

    def wait(self, seconds: float) -> set[str] | None:
        """The paths that had events, possibly none; or None when anything may have changed."""
        if self._backend is None:
            # In a large store, polling rests ten times as long as it works.
            self._stop.wait(max(_POLL_SECONDS, min(10 * (time.monotonic() - self._woke), 5)))
            self._woke = time.monotonic()
            return None
        try:
            events = self._backend.watch(
                _LONGEST_BURST_MS, _QUIET_MS, int(seconds * 1000), self._stop
            )
        except FileNotFoundError:
            return None
        except (OSError, RuntimeError) as error:
            self._fall_back(error)
            return None
        return set() if isinstance(events, str) else {path for _, path in events}

    def _fall_back(self, error: Exception) -> None:
        report.warn("polling", f"cannot watch for changes, so they are polled for instead: {error}")
        self._polls, self._woke = True, time.monotonic()
        self.close()

    def close(self) -> None:
        if self._backend is not None:
            self._backend.close()
            self._backend = None
