"""An exclusive lock that the system releases when its holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skillctl.base import report

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


@contextmanager
def locked(path: Path, *, wait: bool = True, create: bool = True) -> Iterator[bool]:
    """Hold the lock for a block. Yields false if it is taken and `wait` is off."""
    flags = os.O_RDWR | os.O_CREAT if create else os.O_RDONLY
    descriptor = os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)
    try:
        # Polling keeps Ctrl-C working on every system.
        while not (held := _try_lock(descriptor)) and wait:
            report.progress("Waiting for another skillctl")
            time.sleep(0.01)
        yield held
    finally:
        os.close(descriptor)
