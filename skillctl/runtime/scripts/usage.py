"""Sampling what a script in the sandbox uses: memory, processes and room on the disk."""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_HELD = re.compile(rb"(?m)^Rss(?:Anon|Shmem):\s*(\d+) kB")
# The least that a file or folder counts for, since empty ones fill a disk too.
_BLOCK = 4096
# bubblewrap makes empty files and folders in the run's /tmp, for whatever it mounts below there.
_MOUNT_POINTS = 100
# The exit status for Linux's SIGXFSZ.
_FILE_TOO_LARGE = 128 + 25


def _descendants(pid: int) -> Iterator[int]:
    """Yield all that a process has started. In the sandbox an orphan is adopted, and still found.

    psutil reads every process of the machine for this, which is too slow for each sample.
    """
    family = [pid]
    for parent in family:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                children = Path(f"/proc/{parent}/task/{thread}/children").read_bytes()
                family += map(int, children.split())
        if parent != pid:
            yield parent


def memory_of(pid: int) -> int:
    """Add up the bytes of memory that a process's descendants hold, without mapped files."""
    total = 0
    for each in _descendants(pid):
        with suppress(OSError):
            total += sum(map(int, _HELD.findall(Path(f"/proc/{each}/status").read_bytes())))
    return total * 1024


def has_more_processes(pid: int, most: int) -> bool:
    """Count no further than needed, since a fork bomb's list never ends."""
    # The first is bubblewrap's own.
    return any(islice(_descendants(pid), most + 1, None))


class DiskLimit:
    """The limit on what one run's folders hold: its working folder, and its temporary ones."""

    def __init__(self, megabytes: int, work: Path, temporary: Iterable[Path]) -> None:
        self._limit = megabytes * 2**20
        self._work, self._temporary = work, list(temporary)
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
        in_work = _statuses_below(self._work)
        temporary = [status for each in self._temporary for status in _statuses_below(each)]
        files = {(each.st_dev, each.st_ino): each for each in (*in_work, *temporary, *more)}
        empty = sum(stat.S_ISDIR(each.st_mode) or each.st_size == 0 for each in temporary)
        return sum(map(_size_on_disk, files.values())) - min(empty, _MOUNT_POINTS) * _BLOCK


def _statuses_below(top: Path) -> list[os.stat_result]:
    """Walk with one descriptor and no paths, since those may be longer than the system takes."""
    found: list[os.stat_result] = []
    # Names to enter, and between them the folders to go back up to.
    steps: list[str | os.stat_result] = [os.fspath(top)]
    here = os.open("/", os.O_RDONLY)
    while steps:
        step = steps.pop()
        with suppress(OSError):
            # With `/.` it enters no folder that it may not leave.
            there = os.open(
                f"{step}/." if isinstance(step, str) else "..", os.O_RDONLY, dir_fd=here
            )
            left = os.fstat(here)
            os.close(here)
            here = there
            if isinstance(step, str):
                steps.append(left)
                for entry in list(os.scandir(here)):
                    with suppress(FileNotFoundError):
                        found.append(entry.stat(follow_symlinks=False))
                        if stat.S_ISDIR(found[-1].st_mode):
                            steps.append(entry.name)
            elif not os.path.samestat(step, os.fstat(here)):
                # The script has moved a folder meanwhile; the next sample finds it.
                break
    os.close(here)
    return found


def _size_on_disk(status: os.stat_result) -> int:
    """Count a sparse file in full, as the host would read it, and also room that is only reserved.

    A disk adds blocks of its own to a scattered file, at any time after the write. They are left
    out, or a folder that is just full would pass its limit with no doing of the script's.
    """
    bookkeeping = status.st_size // 64
    reserved = getattr(status, "st_blocks", 0) * 512 - bookkeeping
    return max(status.st_size, reserved, _BLOCK)


def _deleted_files(pid: int) -> Iterator[os.stat_result]:
    """Find the files that have no name, and take room for as long as they are open."""
    for each in _descendants(pid):
        with suppress(OSError):
            # The host's input is such a file too, and no doing of the script's.
            given = os.stat(f"/proc/{pid}/fd/0")
            for number in os.listdir(f"/proc/{each}/fd"):
                with suppress(FileNotFoundError):
                    status = os.stat(f"/proc/{each}/fd/{number}")
                    is_deleted = stat.S_ISREG(status.st_mode) and not status.st_nlink
                    if is_deleted and not os.path.samestat(status, given):
                        yield status
