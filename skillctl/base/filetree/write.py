"""Writing trees to places on the disk where nothing is yet."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import DiskFile, StrPath
from skillctl.base.filetree.hashes import exact_hash, hashed_chunks
from skillctl.base.filetree.nodes import Node, Owner, Tree, WithMode, with_executable
from skillctl.base.filetree.symlinks import make_link
from skillctl.base.names import is_inner_path
from skillctl.base.system import long_path

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def write_tree(tree: Tree, root: StrPath, *, exact: bool = False, like: Tree | None = None) -> Tree:
    """Create `root`, which must not exist, and return the part of the tree that it holds.

    That is all of it, unless this file system takes two of its paths for the same. With `exact`,
    modes, owners and times are the nodes' own. `like` is the version that this one replaces: its
    unchanged files are hard-linked, and the others pass on their modes and owners.
    """
    top, like = long_path(os.fspath(root)), like or {}
    if "" in tree and tree[""].kind != "folder":
        _place(tree[""], top, exact, like.get(""), None)
        return {"": tree[""]}
    os.mkdir(top)
    made = {""}
    written: Tree = {}
    owner = like[""].owner if "" in like else None
    # Links come last, so that no other entry can be written through one.
    for path, node in sorted(tree.items(), key=lambda item: (item[1].kind == "link", item[0])):
        if path and not is_inner_path(path):
            raise SkillError(
                "unsafe-path", f"the path '{path}' cannot be written safely", "Rename that file."
            )
        with suppress(FileExistsError):
            _make_folders(top, path if node.kind == "folder" else path.rpartition("/")[0], made)
            if node.kind != "folder":
                _place(node, _at(top, path), exact, like.get(path), owner)
            written[path] = node
    if not (exact or like):
        return written
    for path in sorted(made, reverse=True):
        model = written[path] if exact and path in written else like.get(path)
        if model and model.kind == "folder":
            os.chmod(_at(top, path), model.mode | stat.S_IRWXU)
        give_to(_at(top, path), (model and model.owner) or owner)
    return written


def _at(top: str, path: str) -> str:
    return long_path(f"{top}/{path}")


def _place(node: Node, location: str, exact: bool, old: Node | None, owner: Owner | None) -> None:
    """Write one node. `owner` is for what has no owner of its own, nor one to inherit."""
    model = node if exact else None
    if node.kind == "file" and isinstance(old, DiskFile):
        is_alike = old.mode == node.mode if exact else old.executable == node.executable
        if is_alike and old.size == node.size and exact_hash(old) == exact_hash(node):
            with suppress(OSError):
                os.link(old.location, location)
                return
            node = model = old
        model = model or WithMode(node, with_executable(old.mode, node.executable))
    _write_node(node, location)
    if model and node.kind == "file":
        os.chmod(location, model.mode)
        if isinstance(model, DiskFile):
            os.utime(location, ns=(model.modified, model.modified))
    if node.kind in ("file", "link"):
        give_to(location, (model and model.owner) or (old and old.owner) or owner)


def give_to(location: str, owner: Owner | None) -> None:
    """Set a file's owner if root is running, so that a user's files stay the user's."""
    if owner is not None and sys.platform != "win32" and os.geteuid() == 0:
        # In a container, root may not be allowed to.
        with suppress(OSError):
            os.lchown(location, *owner)


def _make_folders(top: str, folder: str, made: set[str]) -> None:
    if folder not in made:
        _make_folders(top, folder.rpartition("/")[0], made)
        try:
            os.mkdir(_at(top, folder))
        except FileExistsError:
            if not stat.S_ISDIR(os.lstat(_at(top, folder)).st_mode):
                raise
        made.add(folder)


def _write_node(node: Node, location: str) -> None:
    if node.kind == "link":
        make_link(os.fsdecode(node.read()), location)
    elif node.kind == "file":
        descriptor = os.open(location, _CREATE, node.mode | stat.S_IRUSR | stat.S_IWUSR)
        try:
            for chunk in hashed_chunks(node):
                while chunk:
                    chunk = chunk[os.write(descriptor, chunk) :]
        finally:
            os.close(descriptor)


def flush(path: Path) -> None:
    """Make a file's content, or a folder's entries, survive a power cut."""
    location = long_path(os.fspath(path))
    if os.name == "nt" and os.path.isdir(location):
        return
    descriptor = os.open(location, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
