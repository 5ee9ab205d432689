"""The command, variables and folder that a skill's bundled script starts with."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report, system, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.linking import is_link
from skillctl.runtime.scripts import sandbox
from skillctl.store.files import bundled_file
from skillctl.store.identities import identity_of
from skillctl.store.layers import Layers
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.lookup import live_entry

_LANGUAGES = {
    ".py": "python",
    ".sh": "sh",
    ".bash": "bash",
    ".js": "node",
    ".mjs": "node",
    ".cjs": "node",
}
_HARMLESS_VARIABLES = ("LANG", "LC_ALL", "TZ", "TERM", "NO_COLOR", "SYSTEMROOT")
# Without these a script finds neither a temporary folder nor a program by its bare name.
_WINDOWS_VARIABLES = ("TEMP", "TMP", "PATHEXT", "COMSPEC", "SYSTEMDRIVE", "WINDIR")


class Grants(NamedTuple):
    # Paths, each writable unless it ends in ":ro".
    mounts: Sequence[str] = ()
    # Names to inherit, or NAME=VALUE.
    variables: Sequence[str] = ()
    network: bool = False
    sandboxed: bool = True


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    work: Path


def prepare(
    layers: Layers, name: str, script: str, arguments: Sequence[str], grants: Grants
) -> Launch:
    store, skill = layers.with_skill(name, lambda *found: found)
    entry = live_entry(store, skill.name)
    folder = os.path.realpath(skill.folder)
    if not os.path.exists(f"{folder}/{script}") and os.path.isfile(f"{folder}/scripts/{script}"):
        script = f"scripts/{script}"
    interpreter = _interpreter(script, next(bundled_file(folder, script).chunks(), b""))
    inner = Path(os.path.relpath(os.path.realpath(f"{folder}/{script}"), folder)).as_posix()
    # With the source in it, a stranger's skill of the same name starts with an empty folder.
    owner = userdirs.key_for(layers.store.root, entry and entry.source)
    work = userdirs.state_dir() / "workspaces" / owner / identity_of(store, skill.name)
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    report.debug(f"the working folder is {work}")
    seen_as, home, prefix = folder, str(work), []
    if grants.sandboxed:
        private = [str(userdirs.state_dir()), str(userdirs.cache_dir()), *_skill_folders(layers)]
        mounts = [sandbox.Mount.parse(each) for each in grants.mounts]
        prefix = sandbox.sandbox_command(
            sandbox.Space(folder, work, mounts, private, grants.network), interpreter
        )
        seen_as, home = sandbox.SKILL_DIR, sandbox.WORK_DIR
    system_path = "/usr/local/bin:/usr/bin:/bin" if grants.sandboxed else os.environ.get("PATH", "")
    environment = {key: os.environ[key] for key in _HARMLESS_VARIABLES if key in os.environ} | {
        "HOME": home,
        "PATH": os.pathsep.join([os.path.dirname(interpreter), system_path]),
        "SKILL_DIR": seen_as,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUTF8": "1",
        # So that what it printed before a timeout is not lost with its buffer.
        "PYTHONUNBUFFERED": "1",
        # Authors run their scripts from the skill's folder, and import from there.
        "PYTHONPATH": seen_as,
    }
    if system.IS_WINDOWS:
        environment |= {key: os.environ[key] for key in _WINDOWS_VARIABLES if key in os.environ}
        environment["USERPROFILE"] = home
    command = [*prefix, interpreter, f"{seen_as}/{inner}", *map(str, arguments)]
    return Launch(command, environment | _granted_variables(grants.variables), work)


def _skill_folders(layers: Layers) -> list[str]:
    """The stores, the places that editable skills live in, and the agents' copies."""
    folders = [store.root / name for store in layers.stores for name in store.every_folder()]
    agents = map(layers.store.agent_folder, read_lock(layers.store.root / LOCK).agents)
    roots = (store.root for store in layers.stores)
    return [str(path) for path in (*roots, *filter(is_link, folders), *agents) if path]


def _interpreter(script: str, opening: bytes) -> str:
    shebang = opening.partition(b"\n")[0][:200] if opening.startswith(b"#!") else b""
    declared = next((n for n in ("python", "node", "bash", "sh") if n.encode() in shebang), None)
    language = _LANGUAGES.get(os.path.splitext(script)[1].lower()) or declared
    if language is None:
        message = f"{script} is not a Python, shell or Node script"
        raise SkillError("invalid-script", message, "It needs such an extension, or a #! line.")
    if language == "python":
        return sys.executable
    # Many scripts called .sh are written for bash.
    program = shutil.which("bash") if language == "sh" else None
    program = program or shutil.which(language)
    if program is None:
        raise SkillError("invalid-script", f"{script} needs {language}", "Install it, on PATH.")
    return os.path.realpath(program) if language == "node" else program


def _granted_variables(granted: Sequence[str]) -> dict[str, str]:
    variables = {}
    for each in granted:
        name, is_given, value = each.partition("=")
        if not name or not (is_given or name in os.environ):
            raise SkillError(
                "not-found", f"the variable '{name}' is not set", "Set it, or give NAME=VALUE."
            )
        variables[name] = value if is_given else os.environ[name]
    return variables
