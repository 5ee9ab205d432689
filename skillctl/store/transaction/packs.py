"""Keeping the files that changes displace, each content once.

Content is appended to packs that all changes share. A change's manifest lists its trees, and says
where each file's bytes are. A pack has no file names, so no agent can find a SKILL.md in it.
"""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.base.errors import SkillError, changed_meanwhile, ignoring
from skillctl.base.filetree.delete import discard, own_place
from skillctl.base.filetree.disk import DiskFile, FileStretch, read_regular
from skillctl.base.filetree.hashes import exact_hash, hashed_chunks
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, link_to
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import flush, write_tree
from skillctl.base.names import is_folder_name, is_inner_path, random_suffix
from skillctl.base.system import long_path
from skillctl.store.layout import STATE
from skillctl.store.snapshots import Snapshot, open_snapshot
from skillctl.store.store import Store
from skillctl.store.transaction.history import SKIP_IT
from skillctl.store.versions import DAMAGE

PACKS = f"{STATE}/packs"
_MANIFEST = "displaced.json"
# What version 1 of the history has in the manifest's place.
_TAR = "displaced.tar"
_DAMAGE = (OSError, *DAMAGE)


class _Place(NamedTuple):
    sha256: str
    size: int
    pack: str
    offset: int


def _packed_file(packs: Path, place: _Place, mode: int) -> Node | None:
    """Give a file in a pack, or None if its bytes are not all there."""
    pack = packs / place.pack
    if not is_folder_name(place.pack) or is_link(pack):
        return None
    file = FileStretch(pack, place.offset, place.size, mode)
    with suppress(OSError):
        fits = 0 <= place.offset <= pack.stat().st_size - place.size
        if fits and exact_hash(file).hex() == place.sha256:
            return file
    return None


class PackWriter:
    """Keeps one change's displaced trees. Make it while the earlier changes are still in place."""

    def __init__(self, store: Store) -> None:
        self._packs = store.folder_of(PACKS)
        self._earlier = {p.sha256: p for each in _manifests(store) for p in _places(each) or ()}
        self._held: dict[str, _Place] = {}
        self._new: list[tuple[Node, _Place]] = []
        self._name = f"{random_suffix()}{random_suffix()}.pack"
        self._size = 0

    def keep(self, trees: dict[str, Tree], folder: Path) -> None:
        manifest = {label: self._listed(tree) for label, tree in trees.items()}
        if self._new:
            self._write_pack()
        write_tree({"": MemoryNode(json.dumps(manifest).encode(), 0o600)}, folder / _MANIFEST)
        flush(folder / _MANIFEST)

    def _write_pack(self) -> None:
        self._packs.mkdir(exist_ok=True)
        path = self._packs / self._name
        # It may hold files that only their owner could read.
        with open(long_path(str(path)), "xb", opener=partial(os.open, mode=0o600)) as pack:
            for node, place in self._new:
                # That hashes the file again, as it is now.
                pack.writelines(hashed_chunks(node))
                size = pack.tell() - place.offset
                if (exact_hash(node).hex(), size) != (place.sha256, place.size):
                    raise changed_meanwhile("a file that was being kept")
        flush(path)
        flush(self._packs)

    def _listed(self, tree: Tree) -> dict[str, Any]:
        # A merge base is a tar, which differs as a whole when one file in it does.
        root = tree[""]
        if isinstance(root, Snapshot):
            return {"base": self._listed(root.tree | {"": Node("folder", 0o777)})}
        rows = [self._row(path, node) for path, node in tree.items() if node.kind != "special"]
        return {"files": rows}

    def _row(self, path: str, node: Node) -> list[Any]:
        if node.kind != "file":
            return [path, node.kind, node.mode, os.fsdecode(node.read())]
        sha256 = exact_hash(node).hex()
        if sha256 not in self._held:
            place = self._earlier.get(sha256)
            # The earlier copy is read again, since it is about to be the only one.
            if place is None or not _packed_file(self._packs, place, 0):
                place = _Place(sha256, node.size, self._name, self._size)
                self._size += node.size
                self._new.append((node, place))
            self._held[sha256] = place
        return [path, "file", node.mode, self._held[sha256]]


def as_merge_base(tree: Tree) -> Tree:
    """Open a displaced merge base, so that its files are kept one by one."""
    root = tree[""]
    with ignoring("invalid-snapshot"), suppress(KeyError):
        if isinstance(root, DiskFile):
            return {"": Snapshot(open_snapshot(Path(root.location))["base"])}
    return tree


def kept_trees(store: Store, folder: str) -> dict[str, Tree]:
    """Open what a past change displaced, by label, and check that all of it is there."""
    path = store.path_of(f"{folder}/{_MANIFEST}")
    try:
        if os.path.lexists(path.with_name(_TAR)):
            return open_snapshot(path.with_name(_TAR))
        packs = store.folder_of(PACKS)
        return {label: _tree(packs, each) for label, each in json.loads(read_regular(path)).items()}
    except PermissionError:
        raise
    except (SkillError, *_DAMAGE) as error:
        message = f"the files that were kept for {path.parent} are missing or damaged"
        raise SkillError("invalid-snapshot", message, SKIP_IT) from error


def _tree(packs: Path, listed: dict[str, Any]) -> Tree:
    if "base" in listed:
        return {"": Snapshot(_tree(packs, listed["base"]))}
    tree: Tree = {}
    for path, kind, mode, content in listed["files"]:
        if path and not is_inner_path(path):
            raise ValueError(path)
        if kind != "file":
            tree[path] = link_to(content) if kind == "link" else Node("folder", mode & 0o777)
        elif file := _packed_file(packs, _Place(*content), mode):
            tree[path] = file
        else:
            raise ValueError(path)
    return tree


def _manifests(store: Store) -> list[Path]:
    """List the manifests of the history, of undone changes, and of those that were set aside."""
    return sorted(store.state.glob(f"*/*/{_MANIFEST}"))


def _places(manifest: Path) -> list[_Place] | None:
    """List where a manifest's files are, or give None if it cannot be read."""
    with ignoring("not-a-file", "limit"), suppress(*_DAMAGE):
        trees = (each.get("base", each) for each in json.loads(read_regular(manifest)).values())
        rows = (row for each in trees for row in each["files"] if row[1] == "file")
        return [
            _Place(str(sha256), int(size), str(pack), int(offset))
            for *_, (sha256, size, pack, offset) in rows
        ]
    return None


def unneeded_packs(store: Store, leaving: Collection[Path] = ()) -> list[Path]:
    """List the packs that no change needs, once the folders in `leaving` are gone."""
    packs = store.folder_of(PACKS)
    listed = [_places(each) for each in _manifests(store) if each.parent not in leaving]
    if None in listed:
        # Any pack may be the one that the unreadable manifest needs.
        return []
    needed = {place.pack for places in listed for place in places or ()}
    return [each for each in packs.glob("*.pack") if each.name not in needed]


def drop_unneeded_packs(store: Store) -> None:
    for pack in unneeded_packs(store):
        discard(pack, own_place)
