"""Other programs: finding one, and ending one with all that it started."""

import os
import shutil
import signal
import subprocess
import sys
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


def end_all(process: "subprocess.Popen[bytes]") -> None:
    """End a process and all that it started. In the sandbox the kernel sees that none escapes."""
    if process.poll() is None:
        import psutil

        with suppress(psutil.Error):
            top = psutil.Process(process.pid)
            # A sandbox that is still starting would not yet follow bubblewrap in its death.
            top.suspend()
            for each in top.children(recursive=True):
                with suppress(psutil.Error):
                    each.kill()
        process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
