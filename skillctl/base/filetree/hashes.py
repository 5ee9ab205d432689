"""The two hashes of a tree: the lock's portable digest, and an exact fingerprint."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from io import BufferedIOBase
from typing import IO, cast

from skillctl.base.filetree.nodes import Node, Tree, is_binary
from skillctl.base.ignored import is_junk


def contents(tree: Tree) -> Tree:
    """The files and links that make a skill what it is."""
    return {
        path: node
        for path, node in tree.items()
        if node.kind in ("file", "link") and not is_junk(path)
    }


def hashed_chunks(node: Node) -> Iterator[bytes]:
    """Stream a node and remember its hashes, so that writing and hashing take one pass."""
    exact = hashlib.sha256()
    # Stays None while the text has shown no CR, because both hashes are then the same.
    blind = None
    opening = held = b""
    for chunk in node.chunks():
        opening += chunk[: 8000 - len(opening)]
        if blind is None and b"\r" in chunk and not is_binary(opening):
            blind = exact.copy()
        if blind is not None:
            text = held + chunk
            held = b"\r" if text.endswith(b"\r") else b""
            blind.update(text.removesuffix(held).replace(b"\r\n", b"\n"))
        exact.update(chunk)
        yield chunk
    if blind is None or is_binary(opening):
        node.hashes = (exact.digest(),) * 2
    else:
        blind.update(held)
        node.hashes = (exact.digest(), blind.digest())


def _hashes(node: Node) -> tuple[bytes, bytes]:
    if node.hashes is None:
        for _ in hashed_chunks(node):
            pass
    assert node.hashes is not None
    return node.hashes


def exact_hash(node: Node) -> bytes:
    return _hashes(node)[0]


def portable_hash(node: Node) -> bytes:
    return _hashes(node)[1]


def digest(tree: Tree) -> str:
    """Hash a tree alike on every system. docs/formats.md defines how, and locks depend on it."""
    return _combine((path, node.kind, portable_hash(node)) for path, node in contents(tree).items())


def fingerprint(tree: Tree) -> str:
    """Hash a tree with its line ends and executable bits, to tell if anything would be lost."""
    return _combine(
        (path, "program" if node.executable and os.name != "nt" else node.kind, exact_hash(node))
        for path, node in contents(tree).items()
    )


def _combine(entries: Iterator[tuple[str, str, bytes]]) -> str:
    records = sorted(
        f"{unicodedata.normalize('NFC', path)}\0{kind}\0{content.hex()}\n".encode(
            errors="surrogateescape"
        )
        for path, kind, content in entries
    )
    return f"sha256:{hashlib.sha256(b''.join(records)).hexdigest()}"


def sha256_of(file: IO[bytes]) -> str:
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()
