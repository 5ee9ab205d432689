"""The only code that deletes or overwrites anything. It does so with a proof, or not at all."""

import errno
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TypeAlias

from skillctl.base.errors import changed_meanwhile, is_in_use
from skillctl.base.filetree.disk import StrPath, read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import is_below
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import give_to
from skillctl.base.names import random_suffix
from skillctl.base.system import long_path

# Given a location, it says whether skillctl wrote what is there or holds it elsewhere.
Proof: TypeAlias = Callable[[str], bool]
DRAFT = ".skillctl-draft"
_OLD = ".skillctl-old"
# A script can nest folders past the longest path that the system takes. They are moved up first.
_LONGEST_INNER_PATH = 400
# On Windows a reader or a virus scanner keeps a file from moving, but not for long.
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
# A skill's own MCP server stops when its folder is to move, which may take it two seconds.
_PAUSES_FOR_A_MOVE = (*_PAUSES, 1.0, 1.0, 1.0)


def own_place(_: str) -> bool:
    """The proof for a draft, a record or a cache: a name under which only skillctl writes."""
    return True


def unchanged(*fingerprints: str) -> Proof:
    """The proof that the content is still what skillctl wrote, or what it has read and holds."""
    return lambda location: fingerprint(read_tree(location)) in fingerprints


def is_leftover(name: str) -> bool:
    """Whether this is a draft, or something half deleted, that a killed command left."""
    return name.startswith((DRAFT, _OLD))


def discard(path: StrPath, proof: Proof, *, replacement: StrPath | None = None) -> bool:
    """Delete what is at `path`, or put `replacement` in its place, if `proof` holds right now.

    Returns false, with nothing changed, if it does not or if a mount is in the way. The caller
    then says so. No link is followed.
    """
    location = doomed = os.fspath(path)
    if os.path.lexists(location):
        status = os.lstat(location)
        if (_is_folder(status) and Mounts().within(location)) or not _is_proved(location, proof):
            return False
        if replacement and stat.S_ISREG(status.st_mode) and _is_file(replacement):
            _overwrite(location, status, os.fspath(replacement))
            return True
        if _is_folder(status) and proof is not own_place:
            # Out of reach first: no agent finds half of it, and no edit can follow the proof.
            doomed = _set_aside(location)
            if doomed != location and not _is_proved(doomed, proof):
                move(doomed, location)
                return False
        if doomed == location:
            _remove(location)
    if replacement:
        move(replacement, location)
    if doomed != location:
        _remove(doomed)
    return True


def _is_proved(location: str, proof: Proof) -> bool:
    """Take a proof. A test switches this off, to show that the other tests would notice."""
    return proof(location)


def move(source: StrPath, destination: StrPath) -> None:
    """Rename, and never onto something else."""
    if os.path.lexists(destination) and not _is_respelling(source, destination):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(destination))
    _patiently(os.rename, source, destination, pauses=_PAUSES_FOR_A_MOVE)


def remove_if_empty(folder: StrPath) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def clear_leftovers(folder: Path) -> None:
    if not folder.is_dir():
        return
    for name in filter(is_leftover, os.listdir(folder)):
        discard(folder / name, own_place)


@contextmanager
def replacing(path: Path, proof: Proof, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole, or not at all."""
    draft = path.with_name(f"{DRAFT}-{random_suffix()}")
    try:
        with open(draft, "xb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        if proof is own_place:
            # Several commands may write a cache's file at once, and any of them may win.
            _patiently(os.replace, draft, path)
        elif not discard(path, proof, replacement=draft):
            raise changed_meanwhile(path)
    except OSError as error:
        if error.filename == os.fspath(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_folder(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and not is_link(status)


def _is_file(path: StrPath) -> bool:
    return stat.S_ISREG(os.lstat(path).st_mode)


def _is_respelling(source: StrPath, destination: StrPath) -> bool:
    """Whether the destination is the source itself in another case, as on macOS and Windows."""
    folder, name = os.path.split(destination)
    return os.path.samestat(os.lstat(source), os.lstat(destination)) and name not in os.listdir(
        folder or "."
    )


def _set_aside(location: str) -> str:
    """Rename a folder out of reach, and return where it is. In an image's layer it stays put."""
    aside = os.path.join(os.path.dirname(location), f"{_OLD}-{random_suffix()}")
    try:
        move(location, aside)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return location
    return aside


def _overwrite(location: str, status: os.stat_result, draft: str) -> None:
    """Give a file the draft's content. It keeps its owner, its mode and its other names."""
    if status.st_nlink == 1 and not Mounts().within(location):
        os.chmod(draft, stat.S_IMODE(status.st_mode))
        give_to(draft, (status.st_uid, status.st_gid))
        _patiently(os.replace, draft, location)
        return
    old, new = Path(location).read_bytes(), Path(draft).read_bytes()
    with open(location, "r+b", buffering=0) as file:
        try:
            _fill(file.fileno(), new)
        except OSError:
            _fill(file.fileno(), old)
            raise
    os.unlink(draft)


def _fill(descriptor: int, content: bytes) -> None:
    done = os.lseek(descriptor, 0, os.SEEK_SET)
    while done < len(content):
        done += os.write(descriptor, content[done:])
    os.ftruncate(descriptor, len(content))


def _remove(root: str) -> None:
    """Delete all that can be deleted, then raise for the first thing that could not."""
    failure = None
    pending = [(long_path(root), False)]
    while pending:
        location, is_emptied = pending.pop()
        try:
            if is_emptied:
                _patiently(os.rmdir, location)
            else:
                pending += _remove_or_open(location, root)
        except FileNotFoundError:
            continue
        except PermissionError as error:
            failure = failure or error
        except OSError:
            if failure is None:
                raise
    if failure is not None and os.path.lexists(root):
        raise failure


def _remove_or_open(location: str, root: str) -> list[tuple[str, bool]]:
    status = os.lstat(location)
    if not _is_folder(status):
        if os.name == "nt" and stat.S_ISREG(status.st_mode):
            os.chmod(location, stat.S_IWRITE)
        _patiently(os.unlink, location)
        return []
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(location, stat.S_IRWXU)
    if len(os.fsencode(location)) - len(os.fsencode(root)) > _LONGEST_INNER_PATH:
        nearer = long_path(os.path.join(root, random_suffix()))
        os.rename(location, nearer)
        return [(nearer, False)]
    # The header goes first, so that what is left is no skill.
    names = sorted(os.listdir(location), key=lambda name: name.lower() == "skill.md")
    return [(location, True), *((long_path(os.path.join(location, name)), False) for name in names)]


def _patiently(
    action: Callable[..., None], *paths: StrPath, pauses: tuple[float, ...] = _PAUSES
) -> None:
    for pause in pauses:
        try:
            return action(*paths)
        except OSError as error:
            if not is_in_use(error):
                raise
        time.sleep(pause)
    return action(*paths)


class Mounts:
    """The system's mounts, as they are when they are first asked for."""

    def within(self, folder: StrPath) -> str | None:
        """Find a mount at or below a folder. A link to a folder holds none."""
        if is_link(folder):
            return None
        real = os.path.realpath(folder)
        if self._listed is None:
            return next(filter(os.path.ismount, _folders(real)), None)
        return next((each for each in self._listed if is_below(each, real)), None)

    @cached_property
    def _listed(self) -> list[str] | None:
        """List the mounts from Linux's own table, which alone shows every bind mount."""
        if sys.platform != "linux" or not os.path.exists("/proc/self/mountinfo"):
            return None
        with open("/proc/self/mountinfo", "rb") as table:
            return [os.fsdecode(_unescaped(line.split(b" ")[4])) for line in table]


def _folders(top: str) -> Iterator[str]:
    for parent, folders, _ in os.walk(top):
        # By itself the walk would enter a junction.
        folders[:] = [name for name in folders if not is_link(os.path.join(parent, name))]
        yield parent


def _unescaped(path: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), path)
