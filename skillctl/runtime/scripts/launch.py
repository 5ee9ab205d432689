"""The command, variables and folder that a skill's bundled script starts with."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report, system, userdirs
from skillctl.base.cache import kept_from_cleaning
from skillctl.base.errors import SkillError
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.names import is_passable
from skillctl.engine.needs.python import SkillPackages, for_failed_import, install_command
from skillctl.engine.needs.venv import python_in
from skillctl.engine.workspaces import scratch_folder
from skillctl.runtime.scripts import sandbox
from skillctl.runtime.scripts.request import Grants, Request
from skillctl.runtime.scripts.skill_copy import Script, find_script
from skillctl.runtime.scripts.usage import DiskLimit
from skillctl.store.layers import Layers
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock

_LANGUAGES = {
    ".py": "python",
    ".sh": "sh",
    ".bash": "bash",
    ".js": "node",
    ".mjs": "node",
    ".cjs": "node",
}
# What a #! line holds for each language. "sh" alone is also part of "pwsh" and "/usr/share".
_SHEBANGS = {
    "python": rb"python",
    "node": rb"node",
    "bash": rb"bash",
    "sh": rb"\b(a|da|m?k|z)?sh\b",
}
_HARMLESS_VARIABLES = ("LANG", "LC_ALL", "TZ", "TERM", "NO_COLOR", "SYSTEMROOT")
# Without these a script finds neither a temporary folder nor a program by its bare name.
_WINDOWS_VARIABLES = ("TEMP", "TMP", "PATHEXT", "COMSPEC", "SYSTEMDRIVE", "WINDIR")
# Holds the module that notes failed imports.
HOOK = Path(__file__).with_name("hook")
_MODULE = re.compile(r"(?m)^[A-Za-z][\w.]{0,99}$", re.ASCII)


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    work: Path
    start: Path
    # To be called after a failure: what to do about it, if that is known.
    advice: Callable[[], str]
    script: Script
    disk: DiskLimit | None


@contextmanager
def prepared(layers: Layers, request: Request, *, with_digest: bool) -> Iterator[Launch]:
    """Set up all that a script needs, and keep it in place until the block ends."""
    grants, limits, is_command = request.grants, request.limits, request.command is not None
    arguments = _passable(map(str, ["-c", request.command] if is_command else request.arguments))
    granted = granted_variables(grants.variables)
    if limits.memory_mb and not grants.sandboxed:
        message = "memory can only be limited in the sandbox"
        raise SkillError("invalid-arguments", message, "Use the sandbox, or set no limit.")
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder("running"))
        script = find_script(layers, request, scratch, with_digest=with_digest)
        interpreter = _interpreter("sh" if is_command else _language_of(script), script.typed)
        work = Path(os.path.abspath(os.path.expanduser(grants.work_dir or script.lasting_work)))
        work.mkdir(mode=0o700, parents=True, exist_ok=True)
        report.debug(f"the working folder is {work}")
        (notes := scratch / "missed-imports").touch()
        places = sandbox.Places(script.folder, str(work), str(HOOK), str(notes))
        space = _space(layers, grants, script, places) if grants.sandboxed else None
        environment = stack.enter_context(environment_for(script.packages, request))
        python = str(python_in(environment)) if environment else sandbox.own_python()
        program = python if interpreter == sandbox.own_python() else interpreter
        # A command's `python` is that one, and so is any script's if there is an environment.
        has_python = bool(environment) or is_command
        folders = [work, *sandbox.temporary_folders(scratch).values()]
        disk = DiskLimit(limits.disk_mb, folders) if limits.disk_mb else None
        prefix = []
        if space:
            space = space._replace(environment=environment)
            # An environment is made from skillctl's own Python.
            shown = [interpreter, sandbox.own_python()] if has_python else [interpreter]
            largest_file = disk.largest_file if disk else None
            prefix = sandbox.sandbox_command(space, shown, limits.memory_mb, largest_file, scratch)
            places = sandbox.INSIDE
        if not is_command:
            arguments = [f"{places.skill}/{script.path}", *arguments]
        yield Launch(
            [*prefix, program, *arguments],
            _variables(request, [python, program] if has_python else [program], places) | granted,
            work,
            Path.cwd() if grants.here else work,
            partial(advice_on, notes, script.packages, request),
            script,
            disk,
        )


def _space(layers: Layers, grants: Grants, script: Script, places: sandbox.Places) -> sandbox.Space:
    """Work out what the sandbox shows to a script, and what it hides."""
    start = os.getcwd() if grants.here else sandbox.INSIDE.work
    mounts = [sandbox.Mount.parse(each) for each in grants.mounts]
    if start == "/":
        message = "the root folder cannot be mounted, since it would cover the sandbox"
        raise SkillError("unsafe-path", message, "Change to another folder first.")
    if grants.here and all(each.path != start for each in mounts):
        mounts.append(sandbox.Mount(start, writable=True))
    private = [str(userdirs.state_dir()), str(userdirs.cache_dir()), *_skill_folders(layers)]
    program = sandbox.bubblewrap()
    return sandbox.Space(program, script.skill, places, start, mounts, private, grants.network)


def _variables(request: Request, programs: list[str], places: sandbox.Places) -> dict[str, str]:
    is_sandboxed = request.grants.sandboxed
    system_path = "/usr/local/bin:/usr/bin:/bin" if is_sandboxed else os.environ.get("PATH", "")
    variables = {key: os.environ[key] for key in _HARMLESS_VARIABLES if key in os.environ} | {
        "HOME": places.work,
        "PATH": os.pathsep.join([*dict.fromkeys(map(os.path.dirname, programs)), system_path]),
        "SKILL_DIR": places.skill,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUTF8": "1",
        # So that what it printed before a timeout is not lost with its buffer.
        "PYTHONUNBUFFERED": "1",
        # Authors run their scripts from the skill's folder, and import from there.
        "PYTHONPATH": os.pathsep.join([places.skill, places.hook]),
        "SKILLCTL_MISSED_IMPORTS": places.notes,
    }
    if system.IS_WINDOWS:
        variables |= {key: os.environ[key] for key in _WINDOWS_VARIABLES if key in os.environ}
        variables["USERPROFILE"] = places.work
    if request.limits.memory_mb:
        # numpy reserves memory for every core as it loads, which alone could pass the limit.
        variables["OPENBLAS_NUM_THREADS"] = "2"
    return variables


def _passable(texts: Iterable[str]) -> list[str]:
    listed = list(texts)
    if not all(map(is_passable, listed)):
        message = "an argument or a variable holds a character that no program can be given"
        raise SkillError("invalid-arguments", message, "Leave out NUL and lone surrogates.")
    return listed


def _skill_folders(layers: Layers) -> list[str]:
    """List the stores, the places that editable skills live in, and the agents' copies."""
    folders = [store.root / name for store in layers.stores for name in store.every_folder()]
    agents = map(layers.store.agent_folder, read_lock(layers.store.root / LOCK).agents)
    roots = (store.root for store in layers.stores)
    return [str(path) for path in (*roots, *filter(is_link, folders), *agents) if path]


def _language_of(script: Script) -> str:
    """Tell a script's language by its extension, or else by its #! line."""
    name, opening = script.typed, script.opening
    shebang = opening.partition(b"\n")[0][:200] if opening.startswith(b"#!") else b""
    declared = next((each for each, sign in _SHEBANGS.items() if re.search(sign, shebang)), None)
    language = _LANGUAGES.get(os.path.splitext(name)[1].lower()) or declared
    if language is None:
        message = f"{name} is not a Python, shell or Node script"
        hint = "Give it the extension .py, .sh or .js, or a #! line that names its language."
        raise SkillError("invalid-script", message, hint)
    return language


def _interpreter(language: str, script: str) -> str:
    if language == "python":
        return sandbox.own_python()
    # Many scripts called .sh are written for bash.
    program = shutil.which("bash") if language == "sh" else None
    program = program or shutil.which(language)
    if program is None:
        message = f"{script or 'a command'} needs {language}"
        raise SkillError("invalid-script", message, "Install it and put it on PATH.")
    return os.path.realpath(program) if language == "node" else program


def granted_variables(granted: Sequence[str]) -> dict[str, str]:
    """Give the values of the granted variables. A bare name takes its value from this process."""
    variables = {}
    for each in _passable(granted):
        name, is_given, value = each.partition("=")
        if not name or not (is_given or name in os.environ):
            raise SkillError(
                "not-found", f"the variable '{name}' is not set", "Set it, or give NAME=VALUE."
            )
        variables[name] = value if is_given else os.environ[name]
    return variables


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
    if (packages.was_installed or packages.saved) and packages.requirements:
        report.warn(
            "no-environment",
            f"{packages.name} runs without its packages, since they have changed or are not in the "
            f"cache; run {install_command(packages)}",
        )
    yield None


def advice_on(notes: Path, packages: SkillPackages, request: Request) -> str:
    """Turn the hook's notes, which the script could have written itself, into a hint."""
    with suppress(OSError, SkillError), open(notes, encoding="utf-8", errors="replace") as file:
        if modules := _MODULE.findall(file.read(1 << 16)):
            return for_failed_import(packages, modules, request.packages)
    return ""
