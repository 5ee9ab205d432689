"""The command, variables and folder that a skill's bundled script starts with."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.names import is_passable
from skillctl.runtime.library.content import is_shareable, require_for_models
from skillctl.runtime.scripts import sandbox
from skillctl.runtime.scripts.request import Request
from skillctl.runtime.scripts.scratch import copy_skill, scratch_folder
from skillctl.store.files import bundled_file
from skillctl.store.identities import identity_of
from skillctl.store.layers import Layers
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import read_lock
from skillctl.store.lookup import live_entry
from skillctl.store.scan import StoredSkill

_LANGUAGES = {
    ".py": "python",
    ".sh": "sh",
    ".bash": "bash",
    ".js": "node",
    ".mjs": "node",
    ".cjs": "node",
}
_HARMLESS_VARIABLES = ("LANG", "LC_ALL", "TZ", "TERM", "NO_COLOR", "SYSTEMROOT")


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    work: Path
    start: Path
    # To be called after a failure: what to do about it, if that is known.
    advice: Callable[[], str]


class _Script(NamedTuple):
    """A script and its skill, as they were at one moment."""

    store: Store
    skill: StoredSkill
    # The folder that the script is run from, which may be a copy of the skill's.
    folder: str
    path: str
    interpreter: str
    lasting_work: Path


@contextmanager
def prepared(layers: Layers, request: Request) -> Iterator[Launch]:
    """Set up all that a script needs, and keep it in place until the block ends."""
    grants = request.grants
    arguments = _passable(map(str, request.arguments))
    variables = granted_variables(grants.variables)
    if request.limits.memory_mb and not grants.sandboxed:
        message = "memory can only be limited in the sandbox"
        raise SkillError("invalid-arguments", message, "Use the sandbox, or set no limit.")
    with scratch_folder() as scratch:
        script = layers.with_skill(request.name, partial(_find, layers, request, scratch))
        work = Path(os.path.abspath(os.path.expanduser(grants.work_dir or script.lasting_work)))
        work.mkdir(mode=0o700, parents=True, exist_ok=True)
        report.debug(f"the working folder is {work}")
        seen_as, home, prefix = script.folder, str(work), []
        if grants.sandboxed:
            space = _space(layers, request, script, work, scratch)
            prefix = sandbox.sandbox_command(space, [script.interpreter])
            seen_as, home = sandbox.SKILL_DIR, sandbox.WORK_DIR
        yield Launch(
            [*prefix, script.interpreter, f"{seen_as}/{script.path}", *arguments],
            _variables(request, [script.interpreter], seen_as, home) | variables,
            work,
            Path.cwd() if grants.here else work,
            lambda: "",
        )


def _find(
    layers: Layers, request: Request, scratch: Path, store: Store, skill: StoredSkill
) -> _Script:
    folder, path = os.path.realpath(skill.folder), os.fspath(request.script)
    if request.by_model:
        require_for_models(skill)
    if not os.path.exists(f"{folder}/{path}") and os.path.isfile(f"{folder}/scripts/{path}"):
        path = f"scripts/{path}"
    interpreter = _interpreter(path, next(bundled_file(folder, path).chunks(), b""))
    if request.by_model and not is_shareable(skill, path):
        raise SkillError("not-allowed", f"{path} is private", "Run one of the listed files.")
    real = os.path.realpath(os.path.join(folder, path.replace("\\", "/")))
    inner = Path(os.path.relpath(real, folder)).as_posix()
    # With the source in it, a stranger's skill of the same name starts with an empty folder.
    entry = live_entry(store, skill.name)
    owner = userdirs.key_for(layers.store.root, entry and entry.source)
    work = userdirs.state_dir() / "workspaces" / owner / identity_of(store, skill.name)
    # No update replaces an editable skill, and outside the sandbox a script may write to its own.
    if request.by_model or (request.grants.sandboxed and not os.path.islink(skill.folder)):
        folder = copy_skill(store, folder, scratch, with_secrets=not request.by_model)
    return _Script(store, skill, folder, inner, interpreter, work)


def _space(
    layers: Layers, request: Request, script: _Script, work: Path, scratch: Path
) -> sandbox.Space:
    grants, start = request.grants, sandbox.WORK_DIR
    mounts = [sandbox.Mount.parse(each) for each in grants.mounts]
    if grants.here:
        start = os.getcwd()
        if start == "/":
            message = "the root folder cannot be mounted, since it would cover the sandbox"
            raise SkillError("unsafe-path", message, "Change to another folder first.")
        if all(each.path != start for each in mounts):
            mounts.append(sandbox.Mount(start, writable=True))
    return sandbox.Space(
        skill=os.path.realpath(script.skill.folder),
        skill_copy=script.folder,
        work=work,
        start=start,
        mounts=mounts,
        private=[str(userdirs.state_dir()), str(userdirs.cache_dir()), *_skill_folders(layers)],
        network=grants.network,
        memory_mb=request.limits.memory_mb,
        scratch=scratch,
    )


def _variables(request: Request, programs: list[str], skill: str, home: str) -> dict[str, str]:
    is_sandboxed = request.grants.sandboxed
    system_path = "/usr/local/bin:/usr/bin:/bin" if is_sandboxed else os.environ.get("PATH", "")
    variables = {key: os.environ[key] for key in _HARMLESS_VARIABLES if key in os.environ} | {
        "HOME": home,
        "PATH": os.pathsep.join([*dict.fromkeys(map(os.path.dirname, programs)), system_path]),
        "SKILL_DIR": skill,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUTF8": "1",
        # So that what it printed before a timeout is not lost with its buffer.
        "PYTHONUNBUFFERED": "1",
        # Authors run their scripts from the skill's folder, and import from there.
        "PYTHONPATH": skill,
    }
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
    """The stores, the places that editable skills live in, and the agents' copies."""
    folders = [store.root / name for store in layers.stores for name in store.every_folder()]
    agents = map(layers.store.agent_folder, read_lock(layers.store.root / LOCK).agents)
    roots = (store.root for store in layers.stores)
    return [str(path) for path in (*roots, *filter(os.path.islink, folders), *agents) if path]


def _interpreter(script: str, opening: bytes) -> str:
    shebang = opening.partition(b"\n")[0][:200] if opening.startswith(b"#!") else b""
    declared = next((n for n in ("python", "node", "bash", "sh") if n.encode() in shebang), None)
    language = _LANGUAGES.get(os.path.splitext(script)[1].lower()) or declared
    if language is None:
        message = f"{script} is not a Python, shell or Node script"
        raise SkillError("invalid-script", message, "It needs such an extension, or a #! line.")
    if language == "python":
        return sandbox.own_python()
    # Many scripts called .sh are written for bash.
    program = shutil.which("bash") if language == "sh" else None
    program = program or shutil.which(language)
    if program is None:
        raise SkillError("invalid-script", f"{script} needs {language}", "Install it, on PATH.")
    return os.path.realpath(program) if language == "node" else program


def granted_variables(granted: Sequence[str]) -> dict[str, str]:
    variables = {}
    for each in _passable(granted):
        name, is_given, value = each.partition("=")
        if not name or not (is_given or name in os.environ):
            raise SkillError(
                "not-found", f"the variable '{name}' is not set", "Set it, or give NAME=VALUE."
            )
        variables[name] = value if is_given else os.environ[name]
    return variables
