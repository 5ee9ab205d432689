"""The entries of a tree."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["file", "link", "folder", "submodule", "special"]
# A user id and a group id.
Owner: TypeAlias = tuple[int, int]
CHUNK = 1 << 20


class Node:
    """One entry. As in git, the content of a link is its target."""

    __slots__ = ("hashes", "kind", "mode", "owner", "size")

    def __init__(self, kind: Kind, mode: int = 0o666, size: int = 0) -> None:
        self.kind = kind
        self.mode = mode
        self.size = size
        self.owner: Owner | None = None
        # Exact and CRLF-blind hashes, kept from the last time that the content was streamed.
        self.hashes: tuple[bytes, bytes] | None = None

    @property
    def executable(self) -> bool:
        return self.kind == "file" and bool(self.mode & 0o100)

    @property
    def survives_fork(self) -> bool:
        """Whether a forked worker can read it too. What comes through a pipe cannot be shared."""
        return True

    def chunks(self) -> Iterator[bytes]:
        return iter(())

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def content_id(self) -> str | None:
        """An id shared by equal content in the same source, if one is known without reading."""
        return None


# Slash-separated paths. The path "" is the root itself, which may be a lone file or link.
Tree: TypeAlias = dict[str, Node]


class MemoryNode(Node):
    __slots__ = ("_content",)

    def __init__(self, content: bytes, mode: int = 0o666, kind: Kind = "file") -> None:
        super().__init__(kind, mode, len(content))
        self._content = content

    def chunks(self) -> Iterator[bytes]:
        yield self._content


class WithMode(Node):
    """Another node's content under different permissions."""

    __slots__ = ("_node",)

    def __init__(self, node: Node, mode: int) -> None:
        super().__init__(node.kind, mode, node.size)
        self._node = node

    @property
    def survives_fork(self) -> bool:
        return self._node.survives_fork

    def chunks(self) -> Iterator[bytes]:
        return self._node.chunks()


def in_memory(tree: Tree) -> Tree:
    return {path: MemoryNode(node.read(), node.mode, node.kind) for path, node in tree.items()}


def link_to(target: str) -> Node:
    return MemoryNode(os.fsencode(target), kind="link")


def plain_mode(executable: bool) -> int:
    """The mode of a new file, before the umask."""
    return 0o777 if executable else 0o666


def with_executable(mode: int, executable: bool) -> int:
    """Set or clear a mode's executable bits. Whoever may read the file may run it."""
    if bool(mode & 0o100) == executable:
        return mode
    return mode | 0o100 | (mode & 0o444) >> 2 if executable else mode & ~0o111


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]


def join(folder: str, path: str) -> str:
    return f"{folder}/{path}" if folder and path else folder or path


def parents(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def is_below(path: str, folder: str) -> bool:
    """Whether a path is this folder, or inside it."""
    return not folder or f"{path}/".startswith(f"{folder}/")


def outermost(paths: Iterable[str]) -> list[str]:
    """Sort paths, and drop those that lie below another."""
    listed = set(paths)
    return sorted(path for path in listed if listed.isdisjoint(parents(path)))


def without(tree: Tree, skip: Callable[[str], bool]) -> Tree:
    return {path: node for path, node in tree.items() if not skip(path)}


def can_fork(*trees: Tree) -> bool:
    """Whether a forked worker can read every file of these trees."""
    return all(node.survives_fork for tree in trees for node in tree.values())
