"""Other programs: finding one, finding its processes, and ending them all."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def find_program(name: str) -> str | None:
    """Look on PATH alone. Given a bare name, Windows would try the current folder first."""
    is_bare = sys.platform == "win32" and not Path(name).suffix
    extensions = (".exe", ".cmd") if is_bare else ("",)
    for folder in filter(os.path.isabs, os.get_exec_path()):
        for extension in extensions:
            if found := shutil.which(os.path.join(folder, name + extension)):
                return found
    return None


def descendants(pid: int) -> Iterator[int]:
    """Yield all that a process has started, and each only once its own children are known.

    There are none except on Linux. In the sandbox an orphan is adopted, and so is still found.
    """
    family = [pid]
    for parent in family:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                children = Path(f"/proc/{parent}/task/{thread}/children").read_bytes()
                family += map(int, children.split())
        if parent != pid:
            yield parent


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
            for pid in descendants(process.pid):
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
