"""Recognising the folders that tools leave their caches in."""

from collections.abc import Collection

from skillctl.base.filetree.nodes import Tree, outermost, parents
from skillctl.base.ignored import is_tool_cache

# From the Cache Directory Tagging Specification.
_TAG = "CACHEDIR.TAG"
_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"


def cache_folders(tree: Tree) -> set[str]:
    """List the outermost folders that look like caches. A skill may still ship one."""
    holders = {path.rpartition("/")[0] for path in tree}
    folders = {folder for holder in holders for folder in (holder, *parents(holder))}
    found = set(filter(is_tool_cache, folders))
    for folder in folders - found - {""}:
        tag = tree.get(f"{folder}/{_TAG}")
        if tag and next(tag.chunks(), b"").startswith(_SIGNATURE):
            found.add(folder)
    return set(outermost(found))


def split_off(tree: Tree, folders: Collection[str]) -> tuple[Tree, Tree]:
    """Split a tree into what is outside these folders, and what is inside."""
    if not folders:
        return tree, {}
    starts = tuple(f"{folder}/" for folder in folders)
    inside = {path: node for path, node in tree.items() if f"{path}/".startswith(starts)}
    return {path: node for path, node in tree.items() if path not in inside}, inside


def without_caches(tree: Tree) -> Tree:
    return split_off(tree, cache_folders(tree))[0]
