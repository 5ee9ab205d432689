"""Running a script to its end or to one of its limits."""

import os
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from skillctl.base import processes, report
from skillctl.base.stamps import Stamp, stamp
from skillctl.engine.workspaces import entries_below, is_incidental
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts import usage
from skillctl.runtime.scripts.request import Request, RunLimits

if TYPE_CHECKING:
    from skillctl.runtime.scripts.launch import Launch

DEFAULT_TIMEOUT = 600.0
DEFAULT_MAX_OUTPUT = 10_000_000
_TIMED_OUT = 124
_KILLED = 137
_POLL_SECONDS = 0.05
_SECONDS_TO_END = 5

Exceeded = Literal["time", "memory", "output", "disk", "processes"]
T = TypeVar("T")
# Set only by `run_cancellable`. A script that a sync tool runs must go on to its end.
_cancel_check: ContextVar[Callable[[], None]] = ContextVar("cancel_check", default=lambda: None)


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


def run_attached(library: Library, request: Request) -> ScriptResult:
    """Run a script on our own stdin, stdout and stderr."""
    return _run(library, request, lambda: None, (), ())


def run_captured(
    library: Library,
    request: Request,
    given: str | bytes,
    check_cancelled: Callable[[], None] | None = None,
) -> ScriptResult:
    """Run a script on some input, and keep its output.

    `check_cancelled` is called again and again while it runs, and can end it by raising.
    """
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given.encode(errors="replace") if isinstance(given, str) else given)
        stdin.seek(0)
        captures = [_Capture(request.limits.max_output or sys.maxsize) for _ in range(2)]
        try:
            streams = [stdin.fileno(), *(each.write_fd for each in captures)]
            return _run(library, request, check_cancelled or _cancel_check.get(), streams, captures)
        finally:
            for each in captures:
                each.finish()


async def run_cancellable(run: Callable[[], T]) -> T:
    """Await `run`, which calls `run_captured`. A cancellation waits for the script to be ended."""
    import asyncio

    from skillctl.runtime.async_bridge import on_own_thread, stop_if_abandoned

    loop = asyncio.get_running_loop()
    ended = asyncio.Event()

    def work() -> T:
        _cancel_check.set(stop_if_abandoned)
        try:
            return run()
        finally:
            # The loop may have closed meanwhile.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(ended.set)

    try:
        return await on_own_thread(work)
    except asyncio.CancelledError:
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), _SECONDS_TO_END)
        raise


def _run(
    library: Library,
    request: Request,
    check_cancelled: Callable[[], None],
    streams: Sequence[int],
    captures: Sequence["_Capture"],
) -> ScriptResult:
    from skillctl.runtime.scripts.launch import prepared

    limits = request.limits.checked()

    def has_overflowed() -> bool:
        return any(each.overflowed for each in captures)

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
        ExitStack() as afterwards,
        prepared(library.layers, request, with_digest=has_handlers) as launch,
    ):
        before = stamps_in(launch.work)
        check_cancelled()
        began = time.monotonic()
        process = _start(launch, streams)
        afterwards.callback(announce)
        try:
            exceeded = _watch(process, limits, launch.disk, check_cancelled, has_overflowed)
        finally:
            processes.end_all(process)
        stdout, stderr = [each.finish() for each in captures] or ("", "")
        status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        if not exceeded and has_overflowed():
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


def _start(launch: "Launch", streams: Sequence[int]) -> "subprocess.Popen[bytes]":
    stdin, stdout, stderr = streams or (None, None, None)
    return subprocess.Popen(
        launch.command,
        env=launch.environment,
        cwd=launch.start,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )


def _watch(
    process: "subprocess.Popen[bytes]",
    limits: RunLimits,
    disk: usage.DiskLimit | None,
    check_cancelled: Callable[[], None],
    has_overflowed: Callable[[], bool],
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
        if has_overflowed():
            return "output"


class _Capture:
    """Collects the first `most` bytes of a script's stdout or stderr, and drops the rest.

    It is a pipe and not a file, since a script's `>/dev/stderr` would empty a file.
    """

    def __init__(self, most: int) -> None:
        self._read_fd, self.write_fd = os.pipe()
        self._most = most
        self._kept = bytearray()
        self._is_open = True
        self.overflowed = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        while chunk := os.read(self._read_fd, 1 << 16):
            room = self._most - len(self._kept)
            self._kept += chunk[:room]
            self.overflowed |= len(chunk) > room
        os.close(self._read_fd)

    def finish(self) -> str:
        if self._is_open:
            self._is_open = False
            os.close(self.write_fd)
            # Without the sandbox, a process that has escaped may hold the pipe open.
            self._reader.join(2)
        return bytes(self._kept).decode(errors="replace")


def stamps_in(folder: Path) -> dict[str, Stamp]:
    """Stamp each regular file. No link is followed, since a script may have planted it."""
    entries = entries_below(folder, is_incidental)
    return {path: stamp(status) for path, status in entries if stat.S_ISREG(status.st_mode)}
