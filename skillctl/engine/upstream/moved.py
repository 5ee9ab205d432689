"""Recognising a skill that its source has renamed or moved."""

import re
from array import array
from collections.abc import Collection
from functools import cached_property

from skillctl.base.errors import ignoring
from skillctl.base.filetree.nodes import Tree, join
from skillctl.base.names import safe_name
from skillctl.formats.header import main_file, read_body, read_header
from skillctl.formats.model import HEADER_FILES, Header
from skillctl.sources.discovery import Candidate, discover, rank
from skillctl.sources.marketplace.manifests import read_plugins
from skillctl.sources.skill_folders import is_fixture
from skillctl.sources.source import Source
from skillctl.store.lockfile import Entry

# Shorter texts can be alike by chance.
_LEAST_PHRASES = 8


class SourceSkills:
    """The skills in one version of a source, read when they are first asked for."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._phrases: dict[str, Collection[int]] = {}

    @cached_property
    def candidates(self) -> list[Candidate]:
        return discover(self.source)

    @cached_property
    def offered(self) -> list[Candidate]:
        return [each for each in self.candidates if each.status == "offered"]

    def phrases(self, skill: Candidate) -> Collection[int]:
        assert skill.header is not None
        if skill.folder not in self._phrases:
            path = self.source.resolve(join(skill.folder, skill.header.file))
            node = self.source.nodes.get(path or "") if skill.header.file else None
            found = _phrases(skill.header, node.read() if node else b"")
            # Thousands of sets would take ten times the room.
            self._phrases[skill.folder] = array("q", found)
        return self._phrases[skill.folder]

    def distance(self, phrases: set[int], skill: Candidate) -> float:
        """How unlike a skill is to a text: 0 with the same phrases, and 1 with none in common."""
        others = self.phrases(skill)
        return 1 - 2 * len(phrases.intersection(others)) / (len(phrases) + len(others))


def _phrases(header: Header, content: bytes) -> set[int]:
    """Hash each run of three words in a skill's description and instructions."""
    words = re.findall(r"\w+", f"{header.description} {read_body(header.file, content)}".lower())
    return set(map(hash, zip(words, words[1:], words[2:], strict=False)))


def has_skill(source: Source, folder: str) -> bool:
    if (advertised := source.advertised()) is not None:
        return folder in advertised
    real = source.resolve(folder)
    if real is None:
        return False
    files = [path for path, _ in source.below(real) if path.lower() in HEADER_FILES]
    # A link that was left behind and leads nowhere must not hide where the skill went.
    return main_file([name for name in files if source.resolve(join(folder, name))]) is not None


def moved_to(
    stored_name: str, entry: Entry, old: Tree, old_source: Tree, offers: list[Candidate]
) -> Candidate | None:
    """Find the folder, new since the locked version, whose skill or own name is the old one."""
    folder_name = entry.folder.rpartition("/")[2]
    name = folder_name if entry.renamed else stored_name
    with ignoring("invalid-skill", "limit"):
        name = safe_name(read_header(old).name, name)
    found = []
    for each in offers:
        if each.header is None or each.status == "nested":
            continue
        if each.status == "fixture" and not is_fixture(entry.folder):
            continue
        has_name = safe_name(each.header.name, each.folder_name) == name
        is_new = join(each.folder, each.header.file) not in old_source
        if is_new and (has_name or each.folder_name == folder_name):
            found.append(each)
    return min(found, key=lambda each: (each.name != name, rank(each), each.folder), default=None)


def renamed_to(
    entry: Entry, old: Tree, before: SourceSkills | None, now: SourceSkills, locked: set[str]
) -> tuple[Candidate | None, bool]:
    """Find what a skill was renamed to, and say whether that is a guess from its text."""
    former = safe_name(read_header(old).name, entry.folder.rpartition("/")[2])
    renames = read_plugins(now.source).renames
    if renames and before and former not in renames:
        former = _plugin_of_one(entry, before) or former
    if former in renames:
        return _declared(former, renames, now), False
    return _most_alike(entry, old, before, now, locked), True


def _most_alike(
    entry: Entry, old: Tree, before: SourceSkills | None, now: SourceSkills, locked: set[str]
) -> Candidate | None:
    """Find the one new skill that has clearly the old one's text.

    Without the source as it was `before`, any skill that is not among the `locked` paths is new.
    """
    header = read_header(old)
    # A site's index has only the descriptions, and each body would be a download.
    is_index = now.source.advertised() is not None
    phrases = _phrases(header, b"" if is_index else old[header.file].read())
    if before:
        new = [each for each in now.offered if not has_skill(before.source, each.folder)]
    else:
        new = [each for each in now.offered if each.path not in locked]
    if not new or len(phrases) < _LEAST_PHRASES:
        return None
    best = min(new, key=lambda each: now.distance(phrases, each))
    # Skills from one template are all alike, so the pair must be twice as close as any other.
    limit = 2 * now.distance(phrases, best)
    if limit >= 1 or any(now.distance(phrases, e) <= limit for e in now.offered if e is not best):
        return None
    if before:
        theirs = set(now.phrases(best))
        name = safe_name(header.name)
        others = (e for e in before.offered if e.folder != entry.folder and e.name != name)
        if any(before.distance(theirs, each) <= limit for each in others):
            return None
    return best


def _plugin_of_one(entry: Entry, before: SourceSkills) -> str | None:
    """Name the plugin whose only skill this was. Only then is its rename the skill's too."""
    plugin = next((each.plugin for each in before.offered if each.folder == entry.folder), None)
    return plugin if sum(each.plugin == plugin for each in before.offered) == 1 else None


def _declared(former: str, renames: dict[str, str | None], now: SourceSkills) -> Candidate | None:
    """Follow a marketplace's renames, to a skill or to a plugin that has only one."""
    name: str | None = former
    unused = dict(renames)
    while name in unused:
        name = unused.pop(name)
    named = [each for each in now.offered if each.name == name]
    found = named or [each for each in now.offered if name and each.plugin == name]
    return found[0] if len(found) == 1 else None
