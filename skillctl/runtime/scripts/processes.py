"""A script's processes: the memory that they hold, and ending them all."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_HELD = re.compile(rb"(?m)^Rss(?:Anon|Shmem):\s*(\d+) kB")


def _descendants(pid: int) -> list[int]:
    """List all that a process has started. The list is empty except on Linux.

    In the sandbox an orphan is adopted, and so stays on the list.
    """
    family = [pid]
    for parent in family:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                children = Path(f"/proc/{parent}/task/{thread}/children").read_bytes()
                family += map(int, children.split())
    return family[1:]


def memory_of(process: "subprocess.Popen[bytes]") -> int:
    """Add up the bytes of memory that a process's descendants hold, without mapped files."""
    total = 0
    for pid in _descendants(process.pid):
        with suppress(OSError):
            total += sum(map(int, _HELD.findall(Path(f"/proc/{pid}/status").read_bytes())))
    return total * 1024


def end_all(process: "subprocess.Popen[bytes]") -> None:
    """End a process and all that it started. In the sandbox the kernel sees that none escapes."""
    if sys.platform == "win32":
        # Given a bare name, Windows would try the current folder first.
        taskkill = os.path.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32", "taskkill")
        subprocess.run([taskkill, "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        if process.poll() is None:
            # A sandbox that is still starting would not yet follow bubblewrap in its death.
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGSTOP)
            for pid in _descendants(process.pid):
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
