"""Reading and ranking a source's skills without installing them."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import Tree, join
from skillctl.base.hints import command
from skillctl.base.names import did_you_mean
from skillctl.base.results import Problem
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.health.examine import problems_of
from skillctl.engine.health.project import open_project
from skillctl.engine.health.targets import Target
from skillctl.engine.needs.detect import SkillNeeds, find_needs
from skillctl.engine.needs.status import NeedChecker, NeedStatus
from skillctl.engine.resolve.resolver import TargetStore, select
from skillctl.engine.resolve.selection import Choice, sort_set_aside
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.resolve.sources import open_sources
from skillctl.formats.header import read_body
from skillctl.formats.source.spec import spell_pick
from skillctl.search.index import Searchable, namesake
from skillctl.search.router import Match, Router
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.store import Store


class SkillPreview:
    """A skill as it would be installed."""

    def __init__(self, location: SkillLocation, name: str) -> None:
        self.location, self.name = location, name
        self.source = location.siblings.source

    @cached_property
    def files(self) -> Tree:
        tree, warnings = self.source.load(self.location.folder)
        for warning in warnings:
            report.warn("odd-content", f"{self.name}: {warning}")
        return tree

    @property
    def entry(self) -> Entry:
        spec, path = self.location.spec, self.location.folder or "."
        return Entry(
            spec.location, spec.ref, path, self.source.commit, digest(self.files), tag=spec.tag
        )

    def read(self, path: str) -> bytes:
        files = {name: node for name, node in self.files.items() if node.kind == "file"}
        if (node := files.get(posixpath.normpath(path.replace("\\", "/")))) is None:
            hint = did_you_mean(path, files, f"It has {report.some(sorted(files))}.")
            raise SkillError("not-found", f"the skill has no file '{path}'", hint)
        return node.read()

    def findings(self, store: Store) -> list[Problem]:
        target = Target(self.name, self.location.folder or ".", lambda: self.files, on_disk=False)
        with open_project(store, "audit", ("audit",), [target]) as project:
            return problems_of(project)

    def needs(self, store: Store) -> list[NeedStatus]:
        """Say which needs the store and the machine meet already."""
        checker = NeedChecker(store, read_lock(store.root / LOCK).skills, {self.name: self.files})
        needs = find_needs(self.files, self.location)
        others = [each for each in needs if (each.kind, each.name) != ("skill", self.name)]
        return checker.statuses(SkillNeeds(self.name, others, self.location))

    def sibling_for(self, status: NeedStatus) -> "SkillPreview | None":
        """Give the skill that `install` would bring along to meet this need."""
        if status.met or not status.required:
            return None
        folder = self.location.folder_of(status.need)
        return SkillPreview(self.location._replace(folder=folder), status.name) if folder else None


@contextmanager
def previews(
    store: Store, typed: Sequence[str], most: int = limits.SKILLS_WITHOUT_ASKING
) -> Iterator[list[SkillPreview]]:
    """Open the skills that `install` would take from these sources, unless they are too many."""
    with fetcher_for(store) as fetcher:
        opened = open_sources(store, fetcher, typed)
        selection = select(opened, prefetch_up_to=most, target=TargetStore(store, fetcher))
        if len(selection.chosen) == 1:
            store.whitelist.require(selection.chosen[0].candidate.name)
        selection.hide_what_is_outside(store)
        if not selection.chosen:
            sort_set_aside(selection.set_aside)
            hint = f"{command('install SOURCE --list')} shows what a source offers."
            raise SkillError("no-skills", "the source has no skill that can be read", hint)
        if len(selection.chosen) > most:
            raise _too_many(selection.chosen)
        siblings = cache(Siblings)
        selection.prefetch()
        yield [
            SkillPreview(SkillLocation(spec, siblings(source), skill.folder), skill.name)
            for (spec, source), skill, _ in selection.chosen
        ]


def _too_many(chosen: list[Choice]) -> SkillError:
    (spec, _), first, _ = chosen[0]
    names = report.some([each.candidate.name for each in chosen])
    holder = f"{spec.location}@{spec.skill}" if spec.skill else spec.location
    return SkillError(
        "too-many-skills",
        f"{holder} has {len(chosen):,} skills: {names}",
        f"Name one, as in {spell_pick(spec, first.name)}.",
    )


def rank_sources(
    store: Store, typed: Sequence[str], query: str, limit: int, tags: Iterable[str], semantic: bool
) -> list[tuple[Match, Choice]]:
    with fetcher_for(store) as fetcher:
        selection = select(open_sources(store, fetcher, typed), prefetch_up_to=0)
        selection.hide_what_is_outside(store)
        choices, documents = {}, []
        seen: Counter[str] = Counter()
        for choice in selection.chosen:
            name, header = choice.candidate.name, choice.candidate.header
            if header is not None:
                key = namesake(name, seen[name])
                choices[key] = choice
                documents.append(Searchable(key, header, "", partial(body_in, choice)))
                seen[name] += 1
        matches = Router(None).route(documents, query, limit, tags, (), semantic)
    return [(match, choices[match.name]) for match in matches]


def body_in(choice: Choice) -> str:
    """Read a skill's instructions. A web index lists no files, and so has none to give."""
    source, skill = choice.opened.source, choice.candidate
    file = skill.header.file if skill.header else ""
    path = source.resolve(join(skill.folder, file)) if file else None
    return read_body(file, source.nodes[path].read()) if path else ""
