"""The plugins that a source's marketplaces and plugin manifests describe."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from skillctl.base import limits
from skillctl.base.filetree.nodes import Node, is_below, join, outermost
from skillctl.formats import jsontext
from skillctl.formats.model import Fields
from skillctl.formats.plugin import (
    CLAUDE_MANIFEST,
    CLAUDE_MARKETPLACE,
    GEMINI_MANIFEST,
    MANIFESTS,
    listed_paths,
    other_parts,
)
from skillctl.sources.skill_folders import is_fixture
from skillctl.sources.source import Source

# Where each agent keeps its list. When two list the same plugin, the earlier one counts.
_MARKETPLACES = (
    CLAUDE_MARKETPLACE,
    ".agents/plugins/marketplace.json",
    ".github/plugin/marketplace.json",
    ".cursor-plugin/marketplace.json",
    ".plugin/marketplace.json",
    "marketplace.json",
)
_FILE_NAMES = ("marketplace.json", "plugin.json", GEMINI_MANIFEST)
_IS_A_PATH = re.compile(r"[./~\\]|[A-Za-z]:[/\\]")


class Plugin(NamedTuple):
    """A plugin whose files are in the source."""

    name: str
    folder: str
    # Folders that are its skills, or directly hold them.
    skill_folders: tuple[str, ...]
    # What its marketplace and its manifest say of it.
    declarations: tuple[Fields, ...]

    # The manifest that was read, if it has one, and its marketplace's root, if that is here.
    manifest: str
    root: str | None

    def members_among(self, folders: Collection[str]) -> list[str]:
        """Pick its own from the folders of a source's skills."""
        listed = set(self.skill_folders)
        if not listed:
            return [self.folder] if self.folder in folders else []
        holders = listed.difference(folders)
        found = [each for each in folders if each in listed or each.rpartition("/")[0] in holders]
        if found and self.manifest in ("", CLAUDE_MANIFEST, GEMINI_MANIFEST):
            return found
        # The other agents look deeper than one folder, and so some plugins sort skills by topic.
        return outermost(e for e in folders if any(is_below(e, each) for each in listed))

    def other_parts(self, source: Source) -> list[str]:
        return other_parts(self.declarations, [path for path, _ in source.below(self.folder)])

    def dependencies(self) -> list[str]:
        listed = (
            each
            for said in self.declarations
            for each in jsontext.items_of(said.get("dependencies"))
        )
        names = (each.get("name") if isinstance(each, dict) else each for each in listed)
        return list(dict.fromkeys(n.partition("@")[0] for n in names if n and isinstance(n, str)))


class Pointer(NamedTuple):
    """A marketplace's entry for a plugin whose files are somewhere else."""

    name: str
    # The marketplace's root folder.
    root: str
    entry: Fields
    # The entry's `source`, always as an object.
    target: Fields


class Plugins(NamedTuple):
    here: list[Plugin]
    elsewhere: list[Pointer]
    # Why each of these files was ignored.
    unreadable: dict[str, str]
    # Each plugin's former name, with its next one, or None if the plugin was removed.
    renames: dict[str, str | None]


_known: WeakKeyDictionary[Source, Plugins] = WeakKeyDictionary()


def manifest_nodes(source: Source) -> list[Node]:
    """List the files that `read_plugins` may read, so that they can join another fetch."""
    return list(source.named(*_FILE_NAMES).values())


def read_plugins(source: Source) -> Plugins:
    if source not in _known:
        source.fetch(manifest_nodes(source))
        _known[source] = _read_plugins(source)
    return _known[source]


def _read_plugins(source: Source) -> Plugins:
    found = Plugins([], [], {}, {})
    names: set[str] = set()
    for root, path in _files(source, _MARKETPLACES):
        marketplace = _read(source, path, found.unreadable)
        if isinstance(renames := marketplace.get("renames"), dict):
            for old, new in renames.items():
                found.renames.setdefault(old, new if isinstance(new, str) else None)
        for entry in jsontext.items_of(marketplace.get("plugins")):
            if not isinstance(entry, dict):
                continue
            name = str(entry.get("name", ""))
            if name in names:
                continue
            names.add(name)
            where = _location(source, entry, marketplace, root)
            if isinstance(where, str):
                found.here.append(plugin_at(source, where, entry, root, found.unreadable))
            else:
                found.elsewhere.append(Pointer(name, root, entry, where))
    folders = {plugin.folder for plugin in found.here}
    for folder, path in _files(source, MANIFESTS):
        if folder not in folders:
            folders.add(folder)
            plugin = plugin_at(source, folder, {}, folder, found.unreadable)
            # Another agent's manifest of a known plugin describes a mirror of it.
            if plugin.name not in names or path.endswith(CLAUDE_MANIFEST):
                found.here.append(plugin)
    return found


def _files(source: Source, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each such file with the folder that it describes, the outermost first."""
    paths = sorted(source.named(*_FILE_NAMES), key=len)
    for name in names:
        for path in paths:
            if f"/{path}".endswith(f"/{name}") and not is_fixture(path):
                folder = f"/{path}".removesuffix(f"/{name}")[1:]
                # Other programs have files of these bare names too.
                is_bare = name in ("marketplace.json", "plugin.json")
                if not (is_bare and folder) or any(source.below(join(folder, "skills"))):
                    yield folder, path


def _read(source: Source, path: str, unreadable: dict[str, str]) -> Fields:
    node = source.nodes.get(source.resolve(path) or "")
    if node is None or node.kind != "file":
        return {}
    source.fetch([node])
    if node.size > limits.INDEX.value:
        unreadable[path] = "is too large"
        return {}
    try:
        return jsontext.parse_object(node.read())[0]
    except jsontext.InvalidJson as error:
        unreadable[path] = f"is not valid JSON ({error})"
        return {}


def _location(source: Source, entry: Fields, marketplace: Fields, root: str) -> str | Fields:
    """Give an entry's folder in the source, or else the object that says where it is."""
    where = entry.get("source", ".")
    if isinstance(where, str):
        metadata = marketplace.get("metadata")
        # Claude Code puts `pluginRoot` only before a bare name, and Copilot before `./x` too.
        is_there = _IS_A_PATH.match(where) and (
            not where.startswith("./") or source.resolve(join(root, where)) is not None
        )
        if isinstance(metadata, dict) and not is_there and ":" not in where:
            where = join(str(metadata.get("pluginRoot") or ""), where)
        if ":" in where:
            where = {"source": "url", "url": where}
        else:
            where = {"source": "local", "path": where}
    if not isinstance(where, dict):
        return {}
    url, path = str(where.get("url") or ""), str(where.get("path") or "")
    if where.get("source") in ("url", "git-subdir") and _inner(root, url) is not None:
        is_relative = url.startswith(".")
        return (_inner(root, join(url, path)) or "") if is_relative else where
    folder = _inner(root, path) if where.get("source") == "local" else None
    return where if folder is None else folder


def _inner(folder: str, path: str) -> str | None:
    """Follow a relative path from a folder; None if it leaves the source."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    if joined.partition("/")[0] in ("", "..") or path.startswith("~") or ":" in path:
        return None
    return "" if joined == "." else joined


def plugin_at(
    source: Source, folder: str, entry: Fields, root: str | None, unreadable: dict[str, str]
) -> Plugin:
    """Read a plugin by the rules of its manifest. `root` is its marketplace's, if that is here."""
    file = next((each for each in MANIFESTS if join(folder, each) in source.nodes), "")
    manifest = _read(source, join(folder, file), unreadable) if file else {}
    extensions = manifest.get("extensions")
    extras = [*extensions.values()] if isinstance(extensions, dict) else []
    declarations = (entry, manifest, *(each for each in extras if isinstance(each, dict)))
    # Plugins that share their marketplace's root would otherwise all get all of its skills.
    shares_root = folder == root and bool(entry.get("skills"))
    listed = []
    for declaration in [entry] if shares_root else declarations:
        for path in listed_paths(declaration.get("skills")):
            if (found := listed_at(source, folder, root, path)) is not None:
                listed.append(found)
    default = join(folder, "skills")
    # Only for Claude Code does a list add to the usual folder.
    is_exact = shares_root or file not in ("", CLAUDE_MANIFEST)
    if not (is_exact and listed) and source.resolve(default) is not None:
        listed.append(default)
    name = str(entry.get("name") or manifest.get("name") or "")
    return Plugin(name, folder, tuple(listed), declarations, file, root)


def listed_at(source: Source, folder: str, root: str | None, path: str) -> str | None:
    """Find a listed folder. Some marketplaces copy it from their root when they are built."""
    for base in (folder, root or ""):
        found = _inner(base, path.removesuffix("SKILL.md"))
        if found is not None and source.resolve(found) is not None:
            return found
    return None
