"""The bubblewrap command that gives a script a file system of its own."""

import glob
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.hints import shell_command
from skillctl.base.processes import find_program
from skillctl.runtime.scripts.startup_files import startup_files

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Programs need these, even if one is the current folder.
_SYSTEMS_OWN = re.compile(
    r"/|/usr(/local)?(/(s?bin|lib\w*|share|include))?|.*/lib/python[\d.]+(/\w+-packages)?"
)
# What programs need from /etc and /var, which also hold secrets.
_SETTINGS = {
    "/etc": "alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime fonts mime.types passwd "
    "group nsswitch.conf hosts resolv.conf ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates "
    "pki/tls/certs pki/ca-trust os-release timezone protocols services papersize libreoffice "
    "ImageMagick-* ghostscript texmf java-*-openjdk matplotlibrc chromium.d",
    "/var": "cache/fontconfig lib/ghostscript lib/libreoffice lib/texmf",
}
# What bubblewrap says when Ubuntu keeps it from using its user namespace.
_APPARMOR = re.compile(r"uid map: Permission denied|RTM_NEWADDR: Operation not permitted")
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


class RunPaths(NamedTuple):
    """The paths that every script gets: its skill, its working folder, and two for the hook.

    The hook is the module that writes the script's failed imports into the file `notes`.
    """

    skill: str
    work: str
    hook: str
    notes: str


INSIDE = RunPaths("/skillctl/skill", "/skillctl/work", "/skillctl/hook", "/skillctl/missed-imports")


class SandboxSpec(NamedTuple):
    """All that one sandbox shows and hides."""

    bubblewrap: str
    # The skill's own folder; the script may be shown a copy.
    skill: str
    paths: RunPaths
    # The folder that the script starts in, as it sees it.
    start: str
    mounts: Sequence[Mount]
    # Folders that stay out of sight even inside a mount: the stores and the user's state.
    private: Sequence[str]
    # The project and the current folder, which only a mount shows.
    projects: Sequence[str]
    network: bool
    environment: Path | None = None


def bubblewrap(otherwise: str = "if you trust the script, add --no-sandbox") -> str:
    """Find bubblewrap and check that it works here, or raise an error that says why not."""
    program = find_program("bwrap")
    if program is None and sys.platform != "linux":
        cause, repair = "it needs Linux", "Use a Linux machine or container"
    elif program is None:
        cause, repair = "bubblewrap is not installed", "Install the bubblewrap package"
    else:
        mounts = ("--ro-bind", "/", "/", "--proc", "/proc")
        probe = [program, *_ISOLATION, *mounts, program, "--version"]
        outcome = subprocess.run(probe, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if outcome.returncode == 0:
            return program
        cause, repair = _diagnosis(program, " ".join(outcome.stderr.split()).rstrip("."))
    raise SkillError(
        "no-sandbox", f"there is no sandbox here: {cause}", f"{repair}; or, {otherwise}."
    )


def _diagnosis(program: str, complaint: str) -> tuple[str, str]:
    """Give the cause and the repair for a bubblewrap that is installed, and fails."""
    if _APPARMOR.search(complaint):
        path = os.path.realpath(program)
        profile = f"abi <abi/4.0>, profile bwrap {path} flags=(unconfined) {{ userns, }}"
        return (
            f"AppArmor denies bubblewrap a user namespace, as on Ubuntu 24.04 ({complaint})",
            f"As root, put the line `{profile}` in /etc/apparmor.d/bwrap, and run "
            f"{shell_command('systemctl reload apparmor')}",
        )
    return (
        f"bubblewrap is installed, but cannot start ({complaint})",
        "Allow user namespaces and mounts in them, which Docker does with --security-opt "
        "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined",
    )


def sandbox_command(
    spec: SandboxSpec,
    interpreters: list[str],
    memory_mb: int | None,
    largest_file: int | None,
    scratch: Path,
) -> list[str]:
    """Build the command line that goes before the script's own.

    Later mounts cover earlier ones, so the order matters.
    """
    command = [spec.bubblewrap, *_ISOLATION]
    if spec.network:
        command.append("--share-net")
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    if memory_mb or largest_file is not None:
        command = _limited(command, memory_mb, largest_file, scratch)
    unseen = [str(Path.home()), *spec.private, *spec.projects]
    unseen = [path for path in unseen if not _SYSTEMS_OWN.fullmatch(path)]
    for path in _SYSTEM:
        if os.path.islink(path):
            command += ["--symlink", os.readlink(path), path]
        else:
            command += ["--ro-bind-try", path, path, *_hidden(path, unseen)]
    for top, names in _SETTINGS.items():
        for name in names.split():
            for path in glob.glob(f"{top}/{name}"):
                command += ["--ro-bind-try", path, path]
    for path in dict.fromkeys(p for each in interpreters for p in _interpreter_files(each)):
        is_shown = is_within(path, "/usr") and not any(is_within(path, each) for each in unseen)
        if os.path.exists(path) and not is_shown:
            command += ["--ro-bind", path, path, *_hidden(path, unseen)]
    for mount in sorted(spec.mounts):
        command += _mounted(spec, mount, mount.path)
    if spec.environment:
        command += ["--ro-bind", str(spec.environment), str(spec.environment)]
    command += ["--ro-bind", spec.paths.skill, INSIDE.skill]
    command += ["--ro-bind", spec.paths.hook, INSIDE.hook]
    command += ["--bind", spec.paths.notes, INSIDE.notes]
    command += _mounted(spec, Mount(spec.paths.work, True), INSIDE.work)
    return [*command, "--remount-ro", "/", "--chdir", spec.start, "--"]


def _mounted(spec: SandboxSpec, mount: Mount, seen_as: str) -> Iterator[str]:
    """Show a folder of the host's, which may hold a store or a project, or lie in the skill."""
    yield from ("--bind" if mount.writable else "--ro-bind", mount.path, seen_as)
    real = os.path.realpath(mount.path)
    for path in startup_files(_guarded_in(spec, mount)):
        if is_within(path, real):
            yield from ("--ro-bind", path, os.path.join(seen_as, os.path.relpath(path, real)))
    yield from _hidden(mount.path, [*spec.private, spec.skill], seen_as)
    if mount.writable and is_within(mount.path, spec.skill):
        yield from ("--remount-ro", seen_as)


def _guarded_in(spec: SandboxSpec, mount: Mount) -> list[str]:
    """List the folders of a writable mount in which git or an agent is likely to be started."""
    projects = [each for each in spec.projects if is_within(each, mount.path)]
    # A working folder is the script's own, unless the host chose one that holds the project.
    is_hosts = mount in spec.mounts or projects
    return [mount.path, *projects] if mount.writable and is_hosts else []


def guarded_folders(spec: SandboxSpec) -> list[str]:
    mounts = (*spec.mounts, Mount(spec.paths.work, True))
    return [folder for mount in mounts for folder in _guarded_in(spec, mount)]


def temporary_folders(scratch: Path) -> dict[str, Path]:
    """Say where a run with limits keeps its temporary files, by the path that it sees."""
    return {"/tmp": scratch / "tmp", "/dev/shm": scratch / "shm"}


def _limited(
    command: list[str], memory_mb: int | None, largest_file: int | None, scratch: Path
) -> list[str]:
    """Have the kernel limit each process and file, and move temporary files to the disk.

    The limit on memory is on data and not on address space, of which Node reserves gigabytes.
    """
    limits = f"ulimit -d {memory_mb * 1024}; " if memory_mb else ""
    if largest_file is not None:
        # A process that passes it would dump its core into the folder.
        limits += f"ulimit -c 0; ulimit -f {largest_file // 512}; "
    command = ["/bin/sh", "-c", f'{limits}exec "$@"', "sh", *command]
    for seen_as, folder in temporary_folders(scratch).items():
        folder.mkdir()
        command += ["--bind", str(folder), seen_as]
    return [*command, "--remount-ro", "/dev"]


def _hidden(folder: str, private: Sequence[str], seen_as: str = "") -> Iterator[str]:
    """Give the options that hide the private folders inside a mounted one.

    A private folder that is itself the mount stays visible, since the user granted it.
    """
    real = os.path.realpath(folder)
    inside = sorted(
        {os.path.realpath(p) for p in private if os.path.isdir(p) and is_within(p, real)} - {real}
    )
    for at, path in enumerate(inside):
        if not any(is_within(path, outer) for outer in inside[:at]):
            yield from ("--tmpfs", os.path.join(seen_as or folder, os.path.relpath(path, real)))


def own_python() -> str:
    """Find skillctl's interpreter. It may be a link, which is how Python finds its environment."""
    return os.path.join(
        _without_dotdot(os.path.dirname(sys.executable)), os.path.basename(sys.executable)
    )


def _without_dotdot(folder: str) -> str:
    """Spell a folder without `..`, which leads through folders that the sandbox lacks."""
    return os.path.realpath(folder) if ".." in Path(folder).parts else folder


def _interpreter_files(interpreter: str) -> Iterator[str]:
    """List what an interpreter needs, so that the home folder around it can stay hidden."""
    real = os.path.realpath(interpreter)
    if interpreter == own_python():
        for prefix in (sys.base_prefix, os.path.dirname(os.path.dirname(real)), sys.prefix):
            yield from (
                os.path.join(_without_dotdot(prefix), part)
                for part in ("bin", "lib", "lib64", "pyvenv.cfg")
            )
        return
    yield real
    # A conda environment keeps the libraries that its programs link to beside them.
    prefix = os.path.dirname(os.path.dirname(real))
    if os.path.isdir(os.path.join(prefix, "conda-meta")):
        yield os.path.join(prefix, "lib")
