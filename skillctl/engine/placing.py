"""Planning where arriving skills go, given what the store holds."""

import os
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashing import digest, fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.names import fold
from skillctl.store.lockfile import Entry
from skillctl.store.plan import Pin, Plan
from skillctl.store.state import is_husk


class Arrival(NamedTuple):
    name: str
    # Its folder in the source.
    path: str
    # None for what cannot be fetched again: an editable link, or a zip from stdin.
    entry: Entry | None
    upstream: Tree
    pristine: Tree
    # What an agent will read: `pristine`, or what an editable link leads to.
    files: Tree
    warnings: list[str]
    needs_fix: bool


class Placement(NamedTuple):
    installed: list[Arrival]
    unchanged: list[Arrival]
    # Skills whose files were here already, each with its old and new ref.
    redirected: dict[str, tuple[str | None, str | None]]


def place(plan: Plan, arrivals: list[Arrival], force: bool) -> Placement:
    placement = Placement([], [], {})
    refused = []
    for arrival in _without_repeats(arrivals):
        holder = plan.holder_of(arrival.name)
        locked = plan.lock.skills.get(holder or "")
        is_claimed = locked is not None and not _same_origin(arrival, locked)
        if holder is None:
            plan.add(arrival.name, arrival.pristine)
        elif not is_claimed and _is_vacant(plan, holder):
            plan.remove(holder)
            plan.add(arrival.name, arrival.pristine)
        elif _is_installed(plan, arrival, locked, holder, force):
            if locked is None or arrival.entry is None or locked.ref == arrival.entry.ref:
                placement.unchanged.append(arrival)
                continue
            placement.redirected[arrival.name] = (locked.ref, arrival.entry.ref)
        elif locked is None and _was_placed(plan, arrival):
            report.debug(f"{arrival.name} is here already, and gets its lock entry back")
        elif force:
            plan.remove_skill(holder)
            plan.add(arrival.name, arrival.pristine)
        else:
            refused.append((arrival, locked))
            continue
        if arrival.entry is not None:
            plan.pin(arrival.name, Pin(arrival.entry, arrival.upstream, arrival.pristine))
        placement.installed.append(arrival)
    if refused:
        raise _taken(refused)
    plan.names = [arrival.name for arrival in placement.installed]
    return placement


def _without_repeats(arrivals: list[Arrival]) -> list[Arrival]:
    first: dict[str, Arrival] = {}
    for arrival in arrivals:
        other = first.setdefault(fold(arrival.name), arrival)
        if other is not arrival and digest(other.pristine) != digest(arrival.pristine):
            origins = [
                f"{a.entry.source} ({a.path})" if a.entry else a.path for a in (other, arrival)
            ]
            raise SkillError(
                "name-taken",
                f"two skills are called '{arrival.name}': {' and '.join(origins)}",
                "Install one of them separately, with --as NEW-NAME.",
            )
    return list(first.values())


def _is_vacant(plan: Plan, name: str) -> bool:
    return not plan.exists(name) or is_husk(plan.store.root / name)


def _same_origin(arrival: Arrival, locked: Entry | None) -> bool:
    if locked is None or arrival.entry is None:
        return False
    sources = {each.source.rstrip("/").removesuffix(".git") for each in (locked, arrival.entry)}
    return len(sources) == 1 and locked.path == arrival.entry.path


def _is_installed(
    plan: Plan, arrival: Arrival, locked: Entry | None, holder: str, force: bool
) -> bool:
    """Whether this very thing is there already. Local edits count against it only with force."""
    if locked is not None:
        if not _same_origin(arrival, locked) or locked.digest != digest(arrival.upstream):
            return False
    elif arrival.entry is not None:
        return False
    if holder != arrival.name or not os.path.lexists(plan.store.root / holder):
        return False
    if locked is not None and not force:
        return True
    return fingerprint(read_tree(plan.store.root / holder)) == fingerprint(arrival.pristine)


def _was_placed(plan: Plan, arrival: Arrival) -> bool:
    placed = plan.placed.get(arrival.name)
    if placed is None or not _same_origin(arrival, placed.entry) or not plan.exists(arrival.name):
        return False
    return fingerprint(read_tree(plan.store.root / arrival.name)) == fingerprint(arrival.pristine)


def _taken(refused: list[tuple[Arrival, Entry | None]]) -> SkillError:
    names = report.some([f"'{arrival.name}'" for arrival, _ in refused])
    arrival, locked = refused[0]
    if all(_same_origin(*pair) for pair in refused):
        return SkillError(
            "name-taken",
            f"another version of {names} is installed",
            "`skillctl update` brings it up to date and keeps your edits; --force replaces it.",
        )
    if len(refused) > 1:
        message = f"the names {names} are taken"
    else:
        owner = f"a skill from {locked.source}" if locked else "a local skill"
        message = f"the name '{arrival.name}' is taken by {owner}"
    return SkillError(
        "name-taken", message, "Use --as NEW-NAME to keep both, or --force, which can be undone."
    )
