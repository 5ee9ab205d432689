"""A plugin as the store holds it: upstream's files, less some skills, with a manifest to match.

The same source and lock entry must always give the same bytes, since `sync` checks the digest.
"""

import posixpath
from collections.abc import Iterable, Iterator

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Node, Tree, is_below, join, without
from skillctl.base.names import is_source_path, safe_name
from skillctl.formats.header import SKILL_MD, find_file, main_file
from skillctl.formats.model import Fields
from skillctl.formats.plugin import (
    CLAUDE_MANIFEST,
    CLAUDE_MARKETPLACE,
    PARTS,
    as_node,
    leave_out,
    listed_paths,
    manifest_fault,
    manifest_in,
    members_of,
)
from skillctl.sources import skill_folders
from skillctl.sources.marketplace.manifests import Plugin, listed_at, plugin_at, read_plugins
from skillctl.sources.source import Loaded, Source
from skillctl.store.lockfile import Entry

# What a manifest of ours takes from a marketplace's entry, or from another agent's manifest.
_ABOUT = ("description", "version", "author")
_COMPONENTS = ("skills", *PARTS)


def declared_skills(source: Source, plugin: Plugin) -> dict[str, str]:
    """Give the source's folder of each of a plugin's skills, by its name."""
    folders, links = skill_folders.folders_and_links(source, "")
    near = [each for each in links if is_below(each, plugin.folder)]
    folders |= skill_folders.folders_behind(source, near)
    skills = sorted(each for each, names in folders.items() if find_file(names, SKILL_MD))
    return {
        each.rpartition("/")[2]: each for each in reversed(plugin.members_among(skills)) if each
    }


def listing_of(plugin: Plugin) -> Fields:
    """Give what the lock must keep of a marketplace's entry, to make the plugin again."""
    entry = plugin.declarations[0]
    if plugin.manifest == CLAUDE_MANIFEST and not any(map(entry.get, _COMPONENTS)):
        return {}
    # One that is in the same source is read from there.
    keys = ("name",) if plugin.root is not None else ("name", *_ABOUT, *_COMPONENTS)
    return {key: entry[key] for key in keys if key in entry}


def locked_plugin(source: Source, entry: Entry) -> Plugin | None:
    """Find a lock entry's plugin in some version of its source, also if it has moved there."""
    here = read_plugins(source).here
    for each in here if entry.listing else ():
        if each.declarations[0].get("name") == entry.listing["name"] and each.root is not None:
            return each
    root = next((each.root for each in here if each.folder == entry.folder), None)
    plugin = plugin_at(source, entry.folder, dict(entry.listing), root, {})
    is_there = plugin.manifest or (len(entry.listing) > 1 and any(source.below(entry.folder)))
    return plugin if is_there else None


def load_plugin(source: Source, plugin: Plugin, entry: Entry) -> tuple[Entry, Loaded]:
    """Load a plugin's files, and complete its lock entry."""
    members = declared_skills(source, plugin)
    declared = set(members.values())
    others = skill_folders.skill_folders(source, plugin.folder).keys() - {plugin.folder}
    strays = {e for e in others if not any(is_below(e, d) or is_below(d, e) for d in declared)}
    tree, warnings = _Trimmed(source, plugin.folder, strays).load(plugin.folder)
    if main_file(tree):
        return entry, source.load(plugin.folder)
    if fault := manifest_fault(tree):
        raise SkillError("invalid-skill", f"the plugin's {fault.message}", "Tell its author.")
    folders = []
    for name, folder in sorted(members.items()):
        folders.append(posixpath.relpath(f"/{folder}", f"/{plugin.folder}"))
        if not is_below(folder, plugin.folder):
            folders[-1] = f"skills/{name}"
            tree |= {
                f"skills/{name}/{p}": node for p, node in source.load(folder).tree.items() if p
            }
    tree |= _listed_elsewhere(source, plugin)
    tree = _with_manifest(tree, plugin, entry, folders)
    kept = leave_out(tree, entry.without)
    whole = {digest(kept): digest(tree)} if entry.without else {}
    return entry._replace(plugin=True, path=plugin.folder or ".", unbundled=whole), Loaded(
        kept, warnings
    )


def other_files(source: Source, plugin: Plugin) -> Tree:
    entry = Entry("", None, plugin.folder, None, "", listing=listing_of(plugin))
    tree = load_plugin(source, plugin, entry)[1].tree
    return leave_out(tree, members_of(tree))


class _Trimmed(Source):
    """A source whose folder lacks some others. What is left out is neither fetched nor counted."""

    def __init__(self, source: Source, folder: str, strays: set[str]) -> None:
        vars(self).update(vars(source))
        self._whole, self._folder = source, source.resolve(folder)
        self._strays = tuple(f"{posixpath.relpath(f'/{each}', f'/{folder}')}/" for each in strays)

    def fetch(self, nodes: Iterable[Node]) -> None:
        self._whole.fetch(nodes)

    def below(self, folder: str) -> Iterator[tuple[str, Node]]:
        strays = self._strays if folder == self._folder else ()
        return (each for each in super().below(folder) if not f"{each[0]}/".startswith(strays))


def _listed_elsewhere(source: Source, plugin: Plugin) -> Tree:
    """Copy in the listed parts that a marketplace keeps at its root until it is built."""
    copied: Tree = {}
    for key in _COMPONENTS[1:]:
        for path in (p for each in plugin.declarations for p in listed_paths(each.get(key))):
            inner, found = (
                posixpath.normpath(path),
                listed_at(source, plugin.folder, plugin.root, path),
            )
            if found and not is_below(found, plugin.folder) and is_source_path(inner):
                node = source.nodes.get(source.resolve(found) or "")
                files = {"": node} if node and node.kind == "file" else source.load(found).tree
                copied |= {join(inner, each): file for each, file in files.items()}
    source.fetch(copied.values())
    return copied


def _with_manifest(tree: Tree, plugin: Plugin, entry: Entry, folders: list[str]) -> Tree:
    """Give Claude Code a manifest by which it finds these skills. Upstream's stays if it does."""
    listed = plugin.declarations[0] if entry.listing else {}
    own = manifest_in(tree, CLAUDE_MANIFEST) if CLAUDE_MANIFEST in tree else None
    manifest = dict(own or {})
    if own is None:
        about = listed | (manifest_in(tree) or {})
        manifest = {
            "name": safe_name(str(about.get("name") or ""), plugin.folder.rpartition("/")[2])
        }
        manifest |= {key: about[key] for key in _ABOUT if about.get(key)}
        if isinstance(manifest.get("author"), str):
            manifest["author"] = {"name": manifest["author"]}
    manifest |= {k: listed[k] for k in _COMPONENTS[1:] if listed.get(k) and k not in manifest}
    found = members_of(tree | {CLAUDE_MANIFEST: as_node(manifest)}).values()
    if not set(found).issuperset(folders):
        manifest["skills"] = [f"./{each}" for each in folders]
    if listed:
        # The marketplace lists what this folder does not hold.
        tree = without(tree, lambda path: path == CLAUDE_MARKETPLACE)
    return tree if manifest == own else tree | {CLAUDE_MANIFEST: as_node(manifest)}
