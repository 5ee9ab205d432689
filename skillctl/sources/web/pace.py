"""The guard against a server that is too slow, though never silent for long."""

import socket
import threading
import time
from contextlib import suppress
from typing import Any, Self

# A server that sends less than this each second would keep us for ever.
_SLOWEST_BYTES = 1000


class Pace:
    """Cuts a connection that falls behind, and raises TimeoutError on leaving.

    It watches from a thread, because httpx2's timeouts start anew with every byte, and a read
    does not return to us while headers are dripping in.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due = 0.0
        self._was_cut = False
        self._finished = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._was_cut:
            raise TimeoutError

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """Follow httpx2's `trace` extension. The headers and the body each get the full time."""
        if event.endswith((".connect_tcp.complete", ".receive_response_headers.complete")):
            self._due = time.monotonic() + self._seconds
        if event.endswith(".connect_tcp.complete"):
            # A duplicate, because TLS takes the original over.
            connection = details["return_value"].get_extra_info("socket").dup()
            threading.Thread(target=self._watch, args=(connection,), daemon=True).start()

    def received(self, size: int) -> None:
        self._due += size / _SLOWEST_BYTES

    def _watch(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            while (left := self._due - time.monotonic()) > 0:
                if self._finished.wait(min(left, threading.TIMEOUT_MAX)):
                    return
            self._was_cut = True
            connection.shutdown(socket.SHUT_RDWR)
