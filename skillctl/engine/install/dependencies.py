"""Installing the skills that other skills require, from the same source and in the same change."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.hashes import digest
from skillctl.base.hints import command
from skillctl.base.results import Record, Skipped, internal
from skillctl.engine.install.place import (
    PreparedSkill,
    check_name_is_free,
    gains_bundle,
    is_installed,
    put,
)
from skillctl.engine.install.prepare import warn_of_content
from skillctl.engine.needs.detect import SkillNeeds, find_needs
from skillctl.engine.needs.reader import merged
from skillctl.engine.needs.status import NeedChecker, NeedStatus
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.formats.source.canonical import same_source
from skillctl.sources.discovery import Candidate
from skillctl.sources.source import Source
from skillctl.store import lookup
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

# A source, and a folder in it.
_Key = tuple[int, str]


class Dependency(NamedTuple):
    prepared: PreparedSkill
    skill_needs: SkillNeeds


class InstalledSkill(Record):
    name: str
    # Its folder in the source.
    path: str
    # Only for a skill that came as a dependency.
    required_by: Sequence[str] = ()
    # Only for a skill from a zip that names its origin: the source that it now follows.
    origin: str | None = None
    tag: str | None = internal(default=None)


class PlannedDependencies(NamedTuple):
    """What a plan makes of the dependencies."""

    placed: list[Dependency]
    skills: list[InstalledSkill]
    left_out: list[Skipped]


class Dependencies:
    """Fetches what some skills require, before the store is locked; then plans for it."""

    def __init__(
        self,
        store: Store,
        prepare: Callable[[SkillLocation, Candidate], PreparedSkill],
        is_excepted: Callable[[SkillLocation, Candidate], bool],
    ) -> None:
        self._store, self._prepare, self._is_excepted = store, prepare, is_excepted
        # Each with the reason, if it cannot come.
        self._fetched: dict[_Key, Dependency | str] = {}

    @property
    def prepared_skills(self) -> list[PreparedSkill]:
        return [each.prepared for each in self._fetched.values() if isinstance(each, Dependency)]

    def fetch_for(self, asked: list[SkillNeeds]) -> None:
        seen = {_key(each.location) for each in asked if each.location}
        wave = asked
        while wave:
            locations = {_key(location): location for each in wave for location in _required(each)}
            new = [location for key, location in locations.items() if key not in seen]
            seen.update(locations)
            for siblings in {location.siblings for location in new}:
                # Only a head start: a failure is met again below, skill by skill.
                try:
                    siblings.source.prefetch(h.folder for h in new if h.siblings is siblings)
                except SkillError as error:
                    report.debug(f"the required skills are fetched one by one: {error.message}")
            fetched = {_key(location): self._fetch(location) for location in new}
            self._fetched |= fetched
            wave = [each.skill_needs for each in fetched.values() if isinstance(each, Dependency)]

    def _fetch(self, location: SkillLocation) -> Dependency | str:
        try:
            with os_errors():
                candidate = location.siblings.candidate(location.folder)
                if candidate.header is None:
                    return candidate.reason
                if not self._store.whitelist.allows(candidate.name, location.spec.location):
                    return "it is outside the whitelist"
                if self._is_excepted(location, candidate):
                    return "--except names it"
                prepared = self._prepare(location, candidate)
                # A file that cannot be read must fail here, and not in the middle of the change.
                digest(prepared.files)
        except SkillError as error:
            return error.message
        return Dependency(prepared, needs_of(prepared, location, candidate))

    def place(self, plan: Plan, asked: list[SkillNeeds]) -> PlannedDependencies:
        """Add to the plan what `asked` requires. One that is left out brings nothing in turn."""
        required_by: dict[_Key, list[str]] = {}
        placed: dict[_Key, Dependency] = {}
        reasons: dict[_Key, str] = {}
        pending = list(asked)
        for skill_needs in pending:
            for key in dict.fromkeys(map(_key, _required(skill_needs))):
                is_new = key not in required_by
                required_by.setdefault(key, []).append(skill_needs.name)
                if not is_new or (each := self._fetched.get(key)) is None:
                    continue
                if isinstance(each, str):
                    reasons[key] = each
                    continue
                try:
                    if _place_dependency(plan, each):
                        placed[key] = each
                    if key in placed or not _is_other_version(plan, each.prepared):
                        pending.append(each.skill_needs)
                except SkillError as error:
                    reasons[key] = error.message
        skills = [
            InstalledSkill(name=each.prepared.name, path=key[1], required_by=required_by[key])
            for key, each in placed.items()
        ]
        left_out = [
            Skipped(path=key[1], message=f"needed by {report.some(required_by[key], 3)}, but {why}")
            for key, why in reasons.items()
        ]
        return PlannedDependencies(list(placed.values()), skills, left_out)


def needs_of(prepared: PreparedSkill, location: SkillLocation, candidate: Candidate) -> SkillNeeds:
    """Read an arriving skill's needs. A bundle has its files, but still requires its skills."""
    needs = find_needs(prepared.plain or prepared.files, location, candidate.header)
    if prepared.plain:
        skills = [
            each._replace(path="") for each in needs if each.kind == "skill" and each.required
        ]
        needs = merged([*skills, *find_needs(prepared.files, location, candidate.header)])
    return SkillNeeds(prepared.name, needs, location)


def _key(location: SkillLocation) -> _Key:
    return id(location.siblings.source), location.folder


def _required(skill_needs: SkillNeeds) -> Iterator[SkillLocation]:
    for need in skill_needs.needs:
        if (
            need.required
            and skill_needs.location
            and (folder := skill_needs.location.folder_of(need))
        ):
            yield skill_needs.location._replace(folder=folder)


def _place_dependency(plan: Plan, dependency: Dependency) -> bool:
    """Plan for one dependency, unless it is there already. Raises if it has to be left out."""
    prepared, location = dependency.prepared, dependency.skill_needs.location
    assert location is not None
    name, holder = prepared.name, plan.holder_of(prepared.name)
    locked = plan.lock.skills.get(holder or "")
    entry = prepared.entry and prepared.entry._replace(dependency=True)
    if locked and same_source(locked.source, location.spec.location):
        if holder != name or not gains_bundle(plan, prepared, locked):
            return False
        entry = entry and entry._replace(dependency=locked.dependency)
    elif holder and prepared.entry is None and is_installed(plan, prepared, None, holder, False):
        return False
    else:
        check_name_is_free(plan, name)
        _check_not_put_aside(plan, name, location)
    put(plan, prepared._replace(entry=entry))
    return True


def _is_other_version(plan: Plan, prepared: PreparedSkill) -> bool:
    """Whether the installed skill differs from the fetched one, whose needs are then not its."""
    locked = plan.lock.skills.get(prepared.name)
    fetched = [prepared.upstream, prepared.plain] if prepared.plain else [prepared.upstream]
    return locked is not None and locked.digest not in map(digest, fetched)


def _check_not_put_aside(plan: Plan, name: str, location: SkillLocation) -> None:
    """Refuse to bring a skill again that the user has renamed or archived."""
    for other, entry in plan.lock.skills.items():
        if entry.folder == location.folder and same_source(entry.source, location.spec.location):
            raise SkillError("name-taken", f"it is installed as {other}")
    if any(each.name == name for each in lookup.archives(plan.store)):
        raise SkillError("name-taken", f"it is archived; {command('unarchive', name)} restores it")


def needs_of_all(loaded: list[tuple[Choice, PreparedSkill]]) -> list[SkillNeeds]:
    arriving: dict[Source, list[Candidate]] = {}
    for choice, _ in loaded:
        arriving.setdefault(choice.opened.source, []).append(choice.candidate)
    siblings = {source: Siblings(source, each) for source, each in arriving.items()}
    all_needs = []
    for done, (((spec, source), candidate, _), prepared) in enumerate(loaded):
        report.progress("Reading needs", done, len(loaded))
        location = SkillLocation(spec, siblings[source], candidate.folder)
        all_needs.append(needs_of(prepared, location, candidate))
    return all_needs


def conclude(plan: Plan, asked: list[SkillNeeds], brought: PlannedDependencies) -> list[NeedStatus]:
    """Warn of what was left out or broke, and return the needs that the plan leaves unmet.

    It goes by the plan and not by the disk, so a dry run gets the same answer.
    """
    warn_of_content([each.prepared for each in brought.placed])
    for each in brought.left_out:
        report.warn("dependency-left-out", f"left out {each.path}: {each.message}")
    all_needs = [
        *{each.name: each for each in asked}.values(),
        *(e.skill_needs for e in brought.placed),
    ]
    trees = {each.name: each.files for each in plan.arrivals.values()}
    entries = plan.lock.skills | {
        name: pending.entry for name, pending in plan.pending_entries.items()
    }
    unmet = NeedChecker(plan.store, entries, trees).unmet(all_needs)
    refused = {each.path.rpartition("/")[2] for each in brought.left_out}
    for status in unmet:
        # Its warning has said why installing it will not do.
        if status.name in refused:
            status.pick = None
    return unmet
