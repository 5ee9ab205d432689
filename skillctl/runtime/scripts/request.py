"""What a caller asks for when it runs a script."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self, SupportsFloat

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.names import as_list


class Grants(NamedTuple):
    """What a script may use beyond its skill and its working folder."""

    # Paths, each writable unless it ends in ":ro".
    mounts: Sequence[str] = ()
    # Names to inherit, or NAME=VALUE.
    variables: Sequence[str] = ()
    network: bool = False
    sandboxed: bool = True
    # Whether the current folder is mounted, and the script starts in it.
    here: bool = False
    # None is a new folder or, with `lasting`, the one that such runs of the skill share.
    work_dir: StrPath | None = None
    lasting: bool = False


class RunLimits(NamedTuple):
    """The limits at which a script is ended. None and 0 both mean that there is no limit."""

    timeout: float | None = None
    memory_mb: int | None = None
    # In bytes, for each of stdout and stderr.
    max_output: int | None = None
    # These two are for the sandbox alone.
    disk_mb: int | None = None
    max_processes: int | None = None

    def checked(self) -> Self:
        if not isinstance(self.timeout, SupportsFloat | None):
            message = f"timeout must be a number of seconds, not {self.timeout!r}"
            raise SkillError("invalid-arguments", message, "Give None for no limit.")
        for name in ("memory_mb", "max_output", "disk_mb", "max_processes"):
            value = getattr(self, name)
            if not (value is None or (isinstance(value, int) and 0 <= value < 2**40)):
                message = f"{name} must be a whole number between 0 and 2**40, not {value!r}"
                raise SkillError("invalid-arguments", message, "Give None for no limit.")
        return self


class Request(NamedTuple):
    name: str
    script: str = ""
    arguments: Sequence[str] = ()
    grants: Grants = Grants()
    limits: RunLimits = RunLimits()
    # Python packages to install for this run, beside the skill's own.
    packages: Sequence[str] = ()
    allow_builds: bool = False
    # A model may run only what it may read, and its script gets no private file.
    by_model: bool = False
    # For the shell, in place of a script.
    command: str | None = None


def as_variables(env: Iterable[str] | Mapping[str, str]) -> list[str]:
    return [f"{k}={v}" for k, v in env.items()] if isinstance(env, Mapping) else as_list(env)
