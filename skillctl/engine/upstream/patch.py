"""The user's edits of a skill, as a patch for its source."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import contents
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, join
from skillctl.base.filetree.write import write_tree
from skillctl.base.hints import command
from skillctl.engine.bundle import bundled_paths, real_file
from skillctl.engine.upstream.locked import as_named, locked_source, locked_tree
from skillctl.formats.header import read_header
from skillctl.formats.set_name import with_name
from skillctl.merging.diff import diff_trees
from skillctl.merging.trees import merge_trees, texts_of
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.git import process
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store

# The user's settings must not change the patch, or get to run a program.
_DIFF = (
    "-c core.autocrlf=false -c diff.context=3 diff --no-index --binary --no-prefix --no-renames "
    "--no-color --no-ext-diff --no-textconv a b"
)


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
    if edited and (entry.commit or entry.bundled):
        source = locked_source(store, fetcher, entry)
        folder = source.resolve(entry.folder) or entry.folder
        outside = bundled_paths(entry.folder, entry.bundled)
        for path in edited:
            # What is a link in the source is a plain file in the store.
            written = outside.get(path) or join(folder, path)
            places[path] = real_file(source, written) or written
        found = {path: source.nodes[at] for path, at in places.items() if at in source.nodes}
        source.fetch(found.values())
        original = original | found
    merged, conflicts = merge_trees(base, mine, original, None)
    if conflicts:
        message = f"your edit of {name}/{conflicts[0].path} touches a line that skillctl rewrote"
        hint = f"Make that edit in the source by hand; {command('diff', name)} shows it."
        raise SkillError("conflict", message, hint)
    old_files = contents(original)
    before: Tree = {}
    after: Tree = {}
    for path, place in places.items():
        old = old_files.get(path)
        if old:
            before[place] = old
        if new := merged.get(path):
            after[place] = _with_line_ends_of(old, new)
    return _git_diff(before, after) if edited else b""


def _with_line_ends_of(old: Node | None, new: Node) -> Node:
    """Keep an editor that saves CRLF from changing every line."""
    texts = texts_of(old, new) if old and new.kind == "file" else None
    if texts is None:
        return new
    old_text, new_text = texts
    if b"\r\n" in old_text:
        return new
    return MemoryNode(new_text.replace(b"\r\n", b"\n"), new.mode)


def _git_diff(before: Tree, after: Tree) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        write_tree(before, Path(scratch, "a"))
        write_tree(after, Path(scratch, "b"))
        outcome = process.run(["-C", scratch, *_DIFF.split()])
    if outcome.status not in (0, 1):
        raise SkillError("git-failed", "git could not write the patch", "See that git works.")
    return outcome.stdout
