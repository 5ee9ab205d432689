"""Waiting for the file system to say that something may have changed."""

import os
import platform
import queue
import threading
import time

from skillctl.base import report

# Events less than this far apart are one save.
_QUIET_MS = 15
_LONGEST_BURST_MS = 1000
_POLL_SECONDS = 0.3


class Notifier:
    """Reports the paths that had events, or polls where the system cannot send them."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._watch: _Watch | None = None
        self._polls = _must_poll()
        self._woke = time.monotonic()

    def arm(self, folders: list[str]) -> bool:
        """Watch these folders from now on. False if one went meanwhile, so that it is retried."""
        self.close()
        try:
            if not self._polls:
                self._watch = _Watch(folders, self._stop)
        except FileNotFoundError:
            return False
        except (OSError, RuntimeError) as error:
            self._fall_back(error)
        return True

    @property
    def is_lost(self) -> bool:
        """Whether the watch has ended, and must be armed again."""
        return self._watch is None and not self._polls

    def wait(self, seconds: float) -> set[str] | None:
        """Wait for events, and give their paths. None means that anything may have changed."""
        if self._watch is None:
            # In a large store, polling rests ten times as long as it works.
            self._stop.wait(max(_POLL_SECONDS, min(10 * (time.monotonic() - self._woke), 5)))
            self._woke = time.monotonic()
            return None
        try:
            return self._watch.take(seconds)
        except FileNotFoundError:
            self.close()
        except (OSError, RuntimeError) as error:
            self._fall_back(error)
        return None

    def _fall_back(self, error: Exception) -> None:
        report.warn("polling", f"cannot watch for changes, so they are polled for instead: {error}")
        self._polls = True
        self._woke = time.monotonic()
        self.close()

    def close(self) -> None:
        if self._watch is not None:
            self._watch.close()
            self._watch = None


def _must_poll() -> bool:
    """Apply the rule that watchfiles documents: poll when told to, and otherwise on WSL.

    Its own polling is not used, since that misses a second save within the same second.
    """
    if forced := os.environ.get("WATCHFILES_FORCE_POLLING", "").lower():
        return forced not in ("false", "disable", "disabled")
    return "microsoft-standard" in platform.release().lower()


class _Watch:
    """One `watchfiles.watch`, which is in place by the time that this is made.

    The generator starts watching only when it is asked for a change, and then blocks. So it runs
    in a thread, and its first look at the stop event shows that it has started.
    """

    def __init__(self, folders: list[str], stop: threading.Event) -> None:
        self._stop = stop
        self._is_closed = False
        self._started = threading.Event()
        self._batches: queue.SimpleQueue[set[str]] = queue.SimpleQueue()
        self._failure: Exception | None = None
        self._thread = threading.Thread(
            target=self._listen, args=(folders,), name="skillctl-events", daemon=True
        )
        self._thread.start()
        self._started.wait()
        if self._failure is not None:
            raise self._failure

    def is_set(self) -> bool:
        """Answer watchfiles, which has this object as its stop event."""
        self._started.set()
        return self._is_closed or self._stop.is_set()

    def take(self, seconds: float) -> set[str]:
        """Give every path heard since the last call, waiting up to `seconds` for the first."""
        try:
            paths = self._batches.get(timeout=seconds)
        except queue.Empty:
            paths = set()
        while not self._batches.empty():
            paths |= self._batches.get()
        if self._failure is not None:
            raise self._failure
        return paths

    def close(self) -> None:
        self._is_closed = True
        self._thread.join()

    def _listen(self, folders: list[str]) -> None:
        try:
            import watchfiles

            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,
                debounce=_LONGEST_BURST_MS,
                step=_QUIET_MS,
                stop_event=self,
                rust_timeout=0,
                debug=False,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                self._batches.put({path for _, path in changes})
        except Exception as error:
            self._failure = error
        finally:
            self._started.set()
            self._batches.put(set())
