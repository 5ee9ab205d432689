"""Workspace: one conversation's working folder, and all that a model's scripts may use."""

import os
import stat
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.delete import discard, own_place, remove_if_empty
from skillctl.base.filetree.disk import StrPath
from skillctl.base.names import as_paths, is_inner_path
from skillctl.engine import workspaces
from skillctl.runtime.library.library import Library
from skillctl.runtime.scripts import runner, sandbox
from skillctl.runtime.scripts.request import Grants, Request, RunLimits, as_variables

MODELS_TIMEOUT = 120.0
MODELS_MEMORY_MB = 2048
MODELS_MAX_OUTPUT = 1_000_000
MODELS_DISK_MB = 1024
MODELS_MAX_PROCESSES = 256


class Workspace:
    """The folder in which a model's scripts run, with the grants and limits that the host sets.

    Make one for each conversation. Without `work_dir` it has a new folder, which `close` deletes.
    With `shell`, the model can run any command.
    """

    @os_errors()
    def __init__(
        self,
        work_dir: StrPath | None = None,
        *,
        mounts: Iterable[StrPath] = (),
        env: Iterable[str] | Mapping[str, str] = (),
        network: bool = False,
        timeout: float | None = MODELS_TIMEOUT,
        memory_mb: int | None = MODELS_MEMORY_MB,
        max_output: int | None = MODELS_MAX_OUTPUT,
        shell: bool = False,
        disk_mb: int | None = MODELS_DISK_MB,
        max_processes: int | None = MODELS_MAX_PROCESSES,
    ) -> None:
        from skillctl.runtime.scripts.launch import granted_variables

        # The host's mistakes are raised here, where it sees them, and not told to the model.
        parsed = map(sandbox.Mount.parse, as_paths(mounts))
        paths = [each.path if each.writable else f"{each.path}:ro" for each in parsed]
        variables = as_variables(granted_variables(as_variables(env)))
        if not isinstance(shell, bool):
            raise SkillError(
                "invalid-arguments", f"`shell` cannot be {shell!r}", "Give True or False."
            )
        self._limits = RunLimits(timeout, memory_mb, max_output, disk_mb, max_processes).checked()
        self._has_shell = shell
        self._is_ours = work_dir is None
        if work_dir is None:
            work_dir = workspaces.new_conversation()
            weakref.finalize(self, remove_if_empty, work_dir)
        self._folder = Path(os.path.abspath(os.path.expanduser(work_dir)))
        self._grants = Grants(paths, variables, network, work_dir=self._folder)
        self._closed = threading.Event()
        self._idle = threading.Condition()
        # The threads that are running a script.
        self._running: set[int] = set()
        self._release: Callable[[], object] | None = None
        if self._folder.exists():
            self._keep_open()

    def _keep_open(self) -> None:
        """Keep `cache clean --workspaces` away, until this is closed or dropped."""
        with self._idle:
            if not self._release and self._folder.parent == workspaces.conversations_dir():
                stack = ExitStack()
                stack.enter_context(workspaces.kept_open(self._folder))
                self._release = weakref.finalize(self, stack.close)

    @property
    def work_dir(self) -> Path:
        """The folder in which the scripts start. Put their input here before the first runs."""
        if not self._closed.is_set():
            with os_errors():
                self._keep_open()
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._folder

    def files(self) -> list[str]:
        """List the regular files in the folder."""
        return sorted(runner.stamps_in(self._folder))

    def read_file(self, path: str) -> bytes:
        """Read one of the files. Unlike `open`, it follows no link that a script has made."""
        return _read_output(self._folder, os.fspath(path))

    @os_errors()
    def close(self) -> None:
        """End the running scripts, and delete the folder unless it is the host's own."""
        with self._idle:
            self._closed.set()
            # An event's handler may close it, on the thread whose script has just ended.
            self._leave()
            self._idle.wait_for(lambda: not self._running)
        if self._release:
            self._release()
        if self._is_ours and not discard(self._folder, own_place):
            report.warn("kept", f"{self._folder} was kept, since a folder is mounted in it")

    def _leave(self) -> None:
        with self._idle:
            self._running.discard(threading.get_ident())
            self._idle.notify_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        from skillctl.runtime.async_bridge import on_own_thread

        await on_own_thread(self.close)


def _read_output(folder: Path, path: str) -> bytes:
    """Read a regular file in the folder, following no link.

    Each part of the path is opened in turn, so that not even a running script can redirect it.
    """
    if is_inner_path(path) and os.open in os.supports_dir_fd:
        with suppress(OSError), ExitStack() as opened:
            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            flags = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
            for name in path.split("/"):
                descriptor = os.open(name, flags, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                with open(descriptor, "rb", closefd=False) as file:
                    return file.read()
    message = f"the working folder has no regular file '{path}'"
    raise SkillError("not-found", message, "Give one of the paths that a run listed.")


def has_shell(workspace: Workspace | None) -> bool:
    return workspace is not None and workspace._has_shell


def workspace_for(run: bool | Workspace) -> Workspace | None:
    """Read the `run` argument of the skills tool and of `as_functions`."""
    if not isinstance(run, bool | Workspace | None):
        message = f"`run` cannot be {run!r}"
        raise SkillError("invalid-arguments", message, "Give True, False or a Workspace.")
    if isinstance(run, Workspace):
        return run
    return Workspace() if run else None


def workspaces_for(run: bool | Callable[[], Workspace]) -> Callable[[], Workspace | None]:
    """Turn a server's `run` argument into a function that makes workspaces.

    One is made on trial, so that a missing sandbox or a wrong grant stops the server at its start.
    """
    if not run:
        return lambda: None
    if not (run is True or callable(run)):
        hint = "Give True, False or a function that makes a Workspace."
        raise SkillError("invalid-arguments", f"`run` cannot be {run!r}", hint)
    sandbox.bubblewrap(otherwise="serve without --run")
    new_workspace = Workspace if run is True else run
    new_workspace()
    return new_workspace


def run_in(
    workspace: Workspace, library: Library, request: Request, given: str
) -> runner.ScriptResult:
    """Run a script or a command for a model: always in the sandbox, and installing nothing."""
    from skillctl.runtime.async_bridge import stop_if_abandoned

    def check_cancelled() -> None:
        stop_if_abandoned()
        if workspace._closed.is_set():
            raise SkillError("cancelled", "this conversation's workspace has been closed")

    request = request._replace(grants=workspace._grants, limits=workspace._limits, by_model=True)
    with workspace._idle:
        check_cancelled()
        workspace._keep_open()
        workspace._running.add(threading.get_ident())
    try:
        return runner.run(library, request, given, check_cancelled)
    finally:
        if workspace._release:
            # A run that writes nothing is a use too.
            with suppress(OSError):
                os.utime(workspace._folder)
        workspace._leave()
