"""The caches that tools leave in a skill's folder, which are no part of the skill."""

from contextlib import suppress

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree, parents
from skillctl.base.ignored import is_tool_cache
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store

# From the Cache Directory Tagging Specification.
_TAG = "CACHEDIR.TAG"
_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"


def split_caches(store: Store, name: str, tree: Tree, entry: Entry | None) -> tuple[Tree, Tree]:
    """Split a skill's files into its own and the caches.

    A cache that the source shipped, or that git tracks, reaches others and so is the skill's own.
    """
    folders = _cache_folders(tree)
    if folders:
        shared = _shared_files(store, name, entry)
        folders -= {folder for path in shared for folder in parents(path)}
    if not folders:
        return tree, {}
    caches = {p: n for p, n in tree.items() if not folders.isdisjoint((p, *parents(p)))}
    return {path: node for path, node in tree.items() if path not in caches}, caches


def _cache_folders(tree: Tree) -> set[str]:
    folders = set()
    for path, node in tree.items():
        folder, _, file = path.rpartition("/")
        is_tag = file == _TAG and next(node.chunks(), b"").startswith(_SIGNATURE)
        if folder and (is_tag or is_tool_cache(folder)):
            # The outermost, since all that is below a cache counts as one too.
            folders.add(min(filter(is_tool_cache, parents(path)), key=len, default=folder))
    return folders


def _shared_files(store: Store, name: str, entry: Entry | None) -> list[str]:
    from skillctl.engine.git import git_output, paths_in
    from skillctl.engine.guarded_fetcher import fetcher_for
    from skillctl.engine.upstream.locked import locked_tree

    files = paths_in(git_output(store.root / name, "ls-files", "-z"))
    if entry is not None:
        with suppress(SkillError), fetcher_for(store, offline=True) as fetcher:
            files += locked_tree(store, fetcher, name, entry)
    return files
