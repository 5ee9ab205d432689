"""Locks that the system releases when their holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from skillctl.base import report

_POLL_SECONDS = 0.01
_POLLS_IN_SILENCE = 100

if sys.platform == "win32":
    import msvcrt

    # Windows locks only exclusively. So sharers take a byte each, and the others take them all.
    _BYTES = 1 << 24

    def _try_lock(descriptor: int, shared: bool) -> bool:
        os.lseek(descriptor, int.from_bytes(os.urandom(3)) if shared else 0, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1 if shared else _BYTES)
        except PermissionError:
            return False
        return True

else:
    import fcntl

    def _try_lock(descriptor: int, shared: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


@contextmanager
def locked(
    path: Path, *, wait: bool = True, create: bool = True, shared: bool = False
) -> Iterator[bool]:
    """Hold the lock for a block. Yields false if it is taken and `wait` is off."""
    flags = os.O_RDWR | os.O_CREAT if create else os.O_RDONLY
    descriptor = os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)
    try:
        # Polling keeps Ctrl-C working on every system.
        polls = count()
        while not (held := _try_lock(descriptor, shared)) and wait:
            if next(polls) == _POLLS_IN_SILENCE:
                report.waiting(f"Waiting for another skillctl, which is using {path.parent}")
            time.sleep(_POLL_SECONDS)
        yield held
    finally:
        os.close(descriptor)
