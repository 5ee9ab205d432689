"""The user's edits of a skill, as a patch for its source."""

from collections.abc import Collection

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import contents
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, is_below, join, parents
from skillctl.base.hints import command
from skillctl.engine.bundle import bundled_paths
from skillctl.engine.upstream.locked import as_named, locked_source, locked_tree
from skillctl.formats.header import read_header
from skillctl.formats.set_name import with_name
from skillctl.merging.diff import diff_trees
from skillctl.merging.git_diff import git_diff
from skillctl.merging.text import CRLF, as_lf
from skillctl.merging.trees import merge_trees, texts_of
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.source import Source
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store


def patch_for_source(
    store: Store, fetcher: Fetcher, name: str, entry: Entry, mine: Tree, withheld: Collection[str]
) -> bytes:
    """Give what `git apply` takes at the locked commit, without a rename's or a bundle's edits."""
    original = locked_tree(store, fetcher, name, entry)
    base = as_named(original, name, entry)
    if entry.renamed:
        own_name = read_header(original).name or name
        base, mine = with_name(base, own_name), with_name(mine, own_name)
    edited = [each.path for each in diff_trees(name, base, mine) if each.path not in withheld]
    # Where each edited file is in the source.
    places = {path: join(entry.folder, path) for path in edited}
    found: Tree = {}
    if edited and (entry.commit or entry.bundled):
        source = locked_source(store, fetcher, entry)
        folder = source.resolve(entry.folder) or entry.folder
        outside = bundled_paths(entry.folder, entry.bundled)
        written = {path: outside.get(path) or join(folder, path) for path in {*edited, *mine}}
        kept = [written[path] for path in contents(mine)]
        for path in edited:
            if path in mine:
                places[path] = _behind_links(source, written[path])
            elif deleted := _to_delete(source, written[path], kept):
                places[path] = deleted
            else:
                raise _by_hand(name, f"deleting {name}/{path} touches a linked folder")
        found = {path: source.nodes[at] for path, at in places.items() if at in source.nodes}
        source.fetch(found.values())
    original = original | {path: node for path, node in found.items() if node.kind == "file"}
    merged, conflicts = merge_trees(base, mine, original, None)
    if conflicts:
        edit = f"your edit of {name}/{conflicts[0].path}"
        raise _by_hand(name, f"{edit} touches a line that skillctl rewrote")
    old_files = contents(original | found)
    before: Tree = {}
    after: Tree = {}
    for path, place in places.items():
        old = old_files.get(path)
        if old:
            before[place] = old
        if new := merged.get(path):
            after[place] = _with_line_ends_of(old, new)
    return git_diff(before, after, "--binary", "-U3") if edited else b""


def _behind_links(source: Source, path: str) -> str:
    """Find where to write a file. What is a link in the source is a plain file in the store."""
    for known in (path, *parents(path)):
        if (real := source.resolve(known)) is not None:
            return join(real, path[len(known) + 1 :])
    return path


def _to_delete(source: Source, path: str, kept: list[str]) -> str | None:
    """Find the file, or the link that led to it. What a link leads to may serve others too."""
    listed = next((each for each in (path, *parents(path)) if each in source.nodes), path)
    if listed == path or source.nodes[listed].kind != "link":
        return path
    return None if any(is_below(each, listed) for each in kept) else listed


def _by_hand(name: str, message: str) -> SkillError:
    hint = f"Make that edit in the source by hand; {command('diff', name)} shows it."
    return SkillError("conflict", message, hint)


def _with_line_ends_of(old: Node | None, new: Node) -> Node:
    """Keep an editor that saves CRLF from changing every line."""
    texts = texts_of(old, new) if old and new.kind == "file" else None
    return new if texts is None or CRLF in texts[0] else MemoryNode(as_lf(texts[1]), new.mode)
