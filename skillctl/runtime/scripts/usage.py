"""Sampling what a script in the sandbox uses: memory, processes and room on the disk."""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from skillctl.base.processes import descendants
from skillctl.engine.workspaces import entries_below

_HELD = re.compile(rb"(?m)^Rss(?:Anon|Shmem):\s*(\d+) kB")
# The least that a file or folder counts for, since empty ones fill a disk too.
_BLOCK = 4096
# The exit status for Linux's SIGXFSZ.
_FILE_TOO_LARGE = 128 + 25


def memory_of(pid: int) -> int:
    """Add up the bytes of memory that a process's descendants hold, without mapped files."""
    total = 0
    for each in descendants(pid):
        with suppress(OSError):
            total += sum(map(int, _HELD.findall(Path(f"/proc/{each}/status").read_bytes())))
    return total * 1024


def has_more_processes(pid: int, most: int) -> bool:
    """Count no further than needed, since a fork bomb's list never ends."""
    # The first is bubblewrap's own.
    return any(islice(descendants(pid), most + 1, None))


class DiskLimit:
    """The limit on what one run's folders hold: its working folder, and its temporary ones."""

    def __init__(self, megabytes: int, folders: list[Path]) -> None:
        self._limit = megabytes * 2**20
        self._folders = folders
        self._at_start = self._used()
        self._next_sample = 0.0
        # For the kernel. A folder that is too full can be read and emptied, but takes no more.
        self.largest_file = 0 if self._at_start > self._limit else self._limit + _BLOCK

    def is_exceeded(self, pid: int) -> bool:
        """Take a sample, unless that would spend over a fifth of the time on walking."""
        if (began := time.monotonic()) < self._next_sample:
            return False
        used = self._used(_deleted_files(pid))
        self._next_sample = began + 5 * (time.monotonic() - began)
        return used > max(self._limit, self._at_start)

    def was_exceeded(self, status: int) -> bool:
        """Judge a run that has ended. In a full folder, any failure is put down to the limit."""
        allowed = self._limit if status else max(self._limit, self._at_start)
        return status == _FILE_TOO_LARGE or self._used() > allowed

    def _used(self, more: Iterable[os.stat_result] = ()) -> int:
        found = [status for folder in self._folders for _, status in entries_below(folder)]
        files = {(each.st_dev, each.st_ino): each for each in (*found, *more)}
        return sum(map(_size_on_disk, files.values()))


def _size_on_disk(status: os.stat_result) -> int:
    """Count a sparse file in full, as the host would read it, and also room that is only reserved.

    A disk adds blocks of its own to a scattered file, and ext4 counts a file's blocks twice while
    it writes them out. Reserved room is believed only beyond that, or a folder that is just full
    would pass its limit with no doing of the script's.
    """
    reserved = getattr(status, "st_blocks", 0) * 512
    is_beyond_doubt = reserved > 2 * status.st_size + status.st_size // 64
    return max(reserved if is_beyond_doubt else status.st_size, _BLOCK)


def _deleted_files(pid: int) -> Iterator[os.stat_result]:
    """Find the files that have no name, and take room for as long as they are open."""
    for each in descendants(pid):
        with suppress(OSError):
            # The host's input is such a file too, and no doing of the script's.
            given = os.stat(f"/proc/{pid}/fd/0")
            for number in os.listdir(f"/proc/{each}/fd"):
                with suppress(FileNotFoundError):
                    status = os.stat(f"/proc/{each}/fd/{number}")
                    is_deleted = stat.S_ISREG(status.st_mode) and not status.st_nlink
                    if is_deleted and not os.path.samestat(status, given):
                        yield status
