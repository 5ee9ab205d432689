"""Unified diffs between two versions of a skill."""

import difflib
import os
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from skillctl.filetree.nodes import Node, Tree, contents, is_binary
from skillctl.merging.trees import same_content


class FileDiff(NamedTuple):
    skill: str
    path: str
    change: Literal["added", "deleted", "modified"]
    # As git would print it, from the store's root. Bytes that are not UTF-8 are escaped.
    patch: str


def diff_trees(skill: str, before: Tree, after: Tree) -> list[FileDiff]:
    old, new = contents(before), contents(after)
    diffs = []
    for path in sorted({*old, *new}):
        one, other = old.get(path), new.get(path)
        if not same_content(one, other) or _git_mode(one) != _git_mode(other):
            patch = "".join(_patch(f"{skill}/{path}", one, other))
            diffs.append(
                FileDiff(
                    skill,
                    path,
                    "modified" if one and other else "deleted" if one else "added",
                    patch,
                )
            )
    return diffs


def distance(before: Tree, after: Tree) -> int:
    """How many lines differ; for telling which of two versions a folder was edited from."""
    patches = (each.patch for each in diff_trees("", before, after))
    return sum(len(re.findall(r"(?m)^[-+B]", patch)) for patch in patches)


def _git_mode(node: Node | None) -> str:
    if node is None:
        return ""
    return (
        "120000"
        if node.kind == "link"
        else "100755"
        if node.executable and os.name != "nt"
        else "100644"
    )


def _patch(path: str, old: Node | None, new: Node | None) -> Iterator[str]:
    yield f"diff --git a/{path} b/{path}\n"
    if old is None or new is None:
        yield f"{'deleted' if old else 'new'} file mode {_git_mode(old or new)}\n"
    elif _git_mode(old) != _git_mode(new):
        yield f"old mode {_git_mode(old)}\nnew mode {_git_mode(new)}\n"
    if same_content(old, new):
        return
    labels = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
    versions = [node.read() if node else b"" for node in (old, new)]
    if any(map(is_binary, versions)):
        yield f"Binary files {labels[0]} and {labels[1]} differ\n"
        return
    before, after = (
        re.findall(
            r"[^\n]*\n|[^\n]+", each.replace(b"\r\n", b"\n").decode(errors="backslashreplace")
        )
        for each in versions
    )
    for line in difflib.unified_diff(before, after, *labels):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
