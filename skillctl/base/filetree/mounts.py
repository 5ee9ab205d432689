"""Finding the folders that are mounted inside another."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property

from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.linking import is_link
from skillctl.base.filetree.nodes import is_below


class Mounts:
    """The system's mounts, as they are when they are first asked for."""

    def within(self, folder: StrPath) -> str | None:
        """Find a mount at or below a folder. A link to a folder holds none."""
        if is_link(folder):
            return None
        real = os.path.realpath(folder)
        if self._listed is None:
            return next(filter(os.path.ismount, _folders(real)), None)
        return next((each for each in self._listed if is_below(each, real)), None)

    @cached_property
    def _listed(self) -> list[str] | None:
        """List the mounts from Linux's own table, which alone shows every bind mount."""
        if sys.platform != "linux" or not os.path.exists("/proc/self/mountinfo"):
            return None
        with open("/proc/self/mountinfo", "rb") as table:
            return [os.fsdecode(_unescaped(line.split(b" ")[4])) for line in table]


def _folders(top: str) -> Iterator[str]:
    for parent, folders, _ in os.walk(top):
        # By itself the walk would enter a junction.
        folders[:] = [name for name in folders if not is_link(os.path.join(parent, name))]
        yield parent


def _unescaped(path: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), path)
