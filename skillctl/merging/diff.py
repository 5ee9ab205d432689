"""Unified diffs between two versions of a skill."""

import os
from collections.abc import Iterator
from difflib import diff_bytes, unified_diff
from typing import Literal

from skillctl.base.errors import ignoring
from skillctl.base.filetree.hashes import contents
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree
from skillctl.base.results import Record
from skillctl.merging.git_diff import git_diff
from skillctl.merging.text import LF, as_lf, lines_of
from skillctl.merging.trees import same_content, texts_of

Kind = Literal["added", "deleted", "modified"]
_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))} | {
    ord(char): f"\\{letter}" for char, letter in zip('\t\n\r"\\', 'tnr"\\', strict=True)
}


class FileDiff(Record):
    skill: str
    path: str
    change: Kind
    # As git would print it, from the store's root. Bytes that are not UTF-8 are escaped.
    patch: str


def diff_trees(skill: str, before: Tree, after: Tree) -> list[FileDiff]:
    old, new = contents(before), contents(after)
    diffs = []
    for path in sorted({*old, *new}):
        one, other = old.get(path), new.get(path)
        if not same_content(one, other) or _git_mode(one) != _git_mode(other):
            patch = "".join(_patch(f"{skill}/{path}", one, other))
            change: Kind = "modified"
            if one is None:
                change = "added"
            elif other is None:
                change = "deleted"
            diffs.append(FileDiff(skill=skill, path=path, change=change, patch=patch))
    return diffs


def _git_mode(node: Node | None) -> str:
    if node is None:
        return ""
    if node.kind == "link":
        return "120000"
    return "100755" if node.executable and os.name != "nt" else "100644"


def _patch(path: str, old: Node | None, new: Node | None) -> Iterator[str]:
    before, after = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {before} {after}\n"
    if old is None or new is None:
        yield f"{'deleted' if old else 'new'} file mode {_git_mode(old or new)}\n"
    elif _git_mode(old) != _git_mode(new):
        yield f"old mode {_git_mode(old)}\nnew mode {_git_mode(new)}\n"
    if same_content(old, new):
        return
    before = before if old else "/dev/null"
    after = after if new else "/dev/null"
    versions = texts_of(old, new)
    if versions is None:
        yield f"Binary files {before} and {after} differ\n"
    elif any(versions):
        yield f"--- {before}\n+++ {after}\n"
        yield _hunks(*map(as_lf, versions)).decode(errors="backslashreplace")


def _hunks(before: bytes, after: bytes) -> bytes:
    """A unified diff without its two file lines."""
    # difflib is quadratic, but for a small file quicker than starting git.
    if before.count(LF) + after.count(LF) > 2000:
        with ignoring("git-missing"):
            patch = git_diff({"": MemoryNode(before)}, {"": MemoryNode(after)}, "--text", "-U3")
            return b"".join(patch.partition(b"\n@@")[1:]).lstrip()
    lines = list(diff_bytes(unified_diff, lines_of(before), lines_of(after)))[2:]
    return b"".join(
        line if line.endswith(LF) else line + b"\n\\ No newline at end of file\n" for line in lines
    )


def _quoted(path: str) -> str:
    """Quote a path as git does, so that no name can end its line or drive a terminal."""
    if path.isprintable() and not {'"', "\\"} & set(path):
        return path
    escaped = (_ESCAPES.get(byte) or chr(byte) for byte in os.fsencode(path))
    return f'"{"".join(escaped)}"'
