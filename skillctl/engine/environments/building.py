"""Environments in the cache, one for each set of requirements."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from skillctl.base import oslock, report, userdirs
from skillctl.base.cachelock import kept_from_cleaning
from skillctl.base.filetree.deleting import discard, own_place, replacing
from skillctl.engine.environments import installers

# Written last, so that an environment that has it is whole.
_MARK = "skillctl-requirements.txt"


def shelf() -> Path:
    return userdirs.cache_dir() / "environments"


def place_of(requirements: Iterable[str]) -> Path:
    python = (os.path.realpath(sys.executable), sys.version)
    return shelf() / userdirs.key_for(*python, *sorted(set(requirements)))


def is_built(environment: Path) -> bool:
    return (environment / _MARK).is_file() and installers.python_in(environment).exists()


def build(requirements: list[str], *, allow_builds: bool) -> bool:
    """Build the environment for some requirements. Returns false if it was there already.

    It is built in its final place, since its programs name that.
    """
    environment = place_of(requirements)
    if is_built(environment):
        return False
    environment.parent.mkdir(parents=True, exist_ok=True)
    with kept_from_cleaning(), oslock.locked(environment.with_suffix(".lock")):
        if is_built(environment):
            return False
        report.waiting(f"Installing {report.some(requirements)}")
        discard(environment, own_place)
        try:
            installers.install(environment, requirements, allow_builds=allow_builds)
            with replacing(environment / _MARK, own_place) as file:
                file.write("".join(f"{each}\n" for each in requirements).encode())
        except BaseException:
            with suppress(OSError):
                discard(environment, own_place)
            raise
    return True


def names_in(environment: Path) -> set[str]:
    """List the modules and the distributions that an environment has."""
    from skillctl.formats.needs.python import installed_name

    found = environment.glob("Lib/site-packages/*" if os.name == "nt" else "lib/*/site-packages/*")
    return {installed_name(each.name) for each in found}
