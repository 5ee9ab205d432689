"""Finding the folders that are mounted inside another."""

import os
import re
import sys
from functools import cached_property

from skillctl.base.filetree.disk import StrPath


class Mounts:
    """The system's mounts, as they are when they are first asked for."""

    def within(self, folder: StrPath) -> str | None:
        """Find a mount at or below a folder. A link to a folder holds none."""
        if os.path.islink(folder):
            return None
        real = os.path.realpath(folder)
        if self._listed is None:
            walked = (parent for parent, _, _ in os.walk(real))
            return next(filter(os.path.ismount, walked), None)
        return next((each for each in self._listed if f"{each}/".startswith(f"{real}/")), None)

    @cached_property
    def _listed(self) -> list[str] | None:
        """Only Linux's own table shows a bind mount from the same file system."""
        if sys.platform != "linux" or not os.path.exists("/proc/self/mountinfo"):
            return None
        with open("/proc/self/mountinfo", "rb") as table:
            return [os.fsdecode(_unescaped(line.split(b" ")[4])) for line in table]


def _unescaped(path: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), path)
