"""Trees packed as tar files, so that no agent finds a resting SKILL.md and loads it."""

import os
import tarfile
from collections.abc import Iterator
from pathlib import Path

from skillctl.base.errors import SkillError, changed_meanwhile
from skillctl.base.filetree.disk import FileStretch
from skillctl.base.filetree.nodes import Node, Tree, join, link_to
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.names import is_inner_path

_TYPES = {"file": tarfile.REGTYPE, "link": tarfile.SYMTYPE, "folder": tarfile.DIRTYPE}


class Snapshot(Node):
    """The packed form of a merge base, as a file that a plan can add."""

    __slots__ = ("tree",)

    def __init__(self, tree: Tree) -> None:
        super().__init__("file")
        self.tree = tree

    def chunks(self) -> Iterator[bytes]:
        for path, node in self.tree.items():
            if node.kind in _TYPES:
                yield from _packed(join("base", path), node)
        yield bytes(2 * tarfile.BLOCKSIZE)


def _packed(name: str, node: Node) -> Iterator[bytes]:
    member = tarfile.TarInfo(name)
    member.type, member.mode = _TYPES[node.kind], node.mode
    member.size = node.size if node.kind == "file" else 0
    member.linkname = os.fsdecode(node.read()) if node.kind == "link" else ""
    yield member.tobuf(tarfile.PAX_FORMAT, "utf-8")
    if node.kind == "file":
        written = 0
        for chunk in node.chunks():
            written += len(chunk)
            yield chunk
        if written != node.size:
            raise changed_meanwhile(name.removeprefix("base/"))
        yield bytes(-written % tarfile.BLOCKSIZE)


def open_snapshot(path: Path) -> dict[str, Tree]:
    """Open the trees in a tar, by their labels. A merge base's is "base"."""
    trees: dict[str, Tree] = {}
    try:
        if is_link(path) or not path.is_file():
            raise tarfile.ReadError
        with tarfile.open(path, "r:", encoding="utf-8") as archive:
            for member in archive:
                if not is_inner_path(member.name):
                    raise tarfile.ReadError
                label, _, inner = member.name.partition("/")
                trees.setdefault(label, {})[inner] = _node(path, member)
            if path.stat().st_size < archive.offset + tarfile.BLOCKSIZE:
                raise tarfile.ReadError
    except tarfile.TarError as error:
        raise SkillError(
            "invalid-snapshot", f"{path} is missing or damaged", "Restore it from a backup."
        ) from error
    return trees


def _node(path: Path, member: tarfile.TarInfo) -> Node:
    if member.issym():
        return link_to(member.linkname)
    if member.isdir():
        return Node("folder", member.mode & 0o777)
    return FileStretch(path, member.offset_data, member.size, member.mode)
