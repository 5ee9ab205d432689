"""The files that scripts leave in a working folder. A script may have planted links there."""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.ignored import is_junk
from skillctl.base.names import is_inner_path
from skillctl.base.stamps import Stamp, stamp
from skillctl.engine.workspaces import entries_below

Stamps = dict[str, Stamp]


def stamps_in(folder: Path) -> Stamps:
    """Note what would show a change, for each regular file. No link is followed."""
    # The folder is also the script's home, where libraries keep their caches.
    entries = entries_below(folder, lambda path: path == ".cache" or is_junk(path))
    return {path: stamp(status) for path, status in entries if stat.S_ISREG(status.st_mode)}


def written_since(before: Stamps, folder: Path) -> list[str]:
    return sorted(path for path, now in stamps_in(folder).items() if before.get(path) != now)


def read_output(folder: Path, path: str) -> bytes:
    """Read a regular file in the folder, following no link.

    Each part of the path is opened in turn, so that not even a running script can redirect it.
    """
    if is_inner_path(path) and os.open in os.supports_dir_fd:
        with suppress(OSError), ExitStack() as opened:
            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            flags = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
            for name in path.split("/"):
                descriptor = os.open(name, flags, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                with open(descriptor, "rb", closefd=False) as file:
                    return file.read()
    message = f"the working folder has no regular file '{path}'"
    raise SkillError("not-found", message, "Give one of the paths that a run listed.")
