"""Skills in subfolders at any depth, found and named as `install` would find and name them."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.nodes import parents
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.names import did_you_mean, fold, plugin_of, safe_name
from skillctl.base.results import Problem
from skillctl.base.stamps import Stamps, take_stamps
from skillctl.formats.header import SKILL_MD
from skillctl.store.holdings import holdings, outline, skill_folders_in
from skillctl.store.layers import Layers, View
from skillctl.store.layout import ARCHIVED, STATE
from skillctl.store.lookup import NoSuchSkill
from skillctl.store.scan import Scan, Scanner, StoredSkill, sort_out
from skillctl.store.store import Store


class _SkillFolders(NamedTuple):
    # The skills' folders, from the root.
    folders: frozenset[str]
    stamps: Stamps | None


class NestedScanner(Scanner):
    """A skill at the top keeps its folder's name, as it has without this scanner."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._top = Scanner(store)
        self._known: tuple[object, Scan] | None = None

    def scan(self) -> Scan:
        top = self._top.scan()
        walk = _find_folders(self.store.root)
        state = (top, walk, self.store.whitelist.revision())
        known = self._known
        if known is not None and known[0] == state:
            return known[1]
        places, problems = _name_nested(self.store, walk.folders)
        readings = {name: self.read(name, folder) for name, folder in places.items()}
        groups = {
            name
            for name in self._top.readings
            if not (name in walk.folders or plugin_of(name) or is_link(self.store.root / name))
        }
        readings = {n: r for n, r in self._top.readings.items() if n not in groups} | readings
        scan = sort_out([*(readings[name].result for name in sorted(readings)), *problems])
        self.readings = readings
        self._known = (state, scan) if walk.stamps else None
        return scan

    def find(self, name: str) -> StoredSkill | Problem:
        """Give the skill of this name, with no scan if it is where it was and unchanged."""
        self.store.whitelist.require(name)
        known = self.readings.get(name)
        if (
            known
            and isinstance(known.result, StoredSkill)
            and known.still_holds(known.result.folder)
        ):
            return known.result
        self.scan()
        readings = self.readings
        if found := readings.get(name) or {fold(n): r for n, r in readings.items()}.get(fold(name)):
            return found.result
        hint = did_you_mean(name, readings, "List the skills.")
        raise NoSuchSkill("not-found", f"there is no skill called '{name}'", hint)


class NestedLayers(Layers):
    scanner_class = NestedScanner

    def recalled_view(self) -> View:
        """Scan afresh, since the cache of headers knows only skills at the top."""
        return self.view()


def open_layers(store: Store, fallback_dirs: Iterable[StrPath] | None, recursive: bool) -> Layers:
    """Open a manager's folders. One that is a skill's own gives that skill, and no neighbour."""
    # Only `recursive` looks below the top, and it has its own way to name what it finds.
    store.is_library = False
    layers = (NestedLayers if recursive else Layers)(store, fallback_dirs)
    for at, each in enumerate(layers.stores):
        root = each.root
        if os.path.isfile(root / SKILL_MD) and not glob.glob(f"*/{SKILL_MD}", root_dir=root):
            if each is store:
                layers.store = store.beside(root.parent)
            if store.whitelist.allows(root.name):
                layers.stores[at] = Store(root.parent, [glob.escape(root.name)])
                layers.scanners[at] = Scanner(layers.stores[at])
    return layers


def _find_folders(root: Path) -> _SkillFolders:
    """Find the skills' folders, and stamp all that can change which skills there are."""
    tree = outline(root, whole=True)
    paths = (os.path.join(root, path) for path in tree)
    return _SkillFolders(frozenset(skill_folders_in(tree)) - {""}, take_stamps(paths))


def _name_nested(store: Store, folders: frozenset[str]) -> tuple[dict[str, str], list[Problem]]:
    """Give the folder of each skill below the top by its name, and the reasons for the rest."""
    from skillctl.sources.discovery import discover
    from skillctl.sources.folder import open_folder

    if not any("/" in folder for folder in folders):
        return {}, []
    root, plugins = store.root, holdings(store).plugins
    places, problems = {}, []
    taken = {fold(n): n for n in store.every_folder() if n in folders or is_link(root / n)}
    for each in discover(open_folder(root, without=[root / ARCHIVED, root / STATE])):
        if "/" not in each.folder or not folders.union(plugins).isdisjoint(parents(each.folder)):
            continue
        folder = os.path.join(root, *each.folder.split("/"))
        choices = (each.name, safe_name(each.folder_name, each.name))
        name = next((name for name in choices if fold(name) not in taken), None)
        if each.status == "offered" and name is not None:
            taken[fold(name)] = each.folder
            if store.whitelist.allows(name):
                places[name] = folder
        elif each.status in ("offered", "clash", "broken") and store.whitelist.allows(each.name):
            why = each.reason or f"{taken[fold(each.name)]} is also called '{each.name}'"
            hint = each.hint if each.status == "broken" else "Rename one of them."
            problems.append(
                Problem(code="unreadable", severity="error", path=folder, message=why, hint=hint)
            )
    return places, problems
