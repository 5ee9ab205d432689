"""Virtual environments in the cache, one for each set of requirements, filled by uv or pip."""

import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from textwrap import shorten

from skillctl.base import filelock, report, userdirs
from skillctl.base.cache import kept_from_cleaning
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import discard, own_place, replacing
from skillctl.base.processes import find_program
from skillctl.engine.needs.requirements import name_of, without_secrets
from skillctl.formats.source.spec import python_name

# Written last, so that an environment that has it is whole.
_MARK = "skillctl-requirements.txt"
# These would make an installer look, or install, outside the environment.
_MISLEADING = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")
_INDEX_SETTING = re.compile(r"(?im)^[^#;\n]*(?:index|find[-_]links)")
_LINES_SHOWN = 6


def venvs_dir() -> Path:
    return userdirs.cache_dir() / "environments"


def place_of(requirements: Iterable[str]) -> Path:
    python = (os.path.realpath(sys.executable), sys.version)
    return venvs_dir() / userdirs.key_for(*python, *sorted(set(requirements)))


def is_built(environment: Path) -> bool:
    return (environment / _MARK).is_file() and python_in(environment).exists()


def build(requirements: list[str], *, allow_builds: bool) -> bool:
    """Build the environment for some requirements. Returns false if it was there already.

    It is built in its final place, since its programs name that.
    """
    environment = place_of(requirements)
    if is_built(environment):
        return False
    environment.parent.mkdir(parents=True, exist_ok=True)
    with kept_from_cleaning(), filelock.locked(environment.with_suffix(".lock")):
        if is_built(environment):
            return False
        report.waiting(f"Installing {report.some(requirements)}")
        discard(environment, own_place)
        try:
            install(environment, requirements, allow_builds=allow_builds)
            with replacing(environment / _MARK, own_place) as file:
                file.write("".join(f"{each}\n" for each in requirements).encode())
        except BaseException:
            with suppress(OSError):
                discard(environment, own_place)
            raise
    return True


def names_in(environment: Path) -> set[str]:
    """List the modules and the distributions that an environment has."""
    from skillctl.engine.needs.imports import installed_name

    found = environment.glob("Lib/site-packages/*" if os.name == "nt" else "lib/*/site-packages/*")
    return {installed_name(each.name) for each in found}


def other_version(requirement: str, import_path: list[str]) -> str | None:
    """Give the version of a package on an import path, if the requirement rules it out."""
    if not (wanted := re.search(r"[<>=!~].*", requirement)):
        return None
    # The folders' names tell, and importlib.metadata is slow to load.
    package, folders = name_of(requirement), filter(os.path.isdir, import_path)
    for record in (each for folder in folders for each in os.listdir(folder)):
        name, _, version = record.removesuffix(".dist-info").partition("-")
        if record.endswith(".dist-info") and python_name(name) == package:
            from packaging.specifiers import SpecifierSet

            return None if SpecifierSet(wanted[0]).contains(version, prereleases=True) else version
    return None


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(environment: Path, requirements: list[str], *, allow_builds: bool) -> None:
    """Make `environment` from skillctl's own Python, with these packages in it."""
    uv = _uv()
    python = str(python_in(environment))
    has_pip = importlib.util.find_spec("pip") is not None
    making = [os.path.realpath(sys.executable), "-I", "-m", "venv", str(environment)]
    hint = "Install uv, or your system's package for Python's venv."
    _call([*making, "--without-pip"] if uv or has_pip else making, "venv", hint)
    if uv:
        # uv starts here and stops looking here, so a cloned project's uv.toml names no index.
        (environment / "uv.toml").touch()
        command = [uv, "pip", "install", "--python", python, "--no-progress"]
        # Copies, since the sandbox lacks uv's cache; bytecode, since it is read-only there.
        command += ["--link-mode", "copy", "--compile-bytecode"]
    else:
        if has_pip:
            command = [sys.executable, "-P", "-m", "pip", "--python", python]
        else:
            command = [python, "-P", "-m", "pip"]
        command += ["install", "--no-user"]
        command += ["--no-input", "--disable-pip-version-check", "--no-warn-script-location"]
    hint = "Check the names, and your index settings."
    if not allow_builds:
        command += ["--only-binary", ":all:"]
        hint += " A package that has no wheel needs --allow-builds, which runs its code."
    program, folder = ("uv", environment) if uv else ("pip", None)
    _call([*command, "--", *requirements], program, hint, folder)


def _uv() -> str | None:
    """Find uv, unless only pip has been told of an index: uv would go to the public one."""
    import platformdirs

    uv = find_program("uv")
    homes = [Path.home() / ".config", Path("/etc"), Path("/etc/xdg"), Path(sys.prefix)]
    homes += [platformdirs.user_config_path(roaming=True), platformdirs.site_config_path()]
    names = ["pip/pip.conf", "pip/pip.ini", "pip.conf", "pip.ini"]
    pip_files = [*(home / name for home in homes for name in names), Path.home() / ".pip/pip.conf"]
    uv_files = [home / "uv/uv.toml" for home in homes]
    if uv and not _names_an_index("UV", uv_files) and _names_an_index("PIP", pip_files):
        return None
    return uv


def _names_an_index(prefix: str, files: list[Path]) -> bool:
    chosen = Path(os.environ.get(f"{prefix}_CONFIG_FILE", ""))
    texts = [key for key, value in os.environ.items() if key.startswith(f"{prefix}_") and value]
    readable = (f for f in (*files, chosen) if os.path.isfile(f) and os.access(f, os.R_OK))
    texts += [file.read_text(encoding="utf-8", errors="replace") for file in readable]
    return any(map(_INDEX_SETTING.search, texts))


def _call(command: list[str], program: str, hint: str, folder: Path | None = None) -> None:
    report.debug(f"running {' '.join(command)}")
    done = subprocess.run(
        command,
        cwd=folder,
        env={key: value for key, value in os.environ.items() if key not in _MISLEADING},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    lines = [without_secrets(each.strip()) for each in (done.stdout + done.stderr).splitlines()]
    for line in lines:
        report.debug(f"{program}: {line}")
    if done.returncode:
        errors = [line for line in lines if line.startswith("ERROR")] or list(filter(None, lines))
        said = " ".join(shorten(line, 200, placeholder=" ...") for line in errors[-_LINES_SHOWN:])
        raise SkillError("packages-failed", f"{program} failed: {said}", hint)
