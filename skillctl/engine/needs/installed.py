"""The needs of skills that are in the store. It needs no network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import DiskFile
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import arguments_for
from skillctl.base.ignored import is_unshareable
from skillctl.base.results import Problem, skill_problem
from skillctl.base.stamps import take_stamps
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.needs.detect import SkillNeeds, find_needs, find_needs_among
from skillctl.engine.needs.status import NeedChecker, NeedStatus, described
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.upstream.locked import locked_source, spec_of
from skillctl.formats.needs import paths
from skillctl.formats.needs.model import NameSet, Need
from skillctl.formats.needs.python import is_binding
from skillctl.sources.fetcher import Fetcher
from skillctl.store.files import stored_tree
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.stat_cache import StatCache
from skillctl.store.store import Store

_NOUNS = {"variable": "the variable", "python": "the Python package"}


class StoredNeeds:
    """A skill's source tells names and paths from other words, so it is read if it is cached."""

    def __init__(self, store: Store, fetcher: Fetcher, stat_cache: StatCache | None = None) -> None:
        self._store, self._fetcher, self._stat_cache = store, fetcher, stat_cache
        self._editions: dict[object, str | None] = {}
        self._entries = read_lock(store.root / LOCK).skills
        self._checker = NeedChecker(store, self._entries)
        self._siblings: dict[tuple[str, str | None], Siblings | None] = {}

    @cached_property
    def _names(self) -> NameSet:
        return NameSet([*self._store.skill_names(self._entries), *self._checker.archived])

    def statuses(self, name: str) -> list[NeedStatus]:
        return self._checker.statuses(self.skill_needs(name))

    def unmet_in_store(self) -> list[NeedStatus]:
        """List what is required and missing. While nothing changes, no git source is opened."""
        names, stat_cache = self._store.skill_names(), self._stat_cache
        from_git = [name for name in names if (e := self._entries.get(name)) and e.commit]
        work_out = partial(self._open_questions, from_git)
        rows = (
            stat_cache.of_store("needs", self._circumstances(), work_out)
            if stat_cache
            else work_out()
        )
        rows = rows + self._open_questions(sorted(set(names).difference(from_git)))
        unmet = []
        for name, fields, hint in sorted(rows, key=lambda row: row[0]):
            need = Need._make(fields)
            if hint is None:
                unmet += self._checker.unmet([SkillNeeds(name, [need])])
            else:
                unmet.append(described(name, need, hint))
        return unmet

    def _open_questions(self, names: list[str]) -> list[tuple[str, tuple[Any, ...], str | None]]:
        """List the missing skills and files with their hints, and what the machine must have."""
        rows = []
        for done, name in enumerate(names):
            report.progress("Reading needs", done, len(names))
            for each in self._checker.statuses(self._requirer(name)):
                is_of_store = each.kind in ("skill", "file")
                if not (each.met and is_of_store):
                    rows.append((name, tuple(each.need), each.hint if is_of_store else None))
        return rows

    def _requirer(self, name: str) -> SkillNeeds:
        """Give a skill with its required needs, cached if it and its source are unchanged."""

        def read() -> list[tuple[Any, ...]]:
            return [tuple(each) for each in self.skill_needs(name).needs if each.required]

        entry, stat_cache = self._entries.get(name), self._stat_cache
        if stat_cache and (edition := self._edition_of(entry)):
            rows = stat_cache.of_skill(name, "needs", (edition, entry and entry.path), read)
        else:
            rows = read()
        return SkillNeeds(
            name, list(map(Need._make, rows)), self._location(entry) if entry else None
        )

    def _edition_of(self, entry: Entry | None) -> str | None:
        """Name the state of all that a skill's needs are read against. None if nothing can."""
        key = entry and (entry.source, entry.commit)
        if key not in self._editions:
            location = self._location(entry) if entry else None
            if location is None:
                self._editions[key] = userdirs.key_for(*sorted(self._names))
            elif commit := location.siblings.source.commit:
                self._editions[key] = userdirs.key_for(commit, *_cached_packs())
            else:
                self._editions[key] = _stamp_of_listing(location.siblings.source.nodes)
        return self._editions[key]

    def _circumstances(self) -> object:
        """All that needs rest on, beside the skills' files: the store, and what git has cached."""
        store, packs = self._store, _cached_packs()
        entries = userdirs.key_for(*((name, *e[:-1]) for name, e in self._entries.items()))
        # Hints spell commands and paths from the current folder.
        choices = (
            store.whitelist.patterns,
            sorted(store.disabled()),
            store.flags,
            str(userdirs.current_folder()),
        )
        return entries, packs, choices, store.every_folder(archived=True)

    def skill_needs(self, name: str, tree: Tree | None = None) -> SkillNeeds:
        """Read a skill's needs, from its folder unless `tree` has its files."""
        entry = self._entries.get(name)
        location = self._location(entry) if entry else None
        try:
            tree = tree or stored_tree(self._store, self._store.root / name, is_unshareable)
        except OSError:
            return SkillNeeds(name, [], location)
        needs = find_needs(tree, location) if location else find_needs_among(tree, self._names)
        return SkillNeeds(name, [each for each in needs if each[:2] != ("skill", name)], location)

    def doubts(self, name: str, statuses: list[NeedStatus]) -> list[str]:
        """List what a bundled skill may still lack, since bundling follows only written paths."""
        if name not in self._entries or not self._entries[name].bundled:
            return []
        tree = stored_tree(self._store, self._store.root / name, is_unshareable)
        scripts = [f for f, n in tree.items() if is_binding(f) and paths.computes_paths(f, n)]
        named = [each.name for each in statuses if each.kind == "file" and not each.met]
        return [*named, *(f"what {file} looks for" for file in sorted(scripts))]

    def required_skills(self, name: str, *, by_link: bool = True) -> set[str]:
        """The skills in the store that a skill requires, with or without those that it links to."""
        skill_needs = self.skill_needs(name)
        required = [each for each in skill_needs.needs if each.kind == "skill" and each.required]
        required = [each for each in required if by_link or each.basis != "link"]
        statuses = self._checker.statuses(skill_needs._replace(needs=required))
        return {each.met_by for each in statuses if each.met_by}

    def _location(self, entry: Entry) -> SkillLocation | None:
        key = (entry.source, entry.commit)
        if key not in self._siblings:
            self._siblings[key] = None
            with suppress(SkillError, OSError):
                self._siblings[key] = Siblings(locked_source(self._store, self._fetcher, entry))
        siblings = self._siblings[key]
        return (
            SkillLocation(spec_of(self._store, entry), siblings, entry.folder) if siblings else None
        )


def _cached_packs() -> list[str]:
    """List what git has cached, since a source is read only as far as it is here."""
    return sorted(map(str, (userdirs.cache_dir() / "git").glob("*/objects/pack/*.pack")))


def _stamp_of_listing(nodes: Tree) -> str | None:
    """Stamp a source that is a folder. None for any other, or if a file has only just changed."""
    files = [node for node in nodes.values() if node.kind == "file"]
    on_disk = [node.location for node in files if isinstance(node, DiskFile)]
    if len(on_disk) < len(files) or not (stamps := take_stamps(on_disk)):
        return None
    others = {path: node.read() for path, node in nodes.items() if node.kind != "file"}
    return userdirs.key_for(stamps, others)


@contextmanager
def stored_needs(store: Store, stat_cache: StatCache | None = None) -> Iterator[StoredNeeds]:
    with fetcher_for(store, offline=True) as fetcher:
        yield StoredNeeds(store, fetcher, stat_cache)


def need_problems(
    store: Store, is_error: Callable[[NeedStatus], bool], stat_cache: StatCache | None = None
) -> Iterator[Problem]:
    """Yield a problem for each required thing that is missing, however many skills need it."""
    groups: dict[tuple[str, str, bool], list[NeedStatus]] = {}
    with stored_needs(store, stat_cache) as needs:
        for each in needs.unmet_in_store():
            groups.setdefault((each.kind, each.name, is_error(each)), []).append(each)
    for (kind, name, fails), group in groups.items():
        first = max(group, key=lambda each: each.declared)
        skills, hint = report.some([each.skill for each in group], 3), first.hint
        noun = "the system" if first.need.basis == "system" else _NOUNS.get(kind, f"the {kind}")
        one, many = ("needs", "need") if first.declared else ("seems to need", "seem to need")
        message = f"{skills} {many if len(group) > 1 else one} {noun} {name}"
        if fails:
            remove = store.command("remove", *arguments_for([each.skill for each in group]))
            hint = f"{hint} Or do without: {remove}."
        severity = "error" if fails else "warning"
        problem = skill_problem("unmet-need", severity, store.root / first.skill, message, hint)
        problem.need = first.need
        yield problem
