"""The Python that a script gets, and what to say when an import fails in it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skillctl.base import report
from skillctl.base.cachelock import kept_from_cleaning
from skillctl.base.errors import SkillError
from skillctl.engine.needs.python import SkillPackages
from skillctl.runtime.scripts.request import Request

# Holds the module that notes failed imports.
HOOK = Path(__file__).with_name("hook")
_MODULE = re.compile(r"(?m)^[A-Za-z][\w.]{0,99}$", re.ASCII)


@contextmanager
def environment_for(packages: SkillPackages, request: Request) -> Iterator[Path | None]:
    """Find the skill's environment, and keep it while the block runs.

    One is built only for the packages that the request itself names, which a model's never does.
    """
    if request.packages:
        packages.change(request.packages)
        packages.build(allow_builds=request.allow_builds)
    if packages.environment():
        with kept_from_cleaning():
            yield packages.environment()
        return
    if packages.was_installed and packages.requirements:
        from skillctl.engine.needs.python import install_command

        report.warn(
            "no-environment",
            f"{packages.name} runs without its packages, since they have changed or the cache was "
            f"emptied; run {install_command(packages.store, packages.name)}",
        )
    yield None


def advice_on(notes: Path, packages: SkillPackages, request: Request) -> str:
    """Turn the hook's notes, which the script could have written itself, into a hint."""
    with suppress(OSError, SkillError), open(notes, encoding="utf-8", errors="replace") as file:
        if modules := _MODULE.findall(file.read(1 << 16)):
            from skillctl.engine.needs.python import for_failed_import

            return for_failed_import(packages, modules, request.packages)
    return ""
