"""A plugin's folder: its manifests, which skills are its own, and what else it holds."""

import fnmatch
import json
import posixpath
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.caches import split_off
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, outermost
from skillctl.formats import jsontext
from skillctl.formats.header import SKILL_MD, main_file
from skillctl.formats.model import Fields, Finding, Header

# Each agent's manifest. When two describe one plugin, the earlier counts.
CLAUDE_MANIFEST = ".claude-plugin/plugin.json"
GEMINI_MANIFEST = "gemini-extension.json"
CLAUDE_MARKETPLACE = ".claude-plugin/marketplace.json"
# By these words in its description, a marketplace is known to be one that `publish` wrote.
PUBLISHED_BY = "published with skillctl"
MANIFESTS = (
    CLAUDE_MANIFEST,
    ".codex-plugin/plugin.json",
    ".github/plugin/plugin.json",
    ".cursor-plugin/plugin.json",
    ".plugin/plugin.json",
    "plugin.json",
    GEMINI_MANIFEST,
)


class Part(NamedTuple):
    """A kind of thing that a plugin may hold besides skills."""

    title: str
    # The files that an agent reads without their being named, as globs.
    files: tuple[str, ...]
    # What one is called, if an agent runs it unasked.
    runs: str = ""


# By the manifest's key.
PARTS = {
    "commands": Part("commands", ("commands/*.md", "commands/*.toml")),
    "agents": Part("subagents", ("agents/*.md",)),
    "hooks": Part("hooks", ("hooks/hooks.json", "hooks.json"), "a hook"),
    "mcpServers": Part(
        "MCP servers", (".mcp.json", "mcp.json", ".github/mcp.json"), "an MCP server"
    ),
    "lspServers": Part(
        "language servers", (".lsp.json", "lsp.json", ".github/lsp.json"), "a language server"
    ),
    "monitors": Part("monitors", ("monitors/monitors.json", "monitors.json"), "a monitor"),
    "outputStyles": Part("output styles", ("output-styles/*.md",)),
}


def manifest_file(tree: Tree) -> str:
    return next((each for each in MANIFESTS if each in tree), "")


def manifest_in(tree: Tree, path: str = "") -> Fields | None:
    """Read a plugin's manifest. A folder with a SKILL.md of its own is a skill, and has none."""
    path = path or manifest_file(tree)
    if not path or tree[path].kind != "file" or main_file(tree):
        return None
    try:
        limits.INDEX.check(tree[path].size, path)
        return jsontext.parse_object(tree[path].read(), numbers_as_text=False)[0]
    except jsontext.InvalidJson:
        return {}


def manifest_fault(tree: Tree) -> Finding | None:
    """Say so if a plugin's manifest is one that no agent can load."""
    if is_plugin(tree) and not manifest_in(tree):
        file = manifest_file(tree)
        return Finding(
            "invalid-json", "error", file, 1, f"{file} is empty, or not valid JSON", "Correct it."
        )
    return None


def is_plugin(tree: Tree) -> bool:
    return bool(manifest_file(tree)) and not main_file(tree)


def listed_paths(value: object) -> list[str]:
    """Read a manifest's path or list of paths."""
    return [each for each in jsontext.items_of(value) if isinstance(each, str)]


def _folder(path: str) -> str:
    return posixpath.normpath(path.removesuffix(SKILL_MD))


def members_of(tree: Tree) -> dict[str, str]:
    """Give the folder of each of a plugin's skills, by its name, as Claude Code finds them."""
    if (manifest := manifest_in(tree)) is None:
        return {}
    holders = {"skills", *map(_folder, listed_paths(manifest.get("skills")))}
    folders = sorted(p.rpartition("/")[0] for p in tree if p.lower().endswith("/skill.md"))
    declared = (each for each in folders if holders & {each, posixpath.dirname(each) or "."})
    members: dict[str, str] = {}
    for folder in outermost(declared):
        members.setdefault(folder.rpartition("/")[2], folder)
    return dict(sorted(members.items()))


def skills_in_tree(name: str, tree: Tree) -> Iterator[tuple[str, str, Tree]]:
    """Give the name, the folder and the files of a skill, or of each of a plugin's."""
    if not is_plugin(tree):
        yield name, "", tree
    for member, folder in members_of(tree).items():
        start = f"{folder}/"
        files = {p.removeprefix(start): node for p, node in tree.items() if p.startswith(start)}
        yield f"{name}:{member}", folder, files


def other_parts(declarations: Iterable[Fields], paths: Collection[str]) -> list[str]:
    """Name the kinds of things that a plugin holds besides skills."""
    keys = {key for each in declarations for key, value in each.items() if value}
    return [
        part.title
        for key, part in PARTS.items()
        if key in keys or any(fnmatch.filter(paths, each) for each in part.files)
    ]


def leave_out(tree: Tree, names: Collection[str]) -> Tree:
    """Take some skills out of a plugin, and out of every manifest that names their folders."""
    gone = {folder for name, folder in members_of(tree).items() if name in names}
    kept = split_off(tree, gone)[0].copy()
    for path in (each for each in MANIFESTS if gone and each in tree):
        manifest = manifest_in(tree, path) or {}
        listed = listed_paths(manifest.get("skills"))
        if (left := [each for each in listed if _folder(each) not in gone]) != listed:
            kept[path] = as_node(manifest | {"skills": left})
    return kept


def as_node(manifest: Fields) -> Node:
    text = json.dumps(manifest, indent=2, ensure_ascii=False)
    return MemoryNode(f"{text}\n".encode(errors="backslashreplace"))


def plugin_header(manifest: Fields) -> Header:
    """Describe a plugin as a header does a skill."""
    name, description = (str(manifest.get(key) or "") for key in ("name", "description"))
    version = str(manifest["version"]) if "version" in manifest else None
    return Header("", name, description, version, None, [], manifest, [])


def keeps_its_name(name: str) -> SkillError:
    message = f"{name} is a plugin, whose parts call each other by that name"
    return SkillError("usage", message, f"Keep the name. One skill can be copied, as {name}:SKILL.")
