"""Workspace: one conversation's working folder, and all that a model's scripts may use."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.delete import discard, own_place, remove_if_empty
from skillctl.base.filetree.disk import StrPath
from skillctl.base.names import as_paths, random_suffix
from skillctl.runtime.scripts import outputs, runner, sandbox
from skillctl.runtime.scripts.request import Grants, Request, RunLimits, as_variables
from skillctl.store.layers import Layers

MODELS_TIMEOUT = 120.0
MODELS_MEMORY_MB = 2048
MODELS_MAX_OUTPUT = 1_000_000


class Workspace:
    """The folder in which a model's scripts run, with the grants and limits that the host sets.

    Make one for each conversation. Without `work_dir` it has a new folder, which `close` deletes.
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
    ) -> None:
        from skillctl.runtime.scripts.launch import granted_variables

        # The host's mistakes are raised here, where it sees them, and not told to the model.
        parsed = map(sandbox.Mount.parse, as_paths(mounts))
        paths = [each.path + ":ro" * (not each.writable) for each in parsed]
        variables = as_variables(granted_variables(as_variables(env)))
        self._limits = RunLimits(timeout, memory_mb, max_output).checked()
        self._is_ours = work_dir is None
        if work_dir is None:
            name = f"{time.strftime('%Y-%m-%d')}-{random_suffix()}{random_suffix()}"
            work_dir = userdirs.state_dir() / "conversations" / name
            weakref.finalize(self, remove_if_empty, work_dir)
        self._folder = Path(os.path.abspath(os.path.expanduser(work_dir)))
        self._grants = Grants(paths, variables, network, work_dir=self._folder)
        self._closed = threading.Event()
        self._idle = threading.Condition()
        self._running = 0

    @property
    def work_dir(self) -> Path:
        """The folder in which the scripts start. Put their input here before the first runs."""
        if not self._closed.is_set():
            with os_errors():
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._folder

    def files(self) -> list[str]:
        """List the regular files in the folder."""
        return sorted(outputs.stamps_in(self._folder))

    def read_file(self, path: str) -> bytes:
        """Read one of the files. Unlike `open`, it follows no link that a script has made."""
        return outputs.read_output(self._folder, os.fspath(path))

    @os_errors()
    def close(self) -> None:
        """End the running scripts, and delete the folder unless it is the host's own."""
        with self._idle:
            self._closed.set()
            self._idle.wait_for(lambda: not self._running)
        if self._is_ours and not discard(self._folder, own_place):
            report.warn("kept", f"{self._folder} was kept, since a folder is mounted in it")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def workspace_for(run: bool | Workspace) -> Workspace | None:
    """Read the `run` argument of the skills tool and of `as_functions`."""
    if not isinstance(run, bool | Workspace | None):
        message = f"`run` cannot be {run!r}"
        raise SkillError("invalid-arguments", message, "Give True, False or a Workspace.")
    return Workspace() if run is True else run or None


def workspaces_for(run: bool | Callable[[], Workspace]) -> Callable[[], Workspace | None]:
    """Turn a server's `run` argument into a function that makes workspaces.

    One is made on trial, so that a missing sandbox or a wrong grant stops the server at its start.
    """
    if not run:
        return lambda: None
    if not (run is True or callable(run)):
        hint = "Give True, False or a function that makes a Workspace."
        raise SkillError("invalid-arguments", f"`run` cannot be {run!r}", hint)
    try:
        sandbox.bubblewrap()
    except SkillError as error:
        hint = "Install the bubblewrap package, or serve without --run."
        raise SkillError(error.code, error.message, hint) from None
    new_workspace = Workspace if run is True else run
    new_workspace()
    return new_workspace


def run_in(
    workspace: Workspace, layers: Layers, name: str, script: str, args: Sequence[str], given: str
) -> runner.ScriptResult:
    """Run a script for a model. Such a run is always in the sandbox, and installs nothing."""
    from skillctl.runtime.async_bridge import stop_if_abandoned

    def check_wanted() -> None:
        stop_if_abandoned()
        if workspace._closed.is_set():
            raise SkillError("cancelled", "this conversation's workspace has been closed")

    request = Request(name, script, args, workspace._grants, workspace._limits, by_model=True)
    with workspace._idle:
        check_wanted()
        workspace._running += 1
    try:
        return runner.run_captured(layers, request, given, check_wanted)
    finally:
        with workspace._idle:
            workspace._running -= 1
            workspace._idle.notify_all()
