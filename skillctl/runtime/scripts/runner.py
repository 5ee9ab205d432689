"""Running a script to its end or to one of its limits."""

import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

from skillctl.base import processes, report
from skillctl.base.stamps import Stamp, stamp
from skillctl.engine.workspaces import entries_below, is_incidental
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts import usage
from skillctl.runtime.scripts.request import Request, RunLimits

DEFAULT_TIMEOUT = 600.0
DEFAULT_MAX_OUTPUT = 10_000_000
_TIMED_OUT = 124
_KILLED = 137
_POLL_SECONDS = 0.05

Exceeded = Literal["time", "memory", "output", "disk", "processes"]


@dataclass(frozen=True)
class ScriptResult:
    returncode: int
    stdout: str
    stderr: str
    timed_out: bool
    # The script's working folder, where the files that it made are.
    work_dir: Path
    # The regular files in it that were made or changed during the run.
    files: list[str] = field(default_factory=list, compare=False)
    # The limit for which the script was ended.
    exceeded: Exceeded | None = None
    # After a failed import, the command that adds the package.
    hint: str = ""


def run(
    library: Library,
    request: Request,
    given: str | bytes | None = None,
    check_cancelled: Callable[[], None] = lambda: None,
) -> ScriptResult:
    """Run a script on some input and keep its output or, with None, on our own three streams.

    `check_cancelled` is called again and again while it runs, and can end it by raising.
    """
    from skillctl.runtime.scripts.launch import prepared

    limits = request.limits.checked()
    # The digest takes reading every file, so it is worked out only for a handler.
    has_handlers = library.events.has_handlers("script_finished")
    status: int | None = None
    exceeded: Exceeded | None = None

    def announce() -> None:
        name = launch.script.packages.name
        seconds = time.monotonic() - began
        outcome = "was cancelled" if status is None else f"ended with status {status}"
        report.debug(f"a run of {name} {outcome} after {seconds:.2f} s")
        if has_handlers:
            library.events.publish(
                "script_finished",
                skill=name,
                digest=launch.script.digest,
                seconds=seconds,
                returncode=status,
                exceeded=exceeded,
            )

    with (
        ExitStack() as stack,
        prepared(library.layers, request, with_digest=has_handlers) as launch,
    ):
        stdin = pipe = None
        if given is not None:
            stdin = stack.enter_context(tempfile.TemporaryFile())
            stdin.write(given.encode(errors="replace") if isinstance(given, str) else given)
            stdin.seek(0)
            # Not a file, which a script's `>/dev/stderr` would empty.
            pipe = subprocess.PIPE
        before = stamps_in(launch.work)
        check_cancelled()
        began = time.monotonic()
        process = subprocess.Popen(
            launch.command,
            bufsize=0,
            env=launch.environment,
            cwd=launch.start,
            stdin=stdin,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        stack.callback(announce)
        try:
            streams = filter(None, (process.stdout, process.stderr))
            captures = [_Capture(each, limits.max_output or sys.maxsize) for each in streams]
            exceeded = _watch(process, limits, launch.disk, captures, check_cancelled)
        finally:
            processes.end_all(process)
        stdout, stderr = [each.finish() for each in captures] or ("", "")
        status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        if not exceeded and any(each.overflowed for each in captures):
            exceeded = "output"
        if not exceeded and launch.disk and launch.disk.was_exceeded(status):
            exceeded = "disk"
        hint = launch.failure_hint() if status and not exceeded else ""
        if exceeded:
            status = _TIMED_OUT if exceeded == "time" else _KILLED
        files = sorted(p for p, now in stamps_in(launch.work).items() if before.get(p) != now)
    return ScriptResult(
        status, stdout, stderr, exceeded == "time", launch.work, files, exceeded, hint
    )


def _watch(
    process: "subprocess.Popen[bytes]",
    limits: RunLimits,
    disk: usage.DiskLimit | None,
    captures: list["_Capture"],
    check_cancelled: Callable[[], None],
) -> Exceeded | None:
    """Wait until the script ends or passes a limit."""
    began = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return None
        check_cancelled()
        if limits.timeout and time.monotonic() - began >= limits.timeout:
            return "time"
        if limits.max_processes and usage.has_more_processes(process.pid, limits.max_processes):
            return "processes"
        if disk and disk.is_exceeded(process.pid):
            return "disk"
        if limits.memory_mb and usage.memory_of(process.pid) > limits.memory_mb * 2**20:
            return "memory"
        if any(each.overflowed for each in captures):
            return "output"


class _Capture:
    """Collects the first `most` bytes of a script's stdout or stderr, and drops the rest."""

    def __init__(self, pipe: IO[bytes], most: int) -> None:
        self._kept = bytearray()
        self.overflowed = False
        self._reader = threading.Thread(target=self._read, args=(pipe, most), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes], most: int) -> None:
        with pipe:
            while chunk := pipe.read(1 << 16):
                room = most - len(self._kept)
                self._kept += chunk[:room]
                self.overflowed |= len(chunk) > room

    def finish(self) -> str:
        # Without the sandbox, a process that has escaped may hold the pipe open.
        self._reader.join(2)
        return bytes(self._kept).decode(errors="replace")


def stamps_in(folder: Path) -> dict[str, Stamp]:
    """Stamp each regular file. No link is followed, since a script may have planted it."""
    entries = entries_below(folder, is_incidental)
    return {path: stamp(status) for path, status in entries if stat.S_ISREG(status.st_mode)}
