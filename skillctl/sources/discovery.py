"""What a source offers. Every skill folder ends up offered, or set aside with a reason."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Node
from skillctl.base.names import fold, is_folder_name, safe_name
from skillctl.formats.header import BadLink
from skillctl.formats.model import Header
from skillctl.formats.plugin import plugin_header
from skillctl.sources import borrowed, gaps, skill_folders
from skillctl.sources.marketplace import manifests
from skillctl.sources.source import Source

Status = Literal[
    "offered",
    "internal",
    "duplicate",
    "nested",
    "clash",
    "broken",
    "hidden",
    "fixture",
    "absent",
    "undeclared",
]
_SHARED = ".agents/skills"
_AGENTS_FOLDER = re.compile(r"(?:^|/)(\.[\w-]+/(?:[\w-]+/)?skills)/[^/]+$")


class Preferences(NamedTuple):
    """What decides between skills that want one name, and whether test fixtures count."""

    # For each linked agent, the project folders that it reads, its own first.
    agents: Sequence[Sequence[str]] = ()
    # The path of each skill that is installed from this source, by its name.
    locked: Mapping[str, str] = {}
    fixtures: bool = False
    # Whether the skills count that the repository's own plugin does not declare.
    undeclared: bool = True


_NO_PREFERENCES = Preferences()


@dataclass(slots=True)
class Candidate:
    folder: str
    # The folder's own name; for the root, the repository's or the archive's.
    folder_name: str
    name: str
    header: Header | None = None
    status: Status = "offered"
    reason: str = ""
    hint: str = ""
    plugin: str | None = None
    is_fixture: bool = False
    # The agent's folder that holds it, if other agents' folders hold other builds of it.
    build: str | None = None
    # Set for a plugin that is taken whole, less the skills that are named beside it.
    whole: manifests.Plugin | None = None
    without: tuple[str, ...] = ()

    @property
    def path(self) -> str:
        return self.folder or "."

    def set_aside(self, status: Status, reason: str, hint: str = "") -> None:
        self.status, self.reason, self.hint = status, reason, hint

    def lose_to(self, holder: "Candidate") -> None:
        self.set_aside(
            "clash",
            f"{holder.path} is also called '{self.name}'",
            f"To install this one, add --skill {self.path} --as NEW-NAME",
        )


def discover(
    source: Source,
    scope: str = "",
    *,
    prefetch_up_to: int = 0,
    preferences: Preferences = _NO_PREFERENCES,
) -> list[Candidate]:
    """Find a source's skills. If there are `prefetch_up_to` or fewer, fetch them whole."""
    if (advertised := source.advertised()) is not None:
        return [describe(source, folder, header) for folder, header in advertised.items()]
    folders, links = skill_folders.folders_and_links(source, scope)
    if len(folders) <= prefetch_up_to:
        files = [node for folder in folders for _, node in source.below(folder)]
    else:
        files = skill_folders.header_nodes(source, folders)
    # In one batch, since each is a round trip.
    source.fetch([*side_files(source), *links.values(), *files])
    folders |= skill_folders.folders_behind(source, links)
    candidates = _candidates(source, scope, folders)
    if not source.names_are_final:
        settle_names(source, candidates, preferences)
        if not preferences.fixtures:
            _set_fixtures_aside(candidates)
        if not preferences.undeclared:
            _set_undeclared_aside(source, scope, candidates, preferences.locked)
        _keep_what_is_locked(candidates, preferences.locked)
    else:
        # In an export, a plugin is as whole as it was in the exporter's store.
        tops = (e for e in manifests.read_plugins(source).here if is_folder_name(e.folder))
        plugins = {each.folder: each for each in tops if each.folder not in folders}
        candidates = [e for e in candidates if e.folder.partition("/")[0] not in plugins]
        candidates += (whole_plugin(each, name) for name, each in plugins.items())
    for path, reason, hint in gaps.find_gaps(source, scope, folders, links):
        name = path.rpartition("/")[2]
        candidates.append(Candidate(path, name, safe_name(name), None, "absent", reason, hint))
    return candidates


def side_files(source: Source) -> list[Node]:
    """List the files that speak about a source's skills from outside them."""
    nodes = [*manifests.manifest_nodes(source), *borrowed.lock_nodes(source).values()]
    return [*nodes, *filter(None, [source.nodes.get(gaps.GITMODULES)])]


def _candidates(source: Source, scope: str, folders: skill_folders.Folders) -> list[Candidate]:
    headers = skill_folders.read_headers(source, folders)
    real = {f: names for f, names in folders.items() if not isinstance(headers[f], BadLink)}
    plugins = manifests.read_plugins(source).here if scope not in folders or not scope else []
    declared = {folder: each.name for each in plugins[::-1] for folder in each.skill_folders}
    candidates = []
    for folder, header in headers.items():
        candidate = describe(source, folder, header)
        parent = folder.rpartition("/")[0]
        # A plugin that lists its root means the skill there, if there is one.
        beside = declared.get(parent) if parent or "" not in real else None
        candidate.plugin = declared.get(folder, beside)
        if candidate.plugin is None:
            candidate.is_fixture = skill_folders.is_fixture(folder.removeprefix(scope))
            holder = skill_folders.enclosing_skill(folder, real, not source.root_is_repository)
            if holder is not None:
                candidate.set_aside("nested", f"part of the skill in {holder or 'the top folder'}")
        candidates.append(candidate)
    return candidates


def describe(source: Source, folder: str, header: Header | SkillError) -> Candidate:
    # A folder that is just called `skill` says less than the package that holds it.
    named = folder.removesuffix("/skill") if f"{folder[:-5]}skill.json" in source.nodes else folder
    folder_name = named.rpartition("/")[2] or source.root_name
    candidate = Candidate(folder, folder_name, safe_name(folder_name))
    if isinstance(header, SkillError):
        candidate.set_aside("broken", header.message, header.hint)
        return candidate
    candidate.header = header
    if source.names_are_final and is_folder_name(folder):
        candidate.name = folder
        return candidate
    candidate.name = safe_name(header.name, folder_name)
    if header.internal:
        candidate.set_aside(
            "internal", "marked internal", f"To install it, add --skill {candidate.name}"
        )
    return candidate


def whole_plugin(plugin: manifests.Plugin, name: str = "") -> Candidate:
    entry, manifest, *_ = plugin.declarations
    folder_name = plugin.folder.rpartition("/")[2]
    header = plugin_header(entry | manifest)
    # Claude Code calls its skills after the manifest, whatever a marketplace calls it.
    name = name or safe_name(header.name, folder_name)
    return Candidate(plugin.folder, folder_name, name, header, plugin=plugin.name, whole=plugin)


def rank(candidate: Candidate) -> int:
    """Say how far a copy is from the original. Dot-folders and plugins tend to hold mirrors."""
    if candidate.is_fixture:
        return 4
    if candidate.folder.startswith("skills/"):
        return 0
    if any(part.startswith(".") for part in candidate.folder.split("/")):
        return 3
    return 2 if candidate.plugin is None else 1


def settle_names(source: Source, candidates: list[Candidate], preferences: Preferences) -> None:
    """Leave at most one offered skill under each name."""
    rivals: dict[str, list[Candidate]] = {}
    for candidate in sorted(candidates, key=_preference):
        if candidate.status == "offered":
            rivals.setdefault(fold(candidate.name), []).append(candidate)
    groups = [
        _distinct(source, _one_build(source, group, preferences)) for group in rivals.values()
    ]
    holders = {fold(group[0].name): group[0] for group in groups if len(group) == 1}
    for candidate in (each for group in groups if len(group) > 1 for each in group):
        choices = (safe_name(candidate.folder_name, candidate.name), candidate.name)
        free = next((name for name in choices if fold(name) not in holders), None)
        if free is None:
            candidate.lose_to(holders[fold(candidate.name)])
        else:
            candidate.name = free
            holders[fold(free)] = candidate


def _preference(candidate: Candidate) -> tuple[int, bool, int, str]:
    named_as_folder = candidate.name == safe_name(candidate.folder_name)
    return rank(candidate), not named_as_folder, candidate.folder.count("/"), candidate.folder


def _one_build(source: Source, group: list[Candidate], preferences: Preferences) -> list[Candidate]:
    """Narrow a group that holds different builds for several agents to the one that suits.

    Only `skills/` outranks such builds. Any other copy is their template, or one more build.
    """
    if len(group) == 1 or rank(group[0]) == 0:
        return group
    found: dict[str, Candidate] = {}
    for each in group:
        if not each.is_fixture and (folder := agents_folder(each.folder)):
            found.setdefault(folder, each)
    if len(found) < 2 or len({identity(source, each) for each in found.values()}) < 2:
        return group
    best = found[best_build(list(found), preferences.agents)]
    for folder, each in found.items():
        each.build = folder
    for each in group:
        if each is not best and (each.build or each.folder_name == best.folder_name):
            each.set_aside("duplicate", f"another build of {best.path}")
    return [best, *(each for each in group if each is not best and each.status == "offered")]


def _distinct(source: Source, group: list[Candidate]) -> list[Candidate]:
    """Of skills that want one name, those that are neither copies nor outranked."""
    best = [each for each in group if rank(each) == rank(group[0])]
    kept: dict[object, Candidate] = {}
    for candidate in best:
        content = identity(source, candidate) if len(best) > 1 else None
        original = kept.setdefault(content, candidate)
        if original is not candidate:
            candidate.set_aside("duplicate", f"identical to {original.path}")
    for candidate in group[len(best) :]:
        candidate.set_aside("duplicate", f"outranked by {group[0].path}")
    return list(kept.values())


def identity(source: Source, candidate: Candidate) -> object:
    """Give a value that is equal for identical copies. Git's ids tell without any fetch."""
    files = dict(source.below(source.resolve(candidate.folder) or ""))
    if all(node.content_id() and node.kind == "file" for node in files.values()):
        return frozenset((path, node.content_id()) for path, node in files.items())
    try:
        return digest(source.load(candidate.folder).tree)
    except SkillError:
        return candidate.folder


def _set_fixtures_aside(candidates: list[Candidate]) -> None:
    if any(each.status == "offered" and not each.is_fixture for each in candidates):
        for each in candidates:
            if each.is_fixture and each.status in ("offered", "clash", "broken"):
                hint = f"To install it, add --skill {each.path}"
                each.set_aside("fixture", "it is a test fixture", hint)


def _set_undeclared_aside(
    source: Source, scope: str, candidates: list[Candidate], locked: Mapping[str, str]
) -> None:
    """Go by the list of a repository's own plugin, unless the store has more of it already."""
    own = [each for each in manifests.read_plugins(source).here if each.folder == scope]
    if len(own) != 1 or not own[0].declarations[1].get("skills"):
        return
    declared = own[0].members_among([each.folder for each in candidates])
    others = [e for e in candidates if e.status == "offered" and e.folder not in declared]
    if declared and all(locked.get(each.name) != each.path for each in others):
        for each in (each for each in others if each.plugin in (None, own[0].name)):
            each.set_aside("undeclared", f"the plugin {own[0].name} does not declare it")


def _keep_what_is_locked(candidates: list[Candidate], locked: Mapping[str, str]) -> None:
    """Offer each installed skill from where it came, though another would win its name now."""
    holders = {each.name: each for each in candidates if each.status == "offered"}
    for each in candidates:
        is_installed = each.header and locked.get(each.name) == each.path
        if is_installed and each.status in ("duplicate", "clash", "fixture"):
            if (holder := holders.get(each.name)) and each.status == "clash":
                holder.lose_to(each)
            elif holder:
                holder.set_aside("duplicate", f"outranked by {each.path}, which is installed")
            each.set_aside("offered", "")


def agents_folder(folder: str) -> str | None:
    """Give the agent's folder that directly holds this skill, such as `.claude/skills`."""
    found = _AGENTS_FOLDER.search(folder)
    return found[1] if found else None


def best_build(builds: Sequence[str], agents: Iterable[Sequence[str]]) -> str:
    """Pick the build that all the agents want, else the shared one, else the first.

    Each agent is given as the folders that it reads, its own first.
    """
    fallback = _SHARED if _SHARED in builds else builds[0]
    wanted = {next((each for each in reads if each in builds), None) for reads in agents}
    if _SHARED not in builds:
        # With no build for all, an agent that has none does not spoil another's.
        wanted.discard(None)
    return (wanted.pop() if len(wanted) == 1 else None) or fallback
