"""Running a script to its end or its timeout, with all its processes."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from skillctl.runtime.scripts.launch import Launch

DEFAULT_TIMEOUT = 600.0
TIMED_OUT = 124
_MOST_OUTPUT = 10_000_000


@dataclass(frozen=True)
class ScriptResult:
    returncode: int
    stdout: str
    stderr: str
    timed_out: bool
    # The script's working folder, where the files that it made are.
    work_dir: Path


def run(launch: Launch, timeout: float | None, *streams: IO[bytes] | int) -> int | None:
    """The exit status, or None at the timeout. `streams` replace our stdin, stdout and stderr."""
    stdin, stdout, stderr = streams or (None, None, None)
    process = subprocess.Popen(
        launch.command,
        env=launch.environment,
        cwd=launch.work,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )
    try:
        status = process.wait(timeout or None)
        return status if status >= 0 else 128 - status
    except subprocess.TimeoutExpired:
        return None
    finally:
        _end_all(process)


def _end_all(process: "subprocess.Popen[bytes]") -> None:
    """In the sandbox, the kernel ends every process of the script along with bubblewrap."""
    if sys.platform == "win32":
        # Given a bare name, Windows would try the current folder first.
        taskkill = os.path.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32", "taskkill")
        subprocess.run([taskkill, "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_captured(launch: Launch, timeout: float | None, given: str | bytes) -> ScriptResult:
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given.encode() if isinstance(given, str) else given)
        stdin.seek(0)
        out, err = _Capture(), _Capture()
        try:
            status = run(launch, timeout, stdin, out.inlet, err.inlet)
        finally:
            stdout, stderr = out.finish(), err.finish()
    returncode = TIMED_OUT if status is None else status
    return ScriptResult(returncode, stdout, stderr, status is None, launch.work)


class _Capture:
    """A pipe, since a script's `>/dev/stderr` would empty a file. Endless output is dropped."""

    def __init__(self) -> None:
        self._outlet, self.inlet = os.pipe()
        self._kept = bytearray()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        while chunk := os.read(self._outlet, 1 << 16):
            self._kept += chunk[: _MOST_OUTPUT - len(self._kept)]
        os.close(self._outlet)

    def finish(self) -> str:
        os.close(self.inlet)
        # Without the sandbox, a process that has escaped may hold the pipe open.
        self._reader.join(2)
        return bytes(self._kept).decode(errors="replace")
