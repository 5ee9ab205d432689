"""Writing trees and files to the disk, and deleting them."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.hashing import hashed_chunks
from skillctl.base.filetree.nodes import Node, Tree
from skillctl.base.names import is_inner_path, random_suffix

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def write_tree(tree: Tree, root: StrPath, *, exact_modes: bool = False) -> Tree:
    """Create `root`, which must not exist, and return the part of the tree that it holds.

    That is all of it, unless this file system takes two of its paths for the same.
    """
    top = os.fspath(root)
    if "" in tree and tree[""].kind != "folder":
        _write_node(tree[""], top, exact_modes)
        return {"": tree[""]}
    os.mkdir(top)
    made = {""}
    written: Tree = {}
    # Links come last, so that no other entry can be written through one.
    for path, node in sorted(tree.items(), key=lambda item: (item[1].kind == "link", item[0])):
        if path and not is_inner_path(path):
            raise SkillError(
                "unsafe-path", f"the path '{path}' cannot be written safely", "Rename that file."
            )
        with suppress(FileExistsError):
            _make_folders(top, path if node.kind == "folder" else path.rpartition("/")[0], made)
            _write_node(node, f"{top}/{path}", exact_modes)
            written[path] = node
    if exact_modes:
        for path, node in sorted(written.items(), reverse=True):
            if node.kind == "folder":
                os.chmod(f"{top}/{path}", node.mode | stat.S_IRWXU)
    return written


def _make_folders(top: str, folder: str, made: set[str]) -> None:
    if folder not in made:
        _make_folders(top, folder.rpartition("/")[0], made)
        try:
            os.mkdir(f"{top}/{folder}")
        except FileExistsError:
            if not stat.S_ISDIR(os.lstat(f"{top}/{folder}").st_mode):
                raise
        made.add(folder)


def _write_node(node: Node, location: str, exact_mode: bool) -> None:
    if node.kind == "link":
        target = os.fsdecode(node.read())
        # Only Windows asks, and there the links that skillctl makes lead to folders.
        is_file = os.path.isfile(os.path.join(os.path.dirname(location), target))
        os.symlink(target, location, target_is_directory=not is_file)
    elif node.kind == "file":
        descriptor = os.open(location, _CREATE, node.mode | stat.S_IRUSR | stat.S_IWUSR)
        try:
            for chunk in hashed_chunks(node):
                while chunk:
                    chunk = chunk[os.write(descriptor, chunk) :]
        finally:
            os.close(descriptor)
        if exact_mode:
            os.chmod(location, node.mode)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole, or not at all."""
    draft = path.with_name(f".skillctl-{random_suffix()}.tmp")
    try:
        with open(draft, "xb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        os.replace(draft, path)
    except OSError as error:
        if error.filename == os.fspath(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def flush(path: Path) -> None:
    """Make a file's content, or a folder's entries, survive a power cut."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def delete(root: StrPath) -> None:
    """Delete whatever is at `root`, read-only or not, and never what a link points to."""
    pending = [(os.fspath(root), False)]
    while pending:
        location, emptied = pending.pop()
        try:
            status = os.lstat(location)
        except FileNotFoundError:
            continue
        if emptied:
            os.rmdir(location)
        elif stat.S_ISDIR(status.st_mode) and not getattr(status, "st_reparse_tag", 0):
            if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                os.chmod(location, stat.S_IRWXU)
            pending.append((location, True))
            pending += [(os.path.join(location, name), False) for name in os.listdir(location)]
        else:
            if os.name == "nt" and stat.S_ISREG(status.st_mode):
                os.chmod(location, stat.S_IWRITE)
            os.unlink(location)
