"""Reading trees from the disk. No link is followed."""

import os
import stat
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from skillctl.base import system
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import CHUNK, Node, Tree, join, link_to
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.system import long_path

if TYPE_CHECKING:
    from skillctl.base.limits import Limit

StrPath = str | os.PathLike[str]
# Without O_NONBLOCK, opening a FIFO that took a file's place would wait for ever.
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class DiskFile(Node):
    __slots__ = ("changed", "location", "modified")

    def __init__(self, location: str, status: os.stat_result) -> None:
        # Windows guesses the executable bit from the file's extension.
        bits = 0o666 if system.IS_WINDOWS else 0o777
        super().__init__("file", status.st_mode & bits, status.st_size)
        self.location, self.modified = location, status.st_mtime_ns
        self.changed, self.owner = status.st_ctime_ns, (status.st_uid, status.st_gid)

    def chunks(self) -> Iterator[bytes]:
        descriptor = os.open(self.location, _READ)
        try:
            while chunk := os.read(descriptor, min(CHUNK, self.size + 8192)):
                yield chunk
        finally:
            os.close(descriptor)


class FileStretch(Node):
    """A file whose content is a stretch of a larger one, such as a tar or a pack."""

    __slots__ = ("_holder", "_offset")

    def __init__(self, holder: StrPath, offset: int, size: int, mode: int) -> None:
        super().__init__("file", mode & 0o777, size)
        self._holder, self._offset = holder, offset

    def chunks(self) -> Iterator[bytes]:
        with open(self._holder, "rb") as file:
            file.seek(self._offset)
            for done in range(0, self.size, CHUNK):
                yield file.read(min(CHUNK, self.size - done))


def node_at(location: str, status: os.stat_result) -> Node:
    if stat.S_ISREG(status.st_mode):
        return DiskFile(location, status)
    if is_link(status):
        return link_to(read_link(location))
    node = Node("folder" if stat.S_ISDIR(status.st_mode) else "special", status.st_mode & 0o777)
    node.owner = (status.st_uid, status.st_gid)
    return node


def read_tree(root: StrPath, skip: Callable[[str], bool] | None = None) -> Tree:
    """List whatever is at `root`, less the paths that `skip` picks and all that is below them."""
    location = long_path(os.fspath(root))
    tree = {"": node_at(location, os.lstat(location))}
    pending = [("", location)] if tree[""].kind == "folder" else []
    while pending:
        folder, location = pending.pop()
        for name in os.listdir(location):
            path, inner = join(folder, name), long_path(f"{location}{os.sep}{name}")
            if (skip is not None and skip(path)) or _is_unreadable_junk(name, inner):
                continue
            # Not scandir's status: on Windows that of a hard-linked file may be out of date.
            tree[path] = node = node_at(inner, os.lstat(inner))
            if node.kind == "folder":
                pending.append((path, inner))
    return tree


def _is_unreadable_junk(name: str, location: str) -> bool:
    """Whether this is bytecode that the user cannot read, as a script that root ran leaves."""
    from_python = name == "__pycache__" or name.endswith(".pyc")
    return from_python and "__pycache__" in location and not os.access(location, os.R_OK)


def read_folder(folder: StrPath, skip: Callable[[str], bool] | None = None) -> Tree:
    """List a skill's files, also when its folder is a link, as an editable skill's is."""
    return read_tree(os.path.realpath(folder), skip)


def is_within(path: StrPath, folder: StrPath) -> bool:
    """Whether `path` is `folder` or below it, once links are resolved."""
    inner, outer = (
        os.path.normcase(system.plain_path(os.path.realpath(each))) for each in (path, folder)
    )
    top = outer.rstrip(os.sep) + os.sep
    start = (inner + os.sep)[: len(top)]
    # On macOS another case may spell the same folder, and resolving leaves it as it was typed.
    return start == top or (start.lower() == top.lower() and _is_same(start, top))


def _is_same(one: str, other: str) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.samefile(one, other)


def read_regular(location: StrPath, limit: "Limit | None" = None) -> bytes:
    """Read a whole file. Refuse a device or FIFO, which may never end."""
    status = os.stat(location)
    if not stat.S_ISREG(status.st_mode):
        raise SkillError(
            "not-a-file", f"{location} is not a regular file", "Check the path, and what is at it."
        )
    if limit is not None:
        limit.check(status.st_size, os.fspath(location))
    return DiskFile(os.fspath(location), status).read()
