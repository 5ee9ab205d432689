"""What Claude Code's plugin manifests say about where a repository's skills are."""

import posixpath
from typing import Any

from skillctl.base import limits, report
from skillctl.base.filetree.nodes import Tree, join
from skillctl.formats import jsontext

_MANIFESTS = ("/.claude-plugin/marketplace.json", "/.claude-plugin/plugin.json")


def is_manifest(path: str) -> bool:
    return f"/{path}".endswith(_MANIFESTS)


def declared_folders(manifests: Tree) -> dict[str, str]:
    """Folders that are skills or directly hold skills, each with the name of its plugin."""
    declared: dict[str, str] = {}
    for path, node in manifests.items():
        if node.kind != "file" or node.size > limits.HEADER_FILE.value:
            continue
        try:
            manifest = jsontext.parse_object(node.read())[0]
        except jsontext.InvalidJson as error:
            report.warn("ignored-file", f"ignored {path}, which is not valid JSON ({error})")
            continue
        root = posixpath.dirname(posixpath.dirname(path))
        is_plugin = path.endswith("plugin.json")
        for plugin, folder in [(manifest, root)] if is_plugin else _plugins(manifest, root):
            listed = [each for each in _as_list(plugin.get("skills")) if isinstance(each, str)]
            for inner in listed or ["skills"]:
                found = posixpath.normpath(join(folder, inner)).removesuffix("/SKILL.md")
                declared.setdefault(found, str(plugin.get("name", "")))
    return declared


def _plugins(marketplace: dict[str, Any], root: str) -> list[tuple[dict[str, Any], str]]:
    metadata = marketplace.get("metadata")
    plugin_root = str(metadata.get("pluginRoot", "")) if isinstance(metadata, dict) else ""
    plugins = [each for each in _as_list(marketplace.get("plugins")) if isinstance(each, dict)]
    elsewhere = [str(each.get("name")) for each in plugins if isinstance(each.get("source"), dict)]
    if elsewhere:
        report.warn(
            "plugins-elsewhere",
            f"the marketplace lists plugins in other repositories ({report.some(elsewhere)}); "
            "install those from there",
        )
    return [
        (plugin, join(join(root, plugin_root), source))
        for plugin in plugins
        if isinstance(source := plugin.get("source", "."), str)
    ]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
