"""The plugins that an agent loads. Its cache also holds those that are off, gone or outdated."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.agents.settings import AgentSettings, as_kind, lookup, read_document
from skillctl.base.filetree.disk import is_within
from skillctl.base.names import is_passable
from skillctl.base.report import short_path
from skillctl.base.userdirs import current_folder
from skillctl.formats.header import SKILL_MD
from skillctl.store.agents import PluginSpec

_CATALOG_FOLDERS = (".claude-plugin", ".github/plugin", ".plugin", "")


class AgentPlugin(NamedTuple):
    name: str
    folder: Path
    # Folders that are its skills or hold them, and its commands' files, each with its name.
    skills: list[Path]
    commands: dict[Path, str]
    is_in_project: bool = False
    # Why the agent does not load it, though it lies in one of its skills folders.
    obstacle: str = ""


@lru_cache
def plugins_of(settings: AgentSettings) -> list[AgentPlugin]:
    """List an agent's plugins, the one that wins first. Like its settings, they are read once."""
    spec = settings.agent.plugins
    switches: dict[str, tuple[Path, Any]] = {}
    for file, table in settings.values(spec.switches):
        switches |= {key: (file, value) for key, value in as_kind(dict, table).items()}
    off = {
        key: file
        for key, (file, value) in switches.items()
        if value is False or lookup(value, "enabled") is False
    }
    if spec.switches:
        records = _records(settings)
        enabled = [*switches, *(key for key, each in records.items() if each.get("enabled"))]
        keys = [key for key in dict.fromkeys(enabled) if key not in off and is_passable(key)]
        found = (_installed(settings, key, records.get(key, {})) for key in keys)
        plugins = list(filter(None, found))
    else:
        plugins = list(_extensions(settings)) if spec.folder else []
    for top, is_in_project in settings.folders() if spec.loads_folders else ():
        names = sorted(os.listdir(top)) if os.access(top, os.R_OK) and top.is_dir() else []
        found_here = (n for n in names if os.access(f"{top}/{n}/{spec.manifests[0]}", os.F_OK))
        for folder in map(top.joinpath, found_here):
            plugin = _plugin(spec, folder, folder.name, {})
            obstacle = ""
            if (key := f"{plugin.name}@skills-dir") in off:
                obstacle = f"its plugin is off in {short_path(off[key])}"
            elif is_in_project and not _starts_in(settings, top.parents[1]):
                obstacle = f"it loads this plugin only if it starts in {top.parents[1]}"
            elif twin := next(
                (e for e in plugins if e.name == plugin.name and not e.obstacle), None
            ):
                obstacle = f"it loads the plugin of that name in {short_path(twin.folder)} instead"
            plugins.append(plugin._replace(is_in_project=is_in_project, obstacle=obstacle))
    return plugins


def _starts_in(settings: AgentSettings, folder: Path) -> bool:
    """Whoever runs skillctl in a subfolder of the project starts the agent there too."""
    here = current_folder()
    return folder == settings.project and (is_within(folder, here) or not is_within(here, folder))


def manifest_at(folder: str | Path, manifests: Sequence[str]) -> Mapping[str, Any]:
    found = (each for each in manifests if os.path.isfile(f"{folder}/{each}"))
    return next((read_document(Path(folder, each)) for each in found), {})


def name_in(manifest: Mapping[str, Any]) -> str:
    name = as_kind(str, manifest.get("name"))
    return name if name.isprintable() else ""


def _plugin(spec: PluginSpec, folder: Path, name: str, entry: Mapping[str, Any]) -> AgentPlugin:
    """`entry` is what a marketplace says of it."""
    manifest = manifest_at(folder, spec.manifests)
    # Gemini CLI's manifest names no paths.
    skills = _paths(folder, manifest.get("skills") if spec.switches else None)
    commands = _paths(folder, manifest.get("commands"))
    if spec.adds_declared:
        listed = _paths(folder, entry.get("skills"))
        # Such an entry picks its skills from those of the whole marketplace.
        is_exact = listed and entry.get("source") in (".", "./")
        skills = listed if is_exact else [folder / "skills", *skills, *listed]
        commands += _paths(folder, entry.get("commands"))
    skills = skills or [folder / "skills"]
    for each in spec.also_reads:
        if each != "." or os.path.isfile(folder / SKILL_MD):
            skills.append(folder / each)
    files = {each: each.stem for each in folder.glob(spec.workflows)} if spec.workflows else {}
    for path in (commands or [folder / "commands"]) if spec.commands else ():
        if os.path.isfile(path):
            files[path] = path.stem
        for file in sorted(path.glob(spec.commands)):
            files[file] = ":".join(file.relative_to(path).with_suffix("").parts)
    return AgentPlugin(name_in(manifest) or name, folder, skills, files)


def _paths(folder: Path, declared: Any) -> list[Path]:
    """Read one path or a list of them, and leave out those that lead out of the folder."""
    texts = [declared] if isinstance(declared, str) else map(str, as_kind(list, declared))
    paths = (Path(os.path.normpath(folder / each)) for each in texts if is_passable(each))
    return [each for each in paths if each.is_relative_to(folder)]


def _folder(start: Path | None, spelled: Any) -> Path | None:
    if not (isinstance(spelled, str) and spelled and is_passable(spelled)):
        return None
    path = Path(os.path.normpath((start or Path.home()) / os.path.expanduser(spelled)))
    return path if os.path.isdir(path) else None


def _records(settings: AgentSettings) -> dict[str, Mapping[str, Any]]:
    """Read what Claude Code or Copilot noted of each plugin that it installed."""
    file = settings.agent.plugins.installed
    document = read_document(settings.agent.per_user(file)) if file else {}
    records: dict[str, Mapping[str, Any]] = {}
    for each in as_kind(list, document.get("installedPlugins")):
        records[f"{lookup(each, 'name')}@{lookup(each, 'marketplace')}"] = as_kind(dict, each)
    for key, scopes in as_kind(dict, document.get("plugins")).items():
        by_project = {str(lookup(each, "projectPath")): each for each in as_kind(list, scopes)}
        chosen = by_project.get(str(settings.project)) or by_project.get("None")
        records[key] = as_kind(dict, chosen or next(iter(by_project.values()), None))
    return records


def _installed(settings: AgentSettings, key: str, record: Mapping[str, Any]) -> AgentPlugin | None:
    spec = settings.agent.plugins
    name, _, marketplace = key.partition("@")
    entry: Mapping[str, Any] = {}
    if spec.installed:
        folder = _folder(None, record.get("installPath") or record.get("cache_path"))
        root, is_read_in_place = _marketplace(settings, marketplace)
        if root:
            catalog = manifest_at(
                root, [os.path.join(e, "marketplace.json") for e in _CATALOG_FOLDERS]
            )
            entries = as_kind(list, catalog.get("plugins"))
            entry = next((each for each in entries if lookup(each, "name") == name), {})
            base = _folder(root, lookup(catalog, "metadata.pluginRoot"))
            source = _folder(root, entry.get("source")) or _folder(
                base or root, entry.get("source")
            )
            folder = (source or folder) if is_read_in_place else (folder or source)
    else:
        versions = Path(settings.agent.per_user(spec.folder), marketplace, name).glob("*/")
        folder = max(versions, key=_newness, default=None)
    return _plugin(spec, folder, name, entry) if folder else None


def _newness(version: Path) -> tuple[bool, list[int]]:
    return version.name == "local", [int(each) for each in re.findall("[0-9]+", version.name)]


def _marketplace(settings: AgentSettings, name: str) -> tuple[Path | None, bool]:
    """Give a marketplace's folder, and whether its plugins are read there, and not from a copy."""
    spec = settings.agent.plugins
    tables = [table for _, table in settings.values(spec.marketplaces)]
    # What it has noted wins, even over the project's own settings.
    if spec.fetched:
        tables.append(read_document(settings.agent.per_user(spec.fetched)))
    known = next((t[name] for t in reversed(tables) if name in as_kind(dict, t)), None)
    if lookup(known, "source.source") == "directory":
        return _folder(settings.top or settings.project, lookup(known, "source.path")), True
    return _folder(None, lookup(known, "installLocation")), False


def _extensions(settings: AgentSettings) -> Iterator[AgentPlugin]:
    spec = settings.agent.plugins
    top = settings.agent.per_user(spec.folder)
    rules = read_document(top / "extension-enablement.json")
    here = f"{(settings.project or Path.home()).as_posix().strip('/')}/"
    for folder in sorted(top.glob("*/"), reverse=True):
        note = read_document(folder / ".gemini-extension-install.json")
        source = _folder(None, note.get("source")) if note.get("type") == "link" else folder
        if source and manifest_at(source, spec.manifests):
            plugin = _plugin(spec, source, folder.name, {})
            overrides = map(str, as_kind(list, lookup(rules.get(plugin.name), "overrides")))
            # The last rule that covers this folder counts.
            covering = ["", *(e for e in overrides if fnmatchcase(here, e.lstrip("!/")))]
            if not covering[-1].startswith("!"):
                yield plugin
