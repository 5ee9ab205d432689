"""Whether the marketplace above some skills still fits them."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillctl.base import report
from skillctl.base.filetree.nodes import is_below, join, parents
from skillctl.base.hints import command
from skillctl.base.results import Fact
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.formats.plugin import CLAUDE_MANIFEST, CLAUDE_MARKETPLACE, PUBLISHED_BY, listed_paths
from skillctl.formats.source.spec import spell_path
from skillctl.sources.folder import open_folder
from skillctl.sources.git.worktree import git_output, paths_in
from skillctl.sources.marketplace.manifests import Plugin, listed_at, read_plugins
from skillctl.store.layout import DEFAULT_NAME


@check("spec")
def marketplaces(project: Project) -> Iterator[Fact]:
    """It is for the author to mend, so only `validate` tells."""
    below: dict[Path, list[str]] = {}
    for target in project.targets if project.view == "validate" else ():
        folder = Path(target.path)
        if target.on_disk and not folder.is_relative_to(project.store.project / DEFAULT_NAME):
            for root in (folder, *folder.parents):
                if (root / CLAUDE_MARKETPLACE).is_file():
                    below.setdefault(root, []).append("/".join(folder.relative_to(root).parts))
                if root in below or os.path.lexists(root / ".git"):
                    break
    for root, folders in below.items():
        for code, level, file, message, hint in _faults(root, folders):
            yield Fact(code, root.name, str(root), message, hint, file, 1, "breach", level)


def _faults(root: Path, folders: list[str]) -> Iterator[tuple[str, str, str, str, str]]:
    source, file = open_folder(root, [root / DEFAULT_NAME]), CLAUDE_MARKETPLACE
    found = read_plugins(source)
    if file in found.unreadable:
        yield "invalid-json", "error", file, f"it {found.unreadable[file]}", "Mend it."
        return
    is_published = PUBLISHED_BY.encode() in source.nodes[source.resolve(file) or file].read()
    again = f"Run {command('publish --marketplace', spell_path(str(root)))}."
    mend = again if is_published else "Correct its list of plugins and skills."
    unlisted = set(folders)
    for plugin in (each for each in found.here if each.root == "" and each.declarations[0]):
        paths = [path for each in plugin.declarations for path in listed_paths(each.get("skills"))]
        missing = [path for path in paths if listed_at(source, plugin.folder, "", path) is None]
        if source.resolve(plugin.folder) is None:
            missing = [plugin.folder]
        if missing:
            message = f"the plugin {plugin.name} lists {report.some(missing)}, which is not there"
            yield "stale-manifest", "error", file, message, mend
        members = plugin.members_among(folders)
        unlisted.difference_update(members)
        if members and (stale := _stale_version(root, plugin, members)):
            message = f"the skills of {plugin.name} have changed since it became {stale[1]}"
            hint = "Claude Code will not update it. Delete that `version`, or raise it."
            yield "stale-manifest", "error", stale[0], message, hint
    # An author may keep a skill out of a list of their own on purpose.
    if left := sorted(each for each in unlisted if is_below(each, "skills")):
        level = "error" if is_published else "warning"
        yield "stale-manifest", level, file, f"no plugin has {report.some(left)}", mend


def _stale_version(root: Path, plugin: Plugin, members: list[str]) -> tuple[str, str] | None:
    """Give the file and the version, if by git's history the skills are newer than that."""
    entry, manifest = plugin.declarations[:2]
    file, version = CLAUDE_MARKETPLACE, entry.get("version")
    if plugin.manifest == CLAUDE_MANIFEST and manifest.get("version"):
        file, version = join(plugin.folder, CLAUDE_MANIFEST), manifest["version"]
    search = (f'-S"{version}"', "--no-textconv", "--no-ext-diff")
    if not version or git_output(root, "diff", "--name-only", *search, "HEAD", "--", file):
        return None
    commit = git_output(
        root, "log", "-1", "--no-show-signature", "--format=%H", *search, "--", file
    )
    if not commit:
        return None
    edited = git_output(root, "diff", "--name-only", "--relative", "-z", commit.decode().strip())
    new = git_output(root, "ls-files", "-z", "--others", "--exclude-standard")
    changed = {each for path in paths_in(edited) + paths_in(new) for each in ("", *parents(path))}
    return None if changed.isdisjoint(members) else (file, str(version))
