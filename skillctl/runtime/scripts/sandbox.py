"""The bubblewrap command that gives a script a file system of its own."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# What programs need from /etc, which also holds secrets.
_SETTINGS = (
    "alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime fonts mime.types passwd group "
    "nsswitch.conf hosts resolv.conf ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates "
    "pki/tls/certs pki/ca-trust"
)
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


class Mount(NamedTuple):
    path: str
    writable: bool

    @classmethod
    def parse(cls, typed: str) -> "Mount":
        path = os.path.abspath(os.path.expanduser(typed.removesuffix(":ro")))
        if not os.path.exists(path):
            raise SkillError(
                "not-found", f"cannot mount {path}: it does not exist", "Create it first."
            )
        return cls(path, not typed.endswith(":ro"))


class Places(NamedTuple):
    """The paths that every script gets: its skill, its working folder, and two for the hook.

    The hook is the module that writes the script's failed imports into the file `notes`.
    """

    skill: str
    work: str
    hook: str
    notes: str


INSIDE = Places("/skillctl/skill", "/skillctl/work", "/skillctl/hook", "/skillctl/missed-imports")


class Space(NamedTuple):
    """All that one sandbox shows and hides."""

    bubblewrap: str
    # The skill's own folder; the script may be shown a copy.
    skill: str
    places: Places
    # The folder that the script starts in, as it sees it.
    start: str
    mounts: Sequence[Mount]
    # Folders that stay out of sight even inside a mount: the stores and the user's state.
    private: Sequence[str]
    network: bool
    environment: Path | None = None


def bubblewrap() -> str:
    """Find bubblewrap and check that it works here, or raise an error that says why not."""
    program = shutil.which("bwrap")
    if program is None:
        cause = "bubblewrap is not installed" if sys.platform == "linux" else "it needs Linux"
    else:
        mounts = ("--ro-bind", "/", "/", "--proc", "/proc")
        probe = [program, *_ISOLATION, *mounts, program, "--version"]
        outcome = subprocess.run(probe, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if outcome.returncode == 0:
            return program
        cause = outcome.stderr.strip()
    raise SkillError(
        "no-sandbox",
        f"there is no sandbox here: {cause}",
        "Install the bubblewrap package or, if you trust the script, add --no-sandbox.",
    )


def sandbox_command(
    space: Space, interpreter: str, memory_mb: int | None, scratch: Path
) -> list[str]:
    """Build the command line that goes before the script's own.

    Later mounts cover earlier ones, so the order matters.
    """
    command = [space.bubblewrap, *_ISOLATION, *["--share-net"] * space.network]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    if memory_mb:
        command = _within_memory(command, memory_mb, scratch)
    for path in _SYSTEM:
        command += (
            ["--symlink", os.readlink(path), path] if os.path.islink(path) else _read_only(path)
        )
    for name in _SETTINGS.split():
        command += _read_only(f"/etc/{name}")
    system = [Mount(path, False) for path in _SYSTEM if not os.path.islink(path)]
    command += _hidden(system, [str(Path.home()), *space.private])
    # An environment is made from skillctl's own Python.
    interpreters = [interpreter, own_python()] if space.environment else [interpreter]
    runtime = [
        Mount(path, False)
        for path in dict.fromkeys(p for each in interpreters for p in _interpreter_files(each))
        if os.path.exists(path)
        and not (is_within(path, "/usr") and not is_within(path, Path.home()))
    ]
    for mount in (*runtime, *sorted(space.mounts)):
        command += ["--bind" if mount.writable else "--ro-bind", mount.path, mount.path]
        command += _hidden([mount], [*space.private, space.skill])
        if mount.writable and is_within(mount.path, space.skill):
            command += ["--remount-ro", mount.path]
    return [*command, *_own_places(space), "--remount-ro", "/", "--chdir", space.start, "--"]


def _own_places(space: Space) -> Iterator[str]:
    places = space.places
    if space.environment:
        yield from ("--ro-bind", str(space.environment), str(space.environment))
    yield from ("--ro-bind", places.skill, INSIDE.skill, "--ro-bind", places.hook, INSIDE.hook)
    yield from ("--bind", places.notes, INSIDE.notes, "--bind", places.work, INSIDE.work)
    # The host may have chosen a working folder that holds a store, or lies in the skill.
    yield from _hidden([Mount(places.work, True)], [*space.private, space.skill], INSIDE.work)
    if is_within(places.work, space.skill):
        yield from ("--remount-ro", INSIDE.work)


def _within_memory(command: list[str], megabytes: int, scratch: Path) -> list[str]:
    """Have the kernel limit each process, and move temporary files from memory to the disk.

    The limit is on data and not on address space, of which Node reserves gigabytes.
    """
    command = ["/bin/sh", "-c", f'ulimit -d {megabytes * 1024}; exec "$@"', "sh", *command]
    for seen_as in ("/tmp", "/dev/shm"):
        folder = scratch / os.path.basename(seen_as)
        folder.mkdir()
        command += ["--bind", str(folder), seen_as]
    return [*command, "--remount-ro", "/dev"]


def _read_only(path: str) -> list[str]:
    return ["--ro-bind-try", path, path]


def _hidden(mounts: Sequence[Mount], private: Sequence[str], seen_as: str = "") -> Iterator[str]:
    """Give the options that hide the private folders inside mounts.

    A private folder that is itself the mount stays visible, since the user granted it.
    """
    for mount in mounts:
        real = os.path.realpath(mount.path)
        inside = sorted(
            {os.path.realpath(p) for p in private if os.path.isdir(p) and is_within(p, real)}
            - {real}
        )
        for at, path in enumerate(inside):
            if not any(is_within(path, outer) for outer in inside[:at]):
                inner = os.path.relpath(path, real)
                yield from ("--tmpfs", os.path.join(seen_as or mount.path, inner))


def own_python() -> str:
    """Find skillctl's interpreter. It may be a link, which is how Python finds its environment."""
    return os.path.join(_direct(os.path.dirname(sys.executable)), os.path.basename(sys.executable))


def _direct(folder: str) -> str:
    """Spell a folder without `..`, which leads through folders that the sandbox lacks."""
    return os.path.realpath(folder) if ".." in Path(folder).parts else folder


def _interpreter_files(interpreter: str) -> Iterator[str]:
    """List what an interpreter needs, so that the home folder around it can stay hidden."""
    real = os.path.realpath(interpreter)
    if interpreter == own_python():
        for prefix in (sys.base_prefix, os.path.dirname(os.path.dirname(real)), sys.prefix):
            yield from (
                os.path.join(_direct(prefix), part)
                for part in ("bin", "lib", "lib64", "pyvenv.cfg")
            )
        return
    yield real
    # A conda environment keeps the libraries that its programs link to beside them.
    prefix = os.path.dirname(os.path.dirname(real))
    if os.path.isdir(os.path.join(prefix, "conda-meta")):
        yield os.path.join(prefix, "lib")
