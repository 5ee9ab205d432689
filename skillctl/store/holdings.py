"""What a store holds: its skills, by name, wherever in it they lie.

The parsers are imported late: they are slow to load, and a warm `list` of plain skills needs none.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath, node_at
from skillctl.base.filetree.nodes import Node, Tree, join
from skillctl.base.ignored import never_searched
from skillctl.base.names import plugin_of, top_of
from skillctl.formats.model import HEADER_FILES
from skillctl.store.store import Store


class Holdings(NamedTuple):
    # Each skill's folder, from the store's. A broken one is listed, for its reader to explain.
    folders: dict[str, str]
    # The plugins, which may have no skill.
    plugins: list[str]
    # All that was looked at beside the store's own listing.
    paths: list[str]

    def whole(self) -> dict[str, str]:
        """Give the same folders, with each plugin in place of its skills."""
        loose = {n: at for n, at in self.folders.items() if plugin_of(n) not in self.plugins}
        return {name: name for name in self.plugins} | loose


def holdings(store: Store, only: Collection[str] | None = None) -> Holdings:
    """List the skills of the store's folders, or of `only` some, as the whitelist shows them.

    A folder is a skill, or a plugin whose skills are called `PLUGIN:SKILL`. In a library, such as
    an author's `skills/`, it may also sort skills by topic.
    """
    held, root, whitelist = Holdings({}, [], []), os.path.join(store.root, ""), store.whitelist
    for top in store.every_folder() if only is None else only:
        inside = {top: top}
        if not has_skill_md(root + top) and (tree := outline(root + top)):
            from skillctl.formats.header import main_file
            from skillctl.formats.plugin import is_plugin, members_of

            held.paths.extend(join(top, path) for path in tree)
            if is_plugin(tree):
                held.plugins.extend(whitelist.keep([top]))
                inside = {f"{top}:{n}": f"{top}/{path}" for n, path in members_of(tree).items()}
            elif store.is_library and not main_file(tree):
                inside = _grouped(top, tree, held.folders) or inside
        for name in whitelist.keep(inside):
            held.folders[name] = inside[name]
    return held


def has_skill_md(folder: str) -> bool:
    # It is asked of every skill, and `access` takes half the time of `exists`.
    return os.access(f"{folder}/SKILL.md", os.F_OK)


def outline(folder: StrPath, whole: bool = False) -> Tree:
    """List the folders, headers and manifests below a folder, as far down as each skill.

    With `whole`, the folder is searched even if it is a skill itself.
    """
    from skillctl.formats.header import main_file
    from skillctl.formats.plugin import MANIFESTS

    top, tree = os.path.realpath(folder), Tree()
    for parent, folders, files in os.walk(top):
        inner = parent[len(top) + 1 :].replace(os.sep, "/")
        tree[inner] = Node("folder")
        for path in (join(inner, name) for name in files):
            if path in MANIFESTS or path.rpartition("/")[2].lower() in HEADER_FILES:
                with suppress(OSError):
                    tree[path] = node_at(f"{top}/{path}", os.stat(f"{top}/{path}"))
        folders[:] = (
            []
            if main_file(files) and (inner or not whole)
            else sorted(f for f in folders if not never_searched(f))
        )
    return tree


def skill_folders_in(outlined: Tree) -> list[str]:
    from skillctl.formats.header import main_file

    split = (path.rpartition("/") for path in outlined)
    return list(dict.fromkeys(folder for folder, _, name in split if main_file([name])))


def _grouped(top: str, tree: Tree, taken: Collection[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for folder in (f"{top}/{each}" for each in skill_folders_in(tree)):
        name = folder.rpartition("/")[2]
        found[folder.replace("/", "-") if name in taken or name in found else name] = folder
    return found


def why_no_skill(folder: str) -> SkillError | None:
    """Explain a folder that is no skill because it holds some."""
    from skillctl.formats.plugin import is_plugin, members_of

    tree, name = outline(folder), os.path.basename(folder)
    if is_plugin(tree):
        skills = report.some([f"{name}:{each}" for each in members_of(tree)], 3)
        return SkillError("invalid-skill", "it is a plugin", f"Name one of its skills: {skills}.")
    if (inner := skill_folders_in(tree)) and "" not in inner:
        message = f"it has no SKILL.md, and the skills below it do not count: {report.some(inner)}"
        return SkillError("invalid-skill", message, "Move each up, to a folder of its own.")
    return None


def plugin_folder(name: str, folder: str) -> str | None:
    """Find the folder of the plugin that a skill is from."""
    from skillctl.formats.plugin import MANIFESTS

    above = Path(folder).parents if plugin_of(name) else ()
    named = (each for each in above if each.name == plugin_of(name))
    return next((str(e) for e in named if any((e / m).exists() for m in MANIFESTS)), None)


def folder_of(store: Store, name: str) -> Path:
    """Give the folder of a skill or a plugin, by its exact name."""
    held = holdings(store, [top_of(name)]).folders if plugin_of(name) else {}
    return store.root / held.get(name, name)
