"""Running git.

GitPython takes as long to import as a small repository takes to fetch, so only questions about a
repository's history go through it.
"""

import atexit
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from skillctl.base import limits, preload, report
from skillctl.base.errors import SkillError
from skillctl.base.processes import find_program
from skillctl.sources.git import errors

if TYPE_CHECKING:
    from git import Repo

_PROGRESS = re.compile(rb"(?:Receiving|Unpacking) objects: +\d+% \((\d+)/(\d+)\)")
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_running: set[Any] = set()
_importing = threading.Lock()
# Git passes a pack on in packets of 64 kB, and says nothing while one arrives. This is the time
# that one takes at 2 kB/s.
_SLOWEST_PACKET = 32
# How long curl waits for a connection. No other step of an HTTP transfer escapes its own clock.
_CURL_CONNECTS = 300
_TRACE = re.compile(rb"\d\d:\d\d:\d\d\.\d{6} \S+:\d+ +[^\n]*\n")


class Silence:
    """The clock for one git process."""

    def __init__(self, remote: str) -> None:
        self._remote = remote
        self._limit = self._patience = limits.SILENCE.value
        self._last_heard = time.monotonic()

    @property
    def environment(self) -> dict[str, str]:
        """Make git trace what it receives, and have curl give up when no byte comes."""
        return {
            "GIT_TRACE_PACKET": "2",
            "GIT_TRACE_CURL": "2",
            "GIT_TRACE_CURL_NO_DATA": "1",
            "GIT_TRACE_BARE": "0",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": str(min(self._limit, 10**6)),
        }

    def hear(self, output: bytes) -> None:
        self._last_heard = time.monotonic()
        if b"<= Recv header" in output:
            self._patience = self._limit + _CURL_CONNECTS
        elif b"remote: " in output or b"< packfile" in output:
            self._patience = max(self._patience, _SLOWEST_PACKET)

    def check(self) -> None:
        if time.monotonic() - self._last_heard > self._patience:
            waited = report.count(self._patience, "second")
            raise SkillError(
                "timeout",
                f"{self._remote} timed out: git heard nothing for {waited}",
                f"Check the connection, or raise {limits.SILENCE.variable}.",
            )


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


@contextmanager
def started(
    arguments: Sequence[str],
    git_dir: Path | None,
    *,
    prompts: bool = False,
    environment: dict[str, str] | None = None,
) -> Iterator[Any]:
    """Start git with all three streams piped. It does not outlive the block."""
    environment = {"LANGUAGE": "C", "LC_ALL": "C"} | _hook_overrides(git_dir) | (environment or {})
    options: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    if not prompts:
        environment |= _NO_PROMPTS
        # Without a terminal of its own, ssh cannot stop to ask either.
        if sys.platform == "win32":
            options["creationflags"] = subprocess.CREATE_NO_WINDOW
        else:
            options["start_new_session"] = True
    command = [_program(), *arguments]
    process: Any
    with subprocess.Popen(command, env=os.environ | environment, **options) as process:
        _running.add(process)
        try:
            yield process
        finally:
            _stop(process)
            _running.discard(process)
            # Closing would otherwise send what a dead git never read.
            with suppress(OSError):
                process.stdin.close()


@contextmanager
def repository_at(git_dir: Path, label: str) -> Iterator["Repo"]:
    """Open a mirror for questions about the commits that it has. They reach no remote."""
    with _importing:
        # Otherwise importing it fails where there is no git, which `_program` says better.
        os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
        import git

    try:
        with git.Repo(git_dir, expand_vars=False) as repo:
            repo.git.update_environment(GIT_ALLOW_PROTOCOL="", **_hook_overrides(git_dir))
            yield repo
    except git.GitError as error:
        raise errors.explain(str(error), label) from error


def _program() -> str:
    # Never a git.cmd, whose arguments a shell would read.
    name = "git.exe" if sys.platform == "win32" else "git"
    if program := find_program(os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", name)):
        return program
    raise SkillError(
        "git-missing",
        "git is not installed, or not on PATH",
        "Install git. Folders, zips and web sources install without it.",
    )


def _hook_overrides(git_dir: Path | None) -> dict[str, str]:
    """Override the variables that a git hook aims at the user's repository."""
    if git_dir is None:
        return {}
    ours = {
        "GIT_COMMON_DIR": git_dir,
        "GIT_OBJECT_DIRECTORY": git_dir / "objects",
        "GIT_INDEX_FILE": git_dir / "index",
        "GIT_SHALLOW_FILE": git_dir / "shallow",
        "GIT_WORK_TREE": git_dir,
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": "",
        "GIT_NAMESPACE": "",
        "GIT_PREFIX": "",
    }
    overrides = {name: str(value) for name, value in ours.items() if name in os.environ}
    return overrides | {"GIT_DIR": str(git_dir), "GIT_NO_LAZY_FETCH": "1"}


def _stop(process: Any) -> None:
    if process.poll() is None:
        with suppress(OSError):
            if sys.platform != "win32" and os.getpgid(process.pid) == process.pid:
                # Its helpers, such as ssh, hold our pipes too.
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
        process.wait()


@atexit.register
def stop_all() -> None:
    """End every git. Ctrl-C reaches neither a detached one nor the thread that waits for it."""
    for process in list(_running):
        _stop(process)


def run(
    arguments: Sequence[str],
    git_dir: Path | None = None,
    *,
    stdin: bytes = b"",
    remote: str | None = None,
    prompts: bool = False,
) -> Outcome:
    """Run git. With `remote`, which names the other end, it reports progress and can time out."""
    silence = None if remote is None or prompts else Silence(remote)
    environment = silence.environment if silence else None
    with started(arguments, git_dir, prompts=prompts, environment=environment) as process:
        if silence is None:
            preload.import_while(lambda: not stdin and process.poll() is None)
            stdout, stderr = process.communicate(stdin)
        else:
            stdout, stderr = _watch(process, stdin, f"Fetching {remote}", silence)
        return Outcome(process.returncode, stdout, stderr.decode(errors="replace"))


def _watch(process: Any, stdin: bytes, label: str, silence: Silence) -> tuple[bytes, bytes]:
    stdout: list[bytes] = []
    stderr: list[bytes] = []
    workers = [
        threading.Thread(target=_feed, args=(process.stdin, stdin), daemon=True),
        threading.Thread(target=_drain, args=(process.stdout, stdout, silence), daemon=True),
        threading.Thread(target=_drain, args=(process.stderr, stderr, silence), daemon=True),
    ]
    for worker in workers:
        worker.start()
    preload.import_while(lambda: process.poll() is None)
    # An ssh master connection may hold the pipes open after git has gone.
    while (alive := [w for w in workers if w.is_alive()]) and process.poll() is None:
        counts = _PROGRESS.findall(b"".join(stderr[-3:]))
        done, total = map(int, counts[-1]) if counts else (0, 0)
        report.progress(label, done, total or None)
        alive[-1].join(0.05)
        silence.check()
    process.wait()
    workers[1].join()
    workers[2].join(1)
    return b"".join(stdout), without_trace(b"".join(stderr))


def _feed(stream: IO[bytes], content: bytes) -> None:
    with suppress(OSError, ValueError), stream:
        stream.write(content)


def _drain(stream: IO[bytes], into: list[bytes], silence: Silence) -> None:
    with suppress(OSError, ValueError):
        while chunk := os.read(stream.fileno(), 1 << 16):
            into.append(chunk)
            silence.hear(chunk)


def without_trace(stderr: bytes) -> bytes:
    """Drop the trace, which may hold an address's secrets and would mislead `failures`."""
    return _TRACE.sub(b"", stderr)
