"""What a source offers. Every skill folder ends up offered, or set aside with a reason."""

from dataclasses import dataclass
from typing import Literal

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashing import digest
from skillctl.base.names import fold, is_folder_name, safe_name
from skillctl.formats.model import Header
from skillctl.sources import manifests, search
from skillctl.sources.source import Source

Status = Literal["offered", "internal", "duplicate", "nested", "clash", "broken", "hidden"]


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

    @property
    def path(self) -> str:
        return self.folder or "."

    def set_aside(self, status: Status, reason: str, hint: str = "") -> None:
        self.status, self.reason, self.hint = status, reason, hint


def discover(source: Source, scope: str = "", *, prefetch_up_to: int = 0) -> list[Candidate]:
    """With `prefetch_up_to`, that many skills or fewer are fetched whole along with the headers."""
    if (advertised := source.advertised()) is not None:
        return [describe(source, folder, header) for folder, header in advertised.items()]
    folders, links = search.folders_and_links(source, scope)
    found = {path: node for path, node in source.nodes.items() if manifests.is_manifest(path)}
    if len(folders) <= prefetch_up_to:
        files = [node for folder in folders for _, node in source.below(folder)]
    else:
        files = search.header_nodes(source, folders)
    # In one batch, since each is a round trip.
    source.fetch([*found.values(), *links.values(), *files])
    folders |= search.folders_behind(source, links)
    headers = search.read_headers(source, folders)
    declared = manifests.declared_folders(found) if scope not in folders or not scope else {}
    candidates = []
    for folder, header in headers.items():
        candidate = describe(source, folder, header)
        candidate.plugin = declared.get(folder, declared.get(folder.rpartition("/")[0]))
        holder = search.enclosing_skill(folder, folders, not source.root_is_repository)
        if holder is not None and candidate.plugin is None:
            candidate.set_aside("nested", f"part of the skill in {holder or 'the top folder'}")
        candidates.append(candidate)
    if not source.names_are_final:
        settle_names(source, candidates)
    return candidates


def describe(source: Source, folder: str, header: Header | SkillError) -> Candidate:
    folder_name = folder.rpartition("/")[2] or source.root_name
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


def rank(candidate: Candidate) -> int:
    """Lower is nearer to the original: agents' dot-folders and plugins tend to hold mirrors."""
    if candidate.folder.startswith("skills/"):
        return 0
    if any(part.startswith(".") for part in candidate.folder.split("/")):
        return 3
    return 2 if candidate.plugin is None else 1


def settle_names(source: Source, candidates: list[Candidate]) -> None:
    """Leave at most one offered skill under each name."""
    rivals: dict[str, list[Candidate]] = {}
    for candidate in sorted(candidates, key=_preference):
        if candidate.status == "offered":
            rivals.setdefault(fold(candidate.name), []).append(candidate)
    groups = [_distinct(source, group) for group in rivals.values()]
    holders = {fold(group[0].name): group[0] for group in groups if len(group) == 1}
    for candidate in (each for group in groups if len(group) > 1 for each in group):
        choices = (safe_name(candidate.folder_name, candidate.name), candidate.name)
        free = next((name for name in choices if fold(name) not in holders), None)
        if free is None:
            candidate.set_aside(
                "clash",
                f"{holders[fold(candidate.name)].path} is also called '{candidate.name}'",
                f"To install this one, add --skill {candidate.path} --as NEW-NAME",
            )
        else:
            candidate.name = free
            holders[fold(free)] = candidate


def _preference(candidate: Candidate) -> tuple[int, bool, int, str]:
    named_as_folder = candidate.name == safe_name(candidate.folder_name)
    return rank(candidate), not named_as_folder, candidate.folder.count("/"), candidate.folder


def _distinct(source: Source, group: list[Candidate]) -> list[Candidate]:
    """Of skills that want one name, those that are neither copies nor outranked."""
    best = [each for each in group if rank(each) == rank(group[0])]
    kept: dict[object, Candidate] = {}
    for candidate in best:
        original = kept.setdefault(_identity(source, candidate) if best[1:] else None, candidate)
        if original is not candidate:
            candidate.set_aside("duplicate", f"identical to {original.path}")
    for candidate in group[len(best) :]:
        candidate.set_aside("duplicate", f"outranked by {group[0].path}")
    return list(kept.values())


def _identity(source: Source, candidate: Candidate) -> object:
    """Equal for identical copies. Git's ids tell without fetching anything."""
    files = dict(source.below(source.resolve(candidate.folder) or ""))
    if all(node.content_id() and node.kind == "file" for node in files.values()):
        return frozenset((path, node.content_id()) for path, node in files.items())
    try:
        return digest(source.load(candidate.folder).tree)
    except SkillError:
        return candidate.folder
