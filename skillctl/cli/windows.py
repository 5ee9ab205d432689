"""What the shell and the system do for a program elsewhere, and Windows leaves to the program."""

import errno
import io
import os
import sys
from collections.abc import Iterable
from typing import Any

from skillctl.base import system


def expanded(paths: Iterable[str]) -> list[str]:
    """Replace each path that has a * or a ? with the paths that it matches, if there are any."""
    if not system.IS_WINDOWS:
        return list(paths)
    return [match for path in paths for match in _matches(path) or [path]]


def _matches(pattern: str) -> list[str]:
    if "://" in pattern or not {"*", "?"} & set(pattern):
        return []
    import glob

    # Brackets are ordinary characters there.
    return sorted(glob.glob(os.path.expanduser(pattern).replace("[", "[[]")))


class _PipeWriter(io.FileIO):
    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error


def translate_closed_pipes() -> None:
    """Have a closed stdout or stderr raise `BrokenPipeError`, not "invalid argument"."""
    if not system.IS_WINDOWS:
        return
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            writer = io.BufferedWriter(_PipeWriter(stream.fileno(), "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            wrapper = io.TextIOWrapper(writer, stream.encoding, stream.errors, None, by_line)
            setattr(sys, name, wrapper)
