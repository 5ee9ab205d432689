"""What a script starts with: a copy of its skill, its command, its variables and its folder."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report, system, userdirs
from skillctl.base.cache import kept_from_cleaning
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import write_tree
from skillctl.base.ignored import is_junk, never_installed, never_watched
from skillctl.base.names import is_passable, random_suffix
from skillctl.base.processes import find_program
from skillctl.engine.needs.python import SkillPackages, install_command
from skillctl.engine.needs.requirements import PYTHON_SHEBANG
from skillctl.engine.needs.venv import python_in
from skillctl.engine.workspaces import run_folder, scratch_folder
from skillctl.runtime.library.content import files_folder, require_for_models, shared_file
from skillctl.runtime.scripts import sandbox
from skillctl.runtime.scripts.request import Grants, Request
from skillctl.runtime.scripts.startup_files import setting_aside_new_ones
from skillctl.runtime.scripts.usage import DiskLimit
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layers import Layers
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.lookup import live_entry
from skillctl.store.records import identity_of
from skillctl.store.scan import StoredSkill
from skillctl.store.skill_files import privacy_of
from skillctl.store.store import Store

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
    "python": PYTHON_SHEBANG.pattern,
    "node": rb"node",
    "bash": rb"bash",
    "sh": rb"\b(a|da|m?k|z)?sh\b",
}
_HARMLESS_VARIABLES = ("LANG", "LC_ALL", "TZ", "TERM", "NO_COLOR", "SYSTEMROOT")
# Without these a script finds neither a temporary folder nor a program by its bare name.
_WINDOWS_VARIABLES = ("TEMP", "TMP", "PATHEXT", "COMSPEC", "SYSTEMDRIVE", "WINDIR")
# Holds the module that notes failed imports.
_HOOK = Path(__file__).with_name("hook")
_MODULE = re.compile(r"(?m)^[A-Za-z][\w.]{0,99}$", re.ASCII)


class Script(NamedTuple):
    # Where it is in the skill. Empty for a command.
    path: str
    interpreter: str
    # The skill's own folder.
    skill: str
    # The folder that it is run from, which may be a copy of the skill's.
    folder: str
    # The working folder that the command's runs of the skill share.
    lasting_work: Path
    packages: SkillPackages
    # The skill's, if that was asked for.
    digest: str


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    work: Path
    start: Path
    # To be called after a failure: what to do about it, if that is known.
    failure_hint: Callable[[], str]
    script: Script
    disk: DiskLimit | None


@contextmanager
def prepared(layers: Layers, request: Request, *, with_digest: bool) -> Iterator[Launch]:
    """Set up all that a script needs, and keep it in place until the block ends."""
    grants, limits = request.grants, request.limits
    is_command = request.command is not None
    arguments = _passable(map(str, ["-c", request.command] if is_command else request.arguments))
    granted = granted_variables(grants.variables)
    if limits.memory_mb and not grants.sandboxed:
        message = "memory can only be limited in the sandbox"
        raise SkillError("invalid-arguments", message, "Use the sandbox, or set no limit.")
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder("running"))
        script = _find_script(layers, request, scratch, with_digest=with_digest)
        interpreter = script.interpreter
        folder = grants.work_dir or (script.lasting_work if grants.lasting else None)
        work = Path(
            os.path.abspath(os.path.expanduser(folder or stack.enter_context(run_folder())))
        )
        work.mkdir(mode=0o700, parents=True, exist_ok=True)
        report.debug(f"the working folder is {work}")
        notes = scratch / "missed-imports"
        notes.touch()
        paths = sandbox.RunPaths(script.folder, str(work), str(_HOOK), str(notes))
        spec = _sandbox_spec(layers, grants, script, paths) if grants.sandboxed else None
        environment = stack.enter_context(_environment_for(script.packages, request))
        if interpreter == sandbox.own_python():
            script.packages.check_versions(script.path)
        python = str(python_in(environment)) if environment else sandbox.own_python()
        program = python if interpreter == sandbox.own_python() else interpreter
        # A command's `python` is that one, and so is any script's if there is an environment.
        has_python = bool(environment) or is_command
        temporary = sandbox.temporary_folders(scratch).values()
        disk = DiskLimit(limits.disk_mb, work, temporary) if limits.disk_mb else None
        prefix = []
        if spec:
            spec = spec._replace(environment=environment)
            # An environment is made from skillctl's own Python.
            shown = [interpreter, sandbox.own_python()] if has_python else [interpreter]
            largest_file = disk.largest_file if disk else None
            prefix = sandbox.sandbox_command(spec, shown, limits.memory_mb, largest_file, scratch)
            stack.enter_context(setting_aside_new_ones(sandbox.guarded_folders(spec)))
            paths = sandbox.INSIDE
        if not is_command:
            arguments = [f"{paths.skill}/{script.path}", *arguments]
        yield Launch(
            [*prefix, program, *arguments],
            _variables(request, [python, program] if has_python else [program], paths) | granted,
            work,
            Path.cwd() if grants.here else work,
            partial(_import_hint, notes, script.packages, request),
            script,
            disk,
        )


def _sandbox_spec(
    layers: Layers, grants: Grants, script: Script, paths: sandbox.RunPaths
) -> sandbox.SandboxSpec:
    """Work out what the sandbox shows to a script, and what it hides."""
    start = os.getcwd() if grants.here else sandbox.INSIDE.work
    mounts = [sandbox.Mount.parse(each) for each in grants.mounts]
    if start == "/":
        message = "the root folder cannot be mounted, since it would cover the sandbox"
        raise SkillError("unsafe-path", message, "Change to another folder first.")
    if grants.here and all(each.path != start for each in mounts):
        mounts.append(sandbox.Mount(start, writable=True))
    private = [str(userdirs.state_dir()), str(userdirs.cache_dir()), *_skill_folders(layers)]
    places = (layers.store.project, userdirs.current_folder())
    projects = sorted(
        {str(each) for place in places for each in (place, userdirs.git_root(place) or place)}
    )
    return sandbox.SandboxSpec(
        sandbox.bubblewrap(), script.skill, paths, start, mounts, private, projects, grants.network
    )


def _variables(request: Request, programs: list[str], paths: sandbox.RunPaths) -> dict[str, str]:
    is_sandboxed = request.grants.sandboxed
    system_path = "/usr/local/bin:/usr/bin:/bin" if is_sandboxed else os.environ.get("PATH", "")
    variables = {key: os.environ[key] for key in _HARMLESS_VARIABLES if key in os.environ} | {
        "HOME": paths.work,
        "PATH": os.pathsep.join([*dict.fromkeys(map(os.path.dirname, programs)), system_path]),
        "SKILL_DIR": paths.skill,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUTF8": "1",
        # So that what it printed before a timeout is not lost with its buffer.
        "PYTHONUNBUFFERED": "1",
        # Authors run their scripts from the skill's folder, and import from there.
        "PYTHONPATH": os.pathsep.join([paths.skill, paths.hook]),
        "SKILLCTL_MISSED_IMPORTS": paths.notes,
    }
    if system.IS_WINDOWS:
        variables |= {key: os.environ[key] for key in _WINDOWS_VARIABLES if key in os.environ}
        variables["USERPROFILE"] = paths.work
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


def _language_of(name: str, opening: bytes) -> str:
    """Tell a script's language by its extension, or else by its #! line."""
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
    if language == "sh" and find_program("bash"):
        language = "bash"
    program = find_program(language)
    if program is None:
        message = f"{script} needs {language}"
        raise SkillError("invalid-script", message, "Install it and put it on PATH.")
    return os.path.realpath(program) if language == "node" else program


def granted_variables(granted: Sequence[str]) -> dict[str, str]:
    """Give the values of the granted variables. A bare name takes its value from this process."""
    variables = {}
    for each in _passable(granted):
        name, is_given, value = each.partition("=")
        if not name or (not is_given and name not in os.environ):
            raise SkillError(
                "not-found", f"the variable '{name}' is not set", "Set it, or give NAME=VALUE."
            )
        variables[name] = value if is_given else os.environ[name]
    return variables


@contextmanager
def _environment_for(packages: SkillPackages, request: Request) -> Iterator[Path | None]:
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


def _import_hint(notes: Path, packages: SkillPackages, request: Request) -> str:
    """Turn the hook's notes, which the script could have written itself, into a hint."""
    with (
        suppress(OSError),
        ignoring("limit"),
        open(notes, encoding="utf-8", errors="replace") as file,
    ):
        if modules := _MODULE.findall(file.read(1 << 16)):
            from skillctl.engine.needs.advice import for_failed_import

            return for_failed_import(packages, modules, request.packages)
    return ""


def _find_script(layers: Layers, request: Request, scratch: Path, *, with_digest: bool) -> Script:
    def find(store: Store, skill: StoredSkill) -> Script:
        if request.by_model:
            require_for_models(skill)
        real = folder = files_folder(skill)
        if request.command is None:
            path, interpreter = _bundled(store, skill, real, request)
        else:
            path, interpreter = "", _interpreter("sh", "a command")
        # The host's run needs no copy of an editable skill, which no update replaces, and gets
        # none without the sandbox, where a script may write to its skill.
        if request.by_model:
            is_private = privacy_of(store, skill.folder, for_scripts=True)
            folder = _copy_skill(store, real, scratch, is_private)
        elif request.grants.sandboxed and not is_link(skill.folder):
            folder = _copy_skill(store, real, scratch, lambda _: False)
        # With the source in it, a stranger's skill of the same name starts with an empty folder.
        entry = live_entry(store, skill.name)
        owner = userdirs.key_for(layers.store.root, entry.source if entry else None)
        work = userdirs.state_dir() / "workspaces" / owner / identity_of(store, skill.name)
        packages = SkillPackages(store, skill.name, folder)
        version = _digest_of(store, real) if with_digest else ""
        return Script(path, interpreter, real, folder, work, packages, version)

    return layers.with_skill(request.name, find)


def _bundled(store: Store, skill: StoredSkill, real: str, request: Request) -> tuple[str, str]:
    """Give the path that the script's name leads to, and the program that runs it."""
    typed = os.fspath(request.script).replace("\\", "/")
    if not os.path.exists(f"{real}/{typed}") and os.path.isfile(f"{real}/scripts/{typed}"):
        typed = f"scripts/{typed}"
    if request.by_model:
        node = shared_file(store, skill, typed, to_run=True)
    else:
        node = bundled_file(real, typed)
    path = Path(os.path.relpath(os.path.realpath(f"{real}/{typed}"), real)).as_posix()
    return path, _interpreter(_language_of(typed, next(node.chunks(), b"")), typed)


def _is_readable(folder: str, path: str) -> bool:
    location = os.path.join(folder, path)
    return is_link(location) or os.access(location, os.R_OK)


def _copy_skill(
    store: Store, folder: str, scratch: Path, is_withheld: Callable[[str], bool]
) -> str:
    """Copy a skill and return the copy's folder, so that no update changes it under a script."""

    def is_left_out(path: str) -> bool:
        return is_junk(path) or not _is_readable(folder, path) or is_withheld(path)

    copy = str(scratch / f"skill-{random_suffix()}")
    tree = stored_tree(store, folder, is_left_out)
    # Nobody edits the files of node_modules and its like, and there are many, so they are linked.
    bulk = {p: node for p, node in tree.items() if isinstance(node, DiskFile) and never_watched(p)}
    write_tree({path: node for path, node in tree.items() if path not in bulk}, copy)
    for path, node in bulk.items():
        try:
            os.link(node.location, f"{copy}/{path}")
        except OSError:
            write_tree({"": node}, f"{copy}/{path}")
    return copy


def _digest_of(store: Store, folder: str) -> str:
    def is_left_out(path: str) -> bool:
        return never_installed(path) or not _is_readable(folder, path)

    return digest(stored_tree(store, folder, is_left_out))
