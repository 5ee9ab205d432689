"""Running git, through GitPython."""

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
from typing import IO, Any, NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError

_PROGRESS = re.compile(rb"(?:Receiving|Unpacking) objects: +\d+% \((\d+)/(\d+)\)")
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_running: set[Any] = set()
_importing = threading.Lock()


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


@contextmanager
def started(
    arguments: Sequence[str], git_dir: Path | None, *, prompts: bool = False
) -> Iterator[Any]:
    """A git process with all three streams piped, which does not outlive the block."""
    with _importing:
        # Otherwise importing GitPython fails where git is missing, before we can explain.
        os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
        import git

    options: dict[str, Any] = {"istream": subprocess.PIPE, "as_process": True}
    # Without a terminal of its own, ssh cannot stop to ask either.
    options["start_new_session"] = not prompts
    options["env"] = _hook_overrides(git_dir) | ({} if prompts else _NO_PROMPTS)
    program = os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git")
    try:
        handle = git.Git().execute([program, *arguments], **options)
    except git.GitCommandNotFound:
        raise SkillError(
            "git-missing",
            "git is not installed, or not on PATH",
            "Install git. Folders, zips and web sources install without it.",
        ) from None
    process = handle.proc
    _running.add(process)
    try:
        yield process
    finally:
        _stop(process)
        _running.discard(process)


def _hook_overrides(git_dir: Path | None) -> dict[str, str]:
    """Inside a git hook these point at the user's repository, and GitPython cannot unset them."""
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
    return overrides | {"GIT_DIR": str(git_dir)}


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
    """Ctrl-C reaches neither a detached git nor the thread that waits for it."""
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
    """With `remote`, which names the other end, progress is reported and silence times out."""
    with started(arguments, git_dir, prompts=prompts) as process:
        if remote is None or prompts:
            stdout, stderr = process.communicate(stdin)
        else:
            stdout, stderr = _watch(process, stdin, remote)
        return Outcome(process.returncode, stdout, stderr.decode(errors="replace"))


def _watch(process: Any, stdin: bytes, remote: str) -> tuple[bytes, bytes]:
    stdout: list[bytes] = []
    stderr: list[bytes] = []
    workers = [
        threading.Thread(target=_feed, args=(process.stdin, stdin), daemon=True),
        threading.Thread(target=_drain, args=(process.stdout, stdout), daemon=True),
        threading.Thread(target=_drain, args=(process.stderr, stderr), daemon=True),
    ]
    for worker in workers:
        worker.start()
    patience = limits.SILENCE.value
    heard, last_heard = 0, time.monotonic()
    # An ssh master connection may hold the pipes open after git has gone.
    while (alive := [w for w in workers if w.is_alive()]) and process.poll() is None:
        counts = _PROGRESS.findall(b"".join(stderr[-3:]))
        done, total = map(int, counts[-1]) if counts else (0, 0)
        report.progress(f"Fetching {remote}", done, total or None)
        alive[-1].join(0.05)
        if len(stdout) + len(stderr) > heard:
            heard, last_heard = len(stdout) + len(stderr), time.monotonic()
        elif time.monotonic() - last_heard > patience:
            raise SkillError(
                "timeout",
                f"{remote} timed out: git heard nothing for {report.count(patience, 'second')}",
                f"Check the connection, or raise {limits.SILENCE.variable}.",
            )
    process.wait()
    workers[1].join()
    workers[2].join(1)
    return b"".join(stdout), b"".join(stderr)


def _feed(stream: IO[bytes], content: bytes) -> None:
    with suppress(OSError, ValueError), stream:
        stream.write(content)


def _drain(stream: IO[bytes], into: list[bytes]) -> None:
    with suppress(OSError, ValueError):
        while chunk := os.read(stream.fileno(), 1 << 16):
            into.append(chunk)
