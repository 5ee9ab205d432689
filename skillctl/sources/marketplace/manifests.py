"""The plugins that a source's marketplaces and plugin manifests describe."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from skillctl.base import limits
from skillctl.base.filetree.nodes import Node, join
from skillctl.formats import jsontext
from skillctl.formats.model import Fields
from skillctl.sources.skill_folders import is_fixture
from skillctl.sources.source import Source

# Where each agent keeps its files. When two describe the same plugin, the earlier one counts.
_MARKETPLACE_FOLDERS = (".claude-plugin", ".agents/plugins", ".github/plugin", ".cursor-plugin")
_MANIFEST_FOLDERS = (".claude-plugin", ".codex-plugin", ".github/plugin", ".cursor-plugin")
_MARKETPLACE, _MANIFEST = "marketplace.json", "plugin.json"
# What a plugin may hold besides skills: the manifest's key, and the files that need no key.
_OTHER_PARTS = {
    "commands": ("commands", re.compile(r"commands/.*\.md")),
    "agents": ("agents", re.compile(r"agents/.*\.md")),
    "hooks": ("hooks", re.compile(r"(hooks/)?hooks\.json")),
    "MCP servers": ("mcpServers", re.compile(r"\.mcp\.json")),
    "language servers": ("lspServers", re.compile(r"\.lsp\.json")),
    "output styles": ("outputStyles", re.compile(r"output-styles/.*\.md")),
}
_IS_A_PATH = re.compile(r"[./~\\]|[A-Za-z]:[/\\]")


class Plugin(NamedTuple):
    """A plugin whose files are in the source."""

    name: str
    folder: str
    # Folders that are its skills, or directly hold them.
    skill_folders: tuple[str, ...]
    # What its marketplace and its manifest say of it.
    declarations: tuple[Fields, ...]

    def other_parts(self, source: Source) -> list[str]:
        """Name the kinds of things that it holds besides skills."""
        paths = [path for path, _ in source.below(self.folder)]
        return [
            part
            for part, (key, files) in _OTHER_PARTS.items()
            if any(each.get(key) for each in self.declarations) or any(map(files.fullmatch, paths))
        ]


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
    return list(source.named(_MARKETPLACE, _MANIFEST).values())


def read_plugins(source: Source) -> Plugins:
    if source not in _known:
        source.fetch(manifest_nodes(source))
        _known[source] = _read_plugins(source)
    return _known[source]


def _read_plugins(source: Source) -> Plugins:
    found = Plugins([], [], {}, {})
    names: set[str] = set()
    for root, path in _files(source, _MARKETPLACE_FOLDERS, _MARKETPLACE):
        marketplace = _read(source, path, found.unreadable)
        if isinstance(renames := marketplace.get("renames"), dict):
            for old, new in renames.items():
                found.renames.setdefault(old, new if isinstance(new, str) else None)
        for entry in _as_list(marketplace.get("plugins")):
            if not isinstance(entry, dict):
                continue
            name = str(entry.get("name", ""))
            if name in names:
                continue
            names.add(name)
            where = _location(entry, marketplace, root)
            if isinstance(where, str):
                found.here.append(plugin_at(source, where, entry, root, found.unreadable))
            else:
                found.elsewhere.append(Pointer(name, root, entry, where))
    folders = {plugin.folder for plugin in found.here}
    for folder, path in _files(source, _MANIFEST_FOLDERS, _MANIFEST):
        if folder not in folders:
            folders.add(folder)
            plugin = plugin_at(source, folder, {}, folder, found.unreadable)
            # Another agent's manifest of a known plugin describes a mirror of it.
            if plugin.name not in names or _MANIFEST_FOLDERS[0] in path:
                found.here.append(plugin)
    return found


def _files(source: Source, folders: tuple[str, ...], name: str) -> Iterator[tuple[str, str]]:
    """Yield each such file with the folder that it describes, the outermost first."""
    paths = sorted(source.named(_MARKETPLACE, _MANIFEST), key=len)
    for folder in folders:
        ending = f"/{folder}/{name}"
        for path in paths:
            if f"/{path}".endswith(ending) and not is_fixture(path):
                yield f"/{path}".removesuffix(ending)[1:], path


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


def _location(entry: Fields, marketplace: Fields, root: str) -> str | Fields:
    """Give an entry's folder in the source, or else the object that says where it is."""
    where = entry.get("source", ".")
    if isinstance(where, str):
        metadata = marketplace.get("metadata")
        if isinstance(metadata, dict) and not _IS_A_PATH.match(where) and ":" not in where:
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
    """Read a plugin as Claude Code and Copilot do. `root` is its marketplace's, if that is here."""
    paths = (join(join(folder, each), _MANIFEST) for each in (*_MANIFEST_FOLDERS, ""))
    manifest = _read(source, next((p for p in paths if p in source.nodes), ""), unreadable)
    extensions = manifest.get("extensions")
    extras = [*extensions.values()] if isinstance(extensions, dict) else []
    declarations = (entry, manifest, *(each for each in extras if isinstance(each, dict)))
    # Plugins that share their marketplace's root would otherwise all get all of its skills.
    shares_root = folder == root and bool(entry.get("skills"))
    listed = []
    for declaration in [entry] if shares_root else declarations:
        for path in _as_list(declaration.get("skills")):
            if isinstance(path, str) and (found := _listed(source, folder, root, path)) is not None:
                listed.append(found)
    default = join(folder, "skills")
    if not (shares_root and listed) and source.resolve(default) is not None:
        listed.append(default)
    name = str(entry.get("name") or manifest.get("name") or "")
    return Plugin(name, folder, tuple(listed), declarations)


def _listed(source: Source, folder: str, root: str | None, path: str) -> str | None:
    """Find a listed folder. Some marketplaces copy it from their root when they are built."""
    for base in (folder, root or ""):
        found = _inner(base, path.removesuffix("SKILL.md"))
        if found is not None and source.resolve(found) is not None:
            return found
    return None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
