"""Finding out which of a skill's files are programs on Windows, whose disks have no such bit."""

from contextlib import suppress
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree, WithMode, with_executable
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.pristine import locked_tree
from skillctl.engine.projectgit import git_output, paths_in
from skillctl.store.layout import Store
from skillctl.store.lookup import Found, live_entry
from skillctl.store.placed import read_placed


def with_programs(store: Store, found: Found, tree: Tree) -> Tree:
    """Mark what the skill's source or git has as executable. Other files go by their #! line."""
    records = (_at_source(store, found), _in_git(found.folder.resolve()))
    marked = dict(tree)
    for path, node in tree.items():
        if node.kind == "file":
            known = [record[path] for record in records if path in record]
            if any(known) if known else next(node.chunks(), b"").startswith(b"#!"):
                marked[path] = WithMode(node, with_executable(node.mode, True))
    return marked


def _at_source(store: Store, found: Found) -> dict[str, bool]:
    placed = read_placed(store).get(found.key)
    if entry := placed.entry if placed else live_entry(store, found.key):
        with suppress(SkillError), fetcher_for(store, offline=True) as fetcher:
            upstream = locked_tree(store, fetcher, found.key, entry)
            # A folder on this machine has no such bits either.
            if entry.commit or any(node.executable for node in upstream.values()):
                return {path: node.executable for path, node in upstream.items()}
    return {}


def _in_git(folder: Path) -> dict[str, bool]:
    rows = (
        row.partition("\t") for row in paths_in(git_output(folder, "ls-files", "--stage", "-z"))
    )
    return {path: details.startswith("100755") for details, _, path in rows}
