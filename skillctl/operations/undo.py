"""undo: take back the last change."""

import os
from typing import TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashing import fingerprint
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.base.names import fold, random_suffix, safe_name
from skillctl.base.results import (
    Record,
    Result,
)
from skillctl.engine.applying import change
from skillctl.engine.past import PastChange, described
from skillctl.links import survey
from skillctl.links.records import RECORDS, dump_records, read_records
from skillctl.store import history
from skillctl.store.history import ChangeRecord, Step
from skillctl.store.layout import AGENT, ARCHIVED, Store, is_private
from skillctl.store.lookup import archived_name
from skillctl.store.plan import Move, Plan, Remove
from skillctl.store.snapshots import open_snapshot

T = TypeVar("T")


class ArchiveId(Record):
    id: str


class Undone(Result):
    undone: PastChange
    # The archives that hold edits which `force` moved out of the way.
    archived: list[ArchiveId]


def undo(store: Store, *, force: bool = False, dry_run: bool = False) -> Undone:
    """Take back the last change."""

    def fill(plan: Plan) -> Undone:
        past = history.change_ids(store)
        if not past:
            raise SkillError("nothing-to-undo", "there is nothing to undo", "The history is empty.")
        record = history.read_change(store, past[-1])
        for name in record.names:
            store.whitelist.require(name)
        reversal = _Reversal(plan, past[-1], record, force)
        reversal.plan_steps()
        reversal.plan_records()
        archived = [ArchiveId(id=each) for each in reversal.archived.values()]
        return Undone(undone=described(past[-1], record), archived=archived)

    return change(store, "undo", fill, dry_run)


class _Reversal:
    def __init__(self, plan: Plan, change_id: str, record: ChangeRecord, force: bool) -> None:
        self._plan, self._record, self._force = plan, record, force
        self._store = plan.store
        self._vacated: set[str] = set()
        self._links = read_records(plan.store)
        self.archived: dict[str, str] = {}
        has_snapshot = any(step.kind == "remove" for step in record.steps)
        path = history.snapshot_path(plan.store, change_id)
        self._snapshot = open_snapshot(path) if has_snapshot else {}
        plan.undoes = change_id
        plan.drops_empty_lock = record.created_lock

    def plan_steps(self) -> None:
        for step in reversed(self._record.steps):
            if step.kind == "add":
                self._clear(step.path, unless_it_is=step.detail)
            elif step.kind == "move":
                self._move_back(step)
            else:
                self._restore(step)

    def _move_back(self, step: Step) -> None:
        if not self._plan.exists(step.detail):
            if not is_private(step.detail):
                report.warn(
                    "missing", f"{step.detail} has been deleted since, so it cannot be moved back"
                )
            return
        if fold(step.path) != fold(step.detail):
            self._clear(step.path)
        self._plan.steps.append(Move(step.detail, step.path))
        self._vacated.add(step.detail)

    def _restore(self, step: Step) -> None:
        if step.detail not in self._snapshot:
            raise SkillError(
                "invalid-snapshot", f"the snapshot lacks {step.path}", "Restore it from a backup."
            )
        skill = _skill_of(step.path)
        # One file of a skill that has since been deleted by hand would be no skill.
        if skill == step.path or is_private(step.path) or self._plan.exists(skill):
            self._clear(step.path)
            self._plan.add(step.path, self._snapshot[step.detail], exact_modes=True)

    def _clear(self, path: str, unless_it_is: str | None = None) -> None:
        """Vacate a path. Anything there but the content that the change put is someone's work."""
        occupant = path if "/" in path else self._plan.holder_of(path) or path
        if occupant in self._vacated or not self._plan.exists(occupant):
            return
        found = fingerprint(read_tree(self._store.path_of(occupant)))
        if found != unless_it_is and not is_private(path) and not self._disown(path):
            self._refuse_unless_forced(
                f"{occupant} has {'changed' if unless_it_is else 'appeared'}"
            )
            self._archive_copy(_skill_of(occupant))
        self._plan.steps.append(Remove(occupant, found))
        self._vacated.add(occupant)

    def _disown(self, path: str) -> bool:
        """Whether the path is a link or untouched copy of ours in an agent's folder."""
        if not path.startswith(f"{AGENT}/"):
            return False
        place = self._store.path_of(path)
        for folder in survey.agent_folders(self._store, self._plan.lock.agents, self._links):
            if os.path.realpath(folder.path) == os.path.realpath(place.parent):
                is_ours = survey.occupant(folder, place.name) in ("link", "copy")
                # What comes back may equal our copy, and must not be cleared away as one.
                for agent in folder.agents:
                    self._links.get(agent, {}).pop(place.name, None)
                return is_ours
        return False

    def _archive_copy(self, skill: str) -> None:
        if skill not in self.archived:
            name = safe_name(archived_name(skill.rpartition("/")[2]))
            self.archived[skill] = f"{name}-{random_suffix()}"
            tree = read_tree(self._store.path_of(skill))
            self._plan.add(f"{ARCHIVED}/{self.archived[skill]}", tree, exact_modes=True)

    def _refuse_unless_forced(self, what: str) -> None:
        if not self._force:
            raise SkillError(
                "edited-since",
                f"{what} since that {self._record.action}, and undoing it would destroy your edits",
                "`skillctl undo --force` keeps the edited version as an archive, then undoes.",
            )

    def plan_records(self) -> None:
        lock = self._plan.lock
        for name, (before, after) in self._record.entries.items():
            if lock.skills.get(name) not in (before, after):
                self._refuse_unless_forced(f"the lock entry of {name} has changed")
        if self._links != read_records(self._store):
            self._plan.replace_file(RECORDS, MemoryNode(dump_records(self._links), 0o644))
        _roll_back(lock.skills, self._record.entries)
        _roll_back(self._plan.placed, self._record.placed)
        _roll_back(lock.agents, history.differences(*self._record.agents))


def _roll_back(values: dict[str, T], changes: dict[str, tuple[T | None, T | None]]) -> None:
    for key, (before, _) in changes.items():
        if before is None:
            values.pop(key, None)
        else:
            values[key] = before


def _skill_of(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[: {ARCHIVED: 2, AGENT: 3}.get(parts[0], 1)])
