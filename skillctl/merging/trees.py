"""A three-way merge of a skill: edits, added, deleted and renamed files, and modes."""

from collections.abc import Sequence

from skillctl.base.filetree.hashes import contents, exact_hash, portable_hash
from skillctl.base.filetree.nodes import (
    MemoryNode,
    Node,
    Tree,
    WithMode,
    is_binary,
    parents,
    with_executable,
)
from skillctl.base.ignored import is_junk
from skillctl.base.results import Record, internal
from skillctl.formats.header import SKILL_MD
from skillctl.formats.plugin import members_of
from skillctl.merging.git_diff import renames
from skillctl.merging.text import Strategy, marked_sides, merge_text

_LARGEST_TEXT = 4_000_000


class Conflict(Record):
    path: str
    reason: str
    # The local and the upstream lines of each place that is left unsettled.
    sides: Sequence[tuple[list[str], list[str]]] = internal(default=())


def same_content(one: Node | None, other: Node | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.kind == other.kind and portable_hash(one) == portable_hash(other)


def are_related(one: Tree, other: Tree) -> bool:
    """Whether two skills have a file, or half of SKILL.md's lines, in common."""
    if any(same_content(node, other.get(path)) for path, node in contents(one).items()):
        return True
    ours, theirs = (
        set(tree[SKILL_MD].read().splitlines()) - {b"", b"---"} if SKILL_MD in tree else set()
        for tree in (one, other)
    )
    return 2 * len(ours & theirs) >= len(ours)


def texts_of(*nodes: Node | None) -> list[bytes] | None:
    """Read files as text. None if any is binary, or too large to compare line by line."""
    if any(node and node.size > _LARGEST_TEXT for node in nodes):
        return None
    texts = [node.read() if node else b"" for node in nodes]
    return None if any(map(is_binary, texts)) else texts


def merge_trees(
    base: Tree, local: Tree, upstream: Tree, strategy: Strategy | None
) -> tuple[Tree, list[Conflict]]:
    """Merge two versions of a skill. Conflicts are always listed, and settled by `strategy`."""
    old, ours, theirs = contents(base), contents(local), contents(upstream)
    _follow_renames(old, theirs, ours)
    _follow_renames(old, ours, theirs)
    merged: Tree = {}
    conflicts = []
    for path in sorted({*old, *ours, *theirs}):
        versions = old.get(path), ours.get(path), theirs.get(path)
        node, conflict = _merge_content(path, *versions, strategy)
        if node is not None:
            merged[path] = _with_merged_mode(node, *versions)
        if conflict:
            conflicts.append(conflict)
    folders = {folder for path in merged for folder in parents(path)}
    for path in sorted(folders.intersection(merged)):
        conflicts.append(Conflict(path=path, reason="a file on one side, a folder on the other"))
        if path in (theirs if strategy == "theirs" else ours):
            merged = {p: node for p, node in merged.items() if not p.startswith(f"{path}/")}
        else:
            del merged[path]
    return merged | _empty_folders(old, local, merged), conflicts


def _follow_renames(old: Tree, side: Tree, other: Tree) -> None:
    """Move each file that `side` renamed and `other` edited, in `other` and in the base."""
    gone = {path: node for path, node in old.items() if path not in side and node.kind == "file"}
    edited = {
        path
        for path, node in gone.items()
        if path in other
        and (not same_content(node, other[path]) or node.executable != other[path].executable)
    }
    added = {path: node for path, node in side.items() if path not in old and path not in other}
    if not (edited and added):
        return
    # That a plugin's new skill succeeds a dropped one is a guess, which must move no edit.
    kept = members_of(side)
    dropped = tuple(f"{folder}/" for name, folder in members_of(old).items() if name not in kept)
    for before, after in renames(gone, added).items():
        if before in edited and not before.startswith(dropped):
            old[after], other[after] = old.pop(before), other.pop(before)


def _merge_content(
    path: str, old: Node | None, ours: Node | None, theirs: Node | None, strategy: Strategy | None
) -> tuple[Node | None, Conflict | None]:
    if same_content(ours, old):
        return _with_our_line_ends(old, ours, theirs), None
    if same_content(theirs, old) or same_content(ours, theirs):
        return ours, None
    if ours is None or theirs is None:
        reason = "edited here, deleted upstream" if ours else "deleted here, changed upstream"
        conflict = Conflict(path=path, reason=reason)
        if strategy == "ours":
            return ours, conflict
        if strategy == "theirs":
            return theirs, conflict
        return ours or theirs, conflict
    texts = texts_of(old, ours, theirs)
    if ours.kind != "file" or texts is None:
        conflict = Conflict(path=path, reason="not text, and changed on both sides")
        return theirs if strategy == "theirs" else ours, conflict
    is_markdown = path.lower().endswith((".md", ".markdown", ".mdx"))
    content, conflicted = merge_text(texts[0], texts[1], texts[2], strategy, is_markdown)
    if not conflicted:
        return MemoryNode(content), None
    reason = "the same lines changed on both sides" if old else "added on both sides"
    return MemoryNode(content), Conflict(path=path, reason=reason, sides=marked_sides(content))


def _with_our_line_ends(old: Node | None, ours: Node | None, theirs: Node | None) -> Node | None:
    """Upstream's version of a file whose line ends are all that may have changed here."""
    if not (old and ours and theirs) or old.kind != theirs.kind:
        return theirs
    if exact_hash(old) == exact_hash(theirs):
        return ours
    texts = None if exact_hash(old) == exact_hash(ours) else texts_of(old, ours, theirs)
    if texts is None:
        return theirs
    return MemoryNode(merge_text(texts[0], texts[1], texts[2], None).content)


def _with_merged_mode(node: Node, old: Node | None, ours: Node | None, theirs: Node | None) -> Node:
    if node.kind != "file" or ours is None or ours.kind != "file":
        return node
    mode = ours.mode
    if old and theirs and ours.executable == old.executable:
        mode = with_executable(mode, theirs.executable)
    return node if mode == node.mode else WithMode(node, mode)


def _empty_folders(old: Tree, local: Tree, merged: Tree) -> Tree:
    """Pick the empty folders that the user made. The ones that upstream emptied go."""
    upstreams = {folder for path in old for folder in parents(path)}
    return {
        path: node
        for path, node in local.items()
        if node.kind == "folder"
        and not (path in upstreams or is_junk(path))
        and not any(each in merged for each in (path, *parents(path)))
    }
