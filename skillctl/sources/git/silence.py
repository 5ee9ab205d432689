"""Telling a silent remote from a slow one, which git's bursts of progress alone cannot do."""

import re
import time

from skillctl.base import limits, report
from skillctl.base.errors import SkillError

# Git passes a pack on in packets of 64 kB, and says nothing while one arrives. This is the time
# that one takes at 2 kB/s.
_SLOWEST_PACKET = 32
# How long curl waits for a connection. No other step of an HTTP transfer escapes its own clock.
_CURL_CONNECTS = 300
_TRACE = re.compile(rb"\d\d:\d\d:\d\d\.\d{6} \S+:\d+ +[^\n]*\n")


class Silence:
    """The clock for one git process."""

    def __init__(self, remote: str) -> None:
        self._remote = remote
        self._limit = self._patience = limits.SILENCE.value
        self._last_heard = time.monotonic()

    @property
    def environment(self) -> dict[str, str]:
        """Make git trace what it receives, and have curl give up when no byte comes."""
        return {
            "GIT_TRACE_PACKET": "2",
            "GIT_TRACE_CURL": "2",
            "GIT_TRACE_CURL_NO_DATA": "1",
            "GIT_TRACE_BARE": "0",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": str(min(self._limit, 10**6)),
        }

    def hear(self, output: bytes) -> None:
        self._last_heard = time.monotonic()
        if b"<= Recv header" in output:
            self._patience = self._limit + _CURL_CONNECTS
        elif b"remote: " in output or b"< packfile" in output:
            self._patience = max(self._patience, _SLOWEST_PACKET)

    def check(self) -> None:
        if time.monotonic() - self._last_heard > self._patience:
            waited = report.count(self._patience, "second")
            raise SkillError(
                "timeout",
                f"{self._remote} timed out: git heard nothing for {waited}",
                f"Check the connection, or raise {limits.SILENCE.variable}.",
            )


def without_trace(stderr: bytes) -> bytes:
    """Drop the trace, which may hold an address's secrets and would mislead `failures`."""
    return _TRACE.sub(b"", stderr)
