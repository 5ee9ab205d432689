"""A rename across devices, or out of a container image's layer: a copy, then a deletion.

A note in the work folder names the one that is under way, so that recovery can take it back.
"""

import json
import os
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import (
    DRAFT,
    clear_leftovers,
    discard,
    move,
    own_place,
    replacing,
    unchanged,
)
from skillctl.base.filetree.disk import read_regular, read_tree
from skillctl.base.filetree.hashes import contents, fingerprint
from skillctl.base.filetree.nodes import Tree, parents
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import flush, write_tree
from skillctl.store import versions
from skillctl.store.layout import WORK
from skillctl.store.store import Store

_NOTE = f"{WORK}/crossing.json"


def cross(store: Store, source_key: str, destination_key: str) -> None:
    source, note = store.path_of(source_key), store.path_of(_NOTE)
    with replacing(note, own_place) as file:
        file.write(json.dumps([source_key, destination_key]).encode())
    copy = _copy(read_tree(source), store.path_of(destination_key))
    if not discard(source, unchanged(fingerprint(copy))):
        message = f"{source} changed while skillctl was moving it, or has a folder mounted in it"
        raise SkillError("changed-meanwhile", message, "Retry.")
    discard(note, own_place)


def _copy(tree: Tree, destination: Path, beside: Path | None = None) -> Tree:
    """Write a tree whole, and durably, since it is about to be the only copy."""
    draft = (beside or destination).with_name(DRAFT)
    written = write_tree(tree, draft, exact=True)
    for path, node in written.items():
        if node.kind == "file" and node.mode & 0o200:
            flush(draft / path)
    move(draft, destination)
    return written


def take_back(store: Store) -> None:
    """If a crossing was cut short, make its source whole again."""
    note = store.path_of(_NOTE)
    if not note.exists():
        return
    try:
        source, destination = map(store.path_of, json.loads(read_regular(note)))
    except versions.DAMAGE:
        return
    for end in (source, destination):
        clear_leftovers(end.parent)
    if os.path.lexists(source) and os.path.lexists(destination):
        copy = read_tree(destination)
        _refill(source, copy)
        held = {path: node for path, node in contents(read_tree(source)).items() if path in copy}
        discard(destination, unchanged(fingerprint(held)))
    discard(note, own_place)


def _refill(source: Path, copy: Tree) -> None:
    """Put back what a folder lacks. The header comes last, so half of it is no skill."""
    for path in sorted(copy, key=lambda path: (path.lower() == "skill.md", path)):
        node, place = copy[path], source / path
        is_behind_link = any(is_link(source / each) for each in ("", *parents(path)))
        if node.kind != "special" and not is_behind_link and not os.path.lexists(place):
            _copy({"": node}, place, beside=source)
