"""Which programs, variables and Python packages this machine has."""

import os
import shutil
import sys
from contextlib import suppress
from functools import cached_property

from skillctl.formats.needs.model import Need
from skillctl.formats.needs.python import installed_name
from skillctl.formats.sourcespec import python_name

_SYSTEMS = {"macos": "darwin", "mac": "darwin", "osx": "darwin", "windows": "win32", "win": "win32"}
_ANY_SYSTEM = ("all", "any")
_PRINT_PATH = "import os, sys; sys.stdout.buffer.write(os.fsencode(os.pathsep.join(sys.path)))"


class Machine:
    def __init__(self) -> None:
        self._programs: dict[str, bool] = {}

    def has(self, need: Need) -> bool:
        choices = need.choices or (need.name,)
        if need.kind == "variable":
            return bool(os.environ.get(need.name))
        if need.kind == "python":
            return any(python_name(each) in self._packages for each in (need.name, *choices))
        if need.basis == "system":
            systems = (_SYSTEMS.get(each.lower(), each.lower()) for each in choices)
            return any(each in _ANY_SYSTEM or sys.platform.startswith(each) for each in systems)
        return any(map(self._has_program, choices))

    def _has_program(self, name: str) -> bool:
        if name not in self._programs:
            self._programs[name] = shutil.which(name) is not None
        return self._programs[name]

    @cached_property
    def _packages(self) -> set[str]:
        """The names of modules and of distributions, as the import path lists them."""
        names: set[str] = set()
        for folder in filter(None, _import_path()):
            with suppress(OSError):
                names.update(map(installed_name, os.listdir(folder)))
        return names


def _import_path() -> list[str]:
    """Ask the Python that an agent would start, since skillctl often has one of its own."""
    python = shutil.which("python3") or shutil.which("python")
    if python is None or os.path.dirname(python) == os.path.dirname(sys.executable):
        return sys.path[1:]
    import subprocess

    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            [python, "-c", _PRINT_PATH],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
            check=True,
        )
        return os.fsdecode(done.stdout).split(os.pathsep)
    return sys.path[1:]
