"""From a plugin's name to its skills, in the marketplace or wherever its entry leads."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from skillctl.base import report
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.nodes import is_below, join
from skillctl.base.hints import rerun
from skillctl.base.results import Record
from skillctl.base.userdirs import current_folder
from skillctl.formats.plugin import listed_paths
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import SourceSpec
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.sources.gaps import GITMODULES, submodules
from skillctl.sources.marketplace import pointers
from skillctl.sources.marketplace.manifests import Plugin, Pointer, plugin_at, read_plugins

# Picks a plugin even where a skill has its name.
PREFIX = "plugin:"


class ListedPlugin(Record):
    name: str
    description: str
    # None if it cannot be followed, and then `problem` says why.
    source: str | None
    ref: str | None = None
    path: str = ""
    problem: str = ""


class Listed(NamedTuple):
    """A plugin that a marketplace lists, and that lives somewhere else."""

    pointer: Pointer
    marketplace: SourceSpec

    def described(self, base: Path) -> ListedPlugin:
        name = self.pointer.name
        about = str(self.pointer.entry.get("description") or "")
        try:
            spec = pointers.spec_of(self.pointer, self.marketplace, base)
        except SkillError as error:
            return ListedPlugin(name=name, description=about, source=None, problem=error.message)
        return ListedPlugin(
            name=name, description=about, source=spec.location, ref=spec.ref, path=spec.path or "."
        )


def elsewhere(opened: Opened) -> list[Listed]:
    """List the plugins of the marketplaces in scope, but not those that point back here."""
    return [
        Listed(pointer, opened.spec)
        for pointer in read_plugins(opened.source).elsewhere
        if _in_scope(pointer, opened) and not _points_here(pointer, opened)
    ]


def find_plugin(opened: Opened, selector: str) -> Plugin | Listed | None:
    name = selector.removeprefix(PREFIX)
    plugins = read_plugins(opened.source)
    for pointer in plugins.elsewhere:
        if pointer.name == name and _in_scope(pointer, opened):
            home = _points_here(pointer, opened)
            if home is None:
                return Listed(pointer, opened.spec)
            if (
                home.ref
                and not opened.spec.ref
                and same_source(home.location, opened.spec.location)
            ):
                # It pins this repository to another version than the one that is open.
                return Listed(pointer, opened.spec)
            folder = join(pointer.root, home.path)
            return plugin_at(opened.source, folder, pointer.entry, pointer.root, plugins.unreadable)
    return next((each for each in plugins.here if each.name == name), None)


def _in_scope(pointer: Pointer, opened: Opened) -> bool:
    return is_below(pointer.root, opened.spec.path)


def _points_here(pointer: Pointer, opened: Opened) -> SourceSpec | None:
    """Give an entry's target if that is this repository, or the one that this is a copy of."""
    with ignoring("invalid-source", "source-not-found"):
        spec = pointers.spec_of(pointer, opened.spec, current_folder())
        own = (pointer.name, join(pointer.root, spec.path))
        is_held = any((each.name, each.folder) == own for each in read_plugins(opened.source).here)
        if is_held or same_source(spec.location, opened.spec.location):
            return spec
    return None


def open_plugin(listed: Listed, fetcher: Fetcher, base: Path) -> tuple[Opened, Plugin]:
    """Open a plugin at its pin. The path of the result is the folder to search for its skills."""
    wanted = pointers.spec_of(listed.pointer, listed.marketplace, base)
    pointers.check_host(listed.pointer, wanted, listed.marketplace)
    try:
        spec, source = fetcher.open(wanted)
    except SkillError as error:
        if error.code not in ("ref-not-found", "source-not-found"):
            raise
        # The user typed neither the address nor the ref, and so cannot check them.
        message = f"cannot follow the plugin {listed.pointer.name}: {error.message}"
        hint = "Check that you have access, or tell the marketplace's owner."
        raise SkillError(error.code, message, hint) from error
    sha = str(listed.pointer.target.get("sha") or "").lower()
    if source.commit and not source.commit.startswith(sha):
        raise SkillError(
            "digest-mismatch",
            f"the plugin {listed.pointer.name} is pinned to {sha}, "
            f"but its address leads to {source.commit}",
            "Tell the marketplace's owner.",
        )
    # Some entries name the folder of the manifest, and not that of the plugin.
    folder = f"/{spec.path}".removesuffix("/.github/plugin").removesuffix("/.claude-plugin")[1:]
    plugin = plugin_at(source, folder, listed.pointer.entry, None, {})
    scope = folder if all(is_below(each, folder) for each in plugin.skill_folders) else ""
    return Opened(spec._replace(path=scope), source), plugin


def in_submodules(opened: Opened, plugin: Plugin) -> Iterator[tuple[str, Listed]]:
    """Give each submodule that holds a folder of a plugin's skills, and where that leads."""
    if GITMODULES not in opened.source.nodes:
        return
    written = (p for each in plugin.declarations for p in listed_paths(each.get("skills")))
    folders = [posixpath.normpath(join(plugin.folder, each)) for each in written] or [plugin.folder]
    for path, (url, commit) in submodules(opened.source).items():
        for folder in (each for each in folders if url and commit and is_below(each, path)):
            address = urljoin(f"{opened.spec.address}/", url) if url.startswith(".") else url
            inner = folder[len(path) + 1 :]
            target = {"source": "git-subdir", "url": address, "path": inner, "sha": commit}
            yield path, Listed(Pointer(plugin.name, "", {}, target), opened.spec)


def warn_of_dependency(plugin: Plugin, name: str) -> None:
    message = f"the plugin {plugin.name} depends on {name}, which its source does not list"
    report.warn("dependency-left-out", f"{message}. Install that from its own marketplace")


def has_no_skills(plugin: Plugin, opened: Opened) -> SkillError:
    if opened.source.resolve(plugin.folder) is None:
        message = f"{opened.spec.location} has no folder '{plugin.folder}' for {plugin.name}"
        return SkillError("not-found", message, "Tell the marketplace's owner.")
    parts = ", ".join(plugin.other_parts(opened.source))
    return SkillError(
        "not-found",
        f"the plugin {plugin.name} has no skills{f', only {parts}' if parts else ''}",
        f"To take it whole, run {rerun('--plugin')}.",
    )
