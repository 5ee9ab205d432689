"""Recognising a skill that its source has renamed or moved."""

from collections import Counter, defaultdict
from functools import cached_property

from skillctl.base.errors import ignoring
from skillctl.base.filetree.nodes import Node, Tree, join
from skillctl.base.names import safe_name
from skillctl.formats.header import main_file, read_header
from skillctl.formats.model import HEADER_FILES
from skillctl.sources.discovery import Candidate, discover, rank
from skillctl.sources.marketplace.manifests import read_plugins
from skillctl.sources.skill_folders import is_fixture
from skillctl.sources.source import Source
from skillctl.store.lockfile import Entry

# Fewer lines can be alike by chance.
_LEAST_LINES = 5


class SourceSkills:
    """The skills in one version of a source. Each index is built once, when first asked for."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def candidates(self) -> list[Candidate]:
        return discover(self.source)

    @cached_property
    def by_name(self) -> dict[str, list[Candidate]]:
        """The skills by their own name, and by their folder's."""
        found = defaultdict(list)
        for each in self.candidates:
            if each.header and each.status != "nested":
                for name in {safe_name(each.header.name, each.folder_name), each.folder_name}:
                    found[name].append(each)
        return found

    @cached_property
    def by_plugin(self) -> dict[str | None, list[Candidate]]:
        found = defaultdict(list)
        for each in self.candidates:
            if each.status == "offered":
                found[each.plugin].append(each)
        return found

    @cached_property
    def by_line(self) -> dict[int, Candidate | None]:
        """The skill that has each line. None is for a line that several have, as of a template."""
        found: dict[int, Candidate | None] = {}
        for each in self.candidates:
            if each.status == "offered" and each.header and each.header.file:
                path = self.source.resolve(join(each.folder, each.header.file)) or ""
                for line in _lines(self.source.nodes[path]):
                    found[line] = None if line in found else each
        return found


def _lines(file: Node) -> set[int]:
    return {hash(text) for line in file.read().splitlines() if (text := line.strip())}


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
    stored_name: str, entry: Entry, old: Tree, before: SourceSkills | None, now: SourceSkills
) -> Candidate | None:
    """Find the folder, new since the locked version, whose skill or own name is the old one."""
    folder_name = entry.folder.rpartition("/")[2]
    name = folder_name if entry.renamed else stored_name
    with ignoring("invalid-skill", "limit"):
        name = safe_name(read_header(old).name, name)
    found = []
    for each in (*now.by_name[name], *now.by_name[folder_name]):
        is_stray = each.status == "fixture" and not is_fixture(entry.folder)
        if not (is_stray or (before and has_skill(before.source, each.folder))):
            found.append(each)
    return min(found, key=lambda each: (each.name != name, rank(each), each.folder), default=None)


def renamed_to(
    entry: Entry,
    old: Tree,
    before: SourceSkills | None,
    now: SourceSkills,
    locked: set[tuple[str, str]],
) -> tuple[Candidate | None, bool]:
    """Find what a skill was renamed to, and say whether that is a guess from its text.

    Without the source as it was `before`, a skill is new unless its source and path are `locked`.
    """
    header = read_header(old)
    former = safe_name(header.name, entry.folder.rpartition("/")[2])
    renames = read_plugins(now.source).renames
    if renames and before and former not in renames:
        # A plugin's rename is its skill's too, if it has only one.
        plugin = next((e.plugin for e in before.by_name[former] if e.folder == entry.folder), None)
        former = plugin if plugin and len(before.by_plugin[plugin]) == 1 else former
    if former in renames:
        return _declared(former, renames, now), False
    # On a site, each skill's text would be a download.
    heir = None if now.source.advertised() else _heir(_lines(old[header.file]), before, now)
    if heir is None:
        return None, True
    is_old = (
        has_skill(before.source, heir.folder) if before else (entry.source, heir.path) in locked
    )
    return None if is_old else heir, True


def _heir(lines: set[int], before: SourceSkills | None, now: SourceSkills) -> Candidate | None:
    """Find the skill that alone has most of the lines that the old one alone had."""
    own = [line for line in lines if before is None or before.by_line.get(line, True)]
    heirs = [skill for line in own if (skill := now.by_line.get(line))]
    for folder, shared in Counter(each.folder for each in heirs).most_common(1):
        if shared >= _LEAST_LINES and shared > len(own) / 2:
            return next(each for each in heirs if each.folder == folder)
    return None


def _declared(former: str, renames: dict[str, str | None], now: SourceSkills) -> Candidate | None:
    """Follow a marketplace's renames, to a skill or to a plugin that has only one."""
    name: str | None = former
    seen = set()
    while name in renames and name not in seen:
        seen.add(name)
        name = renames[name]
    if name is None:
        return None
    named = [each for each in now.by_name[name] if each.name == name and each.status == "offered"]
    found = named or now.by_plugin[name]
    return found[0] if len(found) == 1 else None
