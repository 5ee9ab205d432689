"""Installing the skills that other skills require, from the same source and in the same change."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.hashes import digest
from skillctl.base.names import fold
from skillctl.base.results import Record, Skipped
from skillctl.engine.install.place import (
    Delivery,
    check_name_is_free,
    gains_bundle,
    is_installed,
    take_in,
)
from skillctl.engine.install.prepare import warn_of_content
from skillctl.engine.needs.detect import Needer, find_needs
from skillctl.engine.needs.status import NeedStatus, Stock
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.resolve.siblings import Home, Siblings
from skillctl.formats.needs.reader import merged
from skillctl.formats.source.spec import same_source
from skillctl.sources.discovery import Candidate
from skillctl.sources.source import Source
from skillctl.store import lookup
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

# A source, and a folder in it.
_Key = tuple[int, str]


class Dependency(NamedTuple):
    delivery: Delivery
    needer: Needer


class InstalledSkill(Record):
    name: str
    # Its folder in the source.
    path: str
    # Only for a skill that came as a dependency.
    required_by: Sequence[str] = ()
    # Only for a skill from a zip that names its origin: the source that it now follows.
    origin: str | None = None


class Brought(NamedTuple):
    """What a plan makes of the dependencies."""

    placed: list[Dependency]
    skills: list[InstalledSkill]
    left_out: list[Skipped]


class Dependencies:
    """Fetches what some skills require, before the store is locked; then plans for it."""

    def __init__(
        self,
        store: Store,
        deliver: Callable[[Home, Candidate], Delivery],
        is_excepted: Callable[[Home, Candidate], bool],
    ) -> None:
        self._store, self._deliver, self._is_excepted = store, deliver, is_excepted
        # Each with the reason, if it cannot come.
        self._fetched: dict[_Key, Dependency | str] = {}

    @property
    def deliveries(self) -> list[Delivery]:
        return [each.delivery for each in self._fetched.values() if isinstance(each, Dependency)]

    def fetch_for(self, asked: list[Needer]) -> None:
        seen = {_key(each.home) for each in asked if each.home}
        wave = asked
        while wave:
            homes = {_key(home): home for each in wave for home in _required(each)}
            new = [home for key, home in homes.items() if key not in seen]
            seen.update(homes)
            for siblings in {home.siblings for home in new}:
                # Only a head start: a failure is met again below, skill by skill.
                with suppress(SkillError):
                    siblings.source.prefetch(h.folder for h in new if h.siblings is siblings)
            fetched = {_key(home): self._fetch(home) for home in new}
            self._fetched |= fetched
            wave = [each.needer for each in fetched.values() if isinstance(each, Dependency)]

    def _fetch(self, home: Home) -> Dependency | str:
        try:
            with os_errors():
                candidate = home.siblings.candidate(home.folder)
                if candidate.header is None:
                    return candidate.reason
                if not self._store.whitelist.allows(candidate.name, home.spec.location):
                    return "it is outside the whitelist"
                if self._is_excepted(home, candidate):
                    return "--except names it"
                delivery = self._deliver(home, candidate)
                # A file that cannot be read must fail here, and not in the middle of the change.
                digest(delivery.files)
        except SkillError as error:
            return error.message
        return Dependency(delivery, needer_of(delivery, home, candidate))

    def place(self, plan: Plan, asked: list[Needer]) -> Brought:
        """Add to the plan what `asked` requires. One that is left out brings nothing in turn."""
        taken = {fold(each.name) for each in asked}
        required_by: dict[_Key, list[str]] = {}
        placed: dict[_Key, Dependency] = {}
        reasons: dict[_Key, str] = {}
        pending = list(asked)
        for needer in pending:
            for key in dict.fromkeys(map(_key, _required(needer))):
                is_new = key not in required_by
                required_by.setdefault(key, []).append(needer.name)
                if not is_new or (each := self._fetched.get(key)) is None:
                    continue
                if isinstance(each, str):
                    reasons[key] = each
                    continue
                try:
                    if _place_dependency(plan, each, taken):
                        placed[key] = each
                    if key in placed or not _is_other_version(plan, each.delivery):
                        pending.append(each.needer)
                except SkillError as error:
                    reasons[key] = error.message
        skills = [
            InstalledSkill(name=each.delivery.name, path=key[1], required_by=required_by[key])
            for key, each in placed.items()
        ]
        left_out = [
            Skipped(path=key[1], message=f"needed by {report.some(required_by[key], 3)}, but {why}")
            for key, why in reasons.items()
        ]
        return Brought(list(placed.values()), skills, left_out)


def needer_of(delivery: Delivery, home: Home, candidate: Candidate) -> Needer:
    """Read an arriving skill's needs. A bundle has its files, but still requires its skills."""
    needs = find_needs(delivery.plain or delivery.files, home, candidate.header)
    if delivery.plain:
        skills = [
            each._replace(path="") for each in needs if each.kind == "skill" and each.required
        ]
        needs = merged([*skills, *find_needs(delivery.files, home, candidate.header)])
    return Needer(delivery.name, needs, home)


def _key(home: Home) -> _Key:
    return id(home.siblings.source), home.folder


def _required(needer: Needer) -> Iterator[Home]:
    for need in needer.needs:
        if need.required and needer.home and (folder := needer.home.folder_of(need)):
            yield needer.home._replace(folder=folder)


def _place_dependency(plan: Plan, dependency: Dependency, taken: set[str]) -> bool:
    """Plan for one dependency, unless it is there already. Raises if it has to be left out."""
    delivery, home = dependency.delivery, dependency.needer.home
    assert home is not None
    name, holder = delivery.name, plan.holder_of(delivery.name)
    locked = plan.lock.skills.get(holder or "")
    entry = delivery.entry and delivery.entry._replace(dependency=True)
    if fold(name) in taken and not (locked and same_source(locked.source, home.spec.location)):
        raise SkillError("name-taken", "another skill of this change has its name")
    if locked and same_source(locked.source, home.spec.location):
        if holder != name or not gains_bundle(plan, delivery, locked):
            return False
        entry = entry and entry._replace(dependency=locked.dependency)
    elif holder and delivery.entry is None and is_installed(plan, delivery, None, holder, False):
        return False
    else:
        check_name_is_free(plan, name)
        _check_not_put_aside(plan, name, home)
    take_in(plan, delivery._replace(entry=entry))
    taken.add(fold(name))
    return True


def _is_other_version(plan: Plan, delivery: Delivery) -> bool:
    """Whether the installed skill differs from the fetched one, whose needs are then not its."""
    locked = plan.lock.skills.get(delivery.name)
    fetched = [delivery.upstream, delivery.plain] if delivery.plain else [delivery.upstream]
    return locked is not None and locked.digest not in map(digest, fetched)


def _check_not_put_aside(plan: Plan, name: str, home: Home) -> None:
    """Refuse to bring a skill again that the user has renamed or archived."""
    for other, entry in plan.lock.skills.items():
        if entry.folder == home.folder and same_source(entry.source, home.spec.location):
            raise SkillError("name-taken", f"it is installed as {other}")
    if any(each.name == name for each in lookup.archives(plan.store)):
        raise SkillError("name-taken", f"it is archived; `skillctl unarchive {name}` restores it")


def needers_of(delivered: list[tuple[Choice, Delivery]]) -> list[Needer]:
    arriving: dict[Source, list[Candidate]] = {}
    for choice, _ in delivered:
        arriving.setdefault(choice.opened.source, []).append(choice.candidate)
    siblings = {source: Siblings(source, each) for source, each in arriving.items()}
    needers = []
    for done, (((spec, source), candidate, _), delivery) in enumerate(delivered):
        report.progress("Reading needs", done, len(delivered))
        home = Home(spec, siblings[source], candidate.folder)
        needers.append(needer_of(delivery, home, candidate))
    return needers


def conclude(plan: Plan, asked: list[Needer], brought: Brought) -> list[NeedStatus]:
    """Warn of what was left out or broke, and return the needs that the plan leaves unmet.

    It goes by the plan and not by the disk, so a dry run gets the same answer.
    """
    warn_of_content([each.delivery for each in brought.placed])
    for each in brought.left_out:
        report.warn("dependency-left-out", f"left out {each.path}: {each.message}")
    needers = [*{each.name: each for each in asked}.values(), *(e.needer for e in brought.placed)]
    trees = {each.name: each.files for each in plan.arrivals}
    entries = plan.lock.skills | {name: pin.entry for name, pin in plan.pins.items()}
    unmet = Stock(plan.store, entries, trees).unmet(needers)
    _warn_of_names(plan, needers, unmet)
    return unmet


def _warn_of_names(plan: Plan, needers: list[Needer], unmet: list[NeedStatus]) -> None:
    """Say so if a skill is not called after its folder in the source, and a link expects that."""
    arrived = {each.name for each in plan.arrivals}
    present = {*arrived, *plan.store.every_folder()}
    new = arrived - plan.lock_before.skills.keys()
    moves = {
        old: each.name
        for each in needers
        if each.name in new and each.home and (old := each.home.folder.rpartition("/")[2])
        if old not in present
    }
    if not moves:
        return
    from skillctl.engine.needs.dependents import warn_of_links

    # The links of the skills that have just been read are known, and need no second reading.
    known = {name: set[str]() for name in arrived}
    for status in unmet:
        known.setdefault(status.skill, set()).add(status._need.path)
    warn_of_links(plan.store, moves, known)
