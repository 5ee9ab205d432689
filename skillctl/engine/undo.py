"""Undo and redo: planning the reverse of a change in the history."""

import os
from datetime import UTC, datetime
from typing import Literal, TypeVar

from skillctl.agents import folders
from skillctl.agents.records import RECORDS, dump_records, read_records
from skillctl.base import report
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Tree, join
from skillctl.base.hints import command
from skillctl.base.names import fold, random_suffix, safe_name
from skillctl.base.results import Record, internal
from skillctl.engine.transaction import change
from skillctl.store.layout import AGENT, ARCHIVED, CONFIG, KEPT, LOCK, is_bookkeeping
from skillctl.store.lockfile import Lock
from skillctl.store.lookup import archived_name
from skillctl.store.records import base_key
from skillctl.store.revoked import warn_of_revoked
from skillctl.store.store import Store
from skillctl.store.transaction import history
from skillctl.store.transaction.history import HISTORY, UNDONE, ChangeRecord, Step
from skillctl.store.transaction.packs import kept_trees
from skillctl.store.transaction.plan import Move, Plan, Remove, TakeBack
from skillctl.store.transaction.rescue import split_key

T = TypeVar("T")
# Stands in for a record that cannot be read.
DAMAGED = ChangeRecord("damaged", [], [], {}, {}, ({}, {}), False, {}, {}, {})


class PastChange(Record):
    number: int
    # In ISO 8601.
    time: str
    action: str
    names: list[str]
    is_skipped: bool = internal(default=False)


class ArchiveId(Record):
    id: str


def take_back(
    store: Store, verb: Literal["undo", "redo"], force: bool, dry_run: bool
) -> tuple[PastChange, list[ArchiveId]]:
    """Reverse the newest change. Returns it, and the archives that `force` made of edits."""
    stack, other = (HISTORY, UNDONE) if verb == "undo" else (UNDONE, HISTORY)

    def fill(plan: Plan) -> tuple[PastChange, _Reversal | SkillError]:
        if not (past := history.change_ids(store, stack)):
            raise _nothing_to(verb)
        folder, record = f"{stack}/{past[-1]}", DAMAGED
        try:
            record = history.read_change(store, folder)
            for name in record.names:
                store.whitelist.require(name)
            kept = _kept_for(store, folder, record)
        except SkillError as error:
            if not force or error.code not in ("invalid-history", "invalid-snapshot"):
                raise
            plan.steps.append(Move(folder, f"{KEPT}/{past[-1]}-{random_suffix()}"))
            return described(past[-1], record), error
        plan.takes_back = TakeBack(folder, record, other)
        plan.action, plan.names = record.action, record.names
        reversal = _Reversal(plan, verb, record, kept, force)
        reversal.plan_steps()
        reversal.plan_records()
        return described(past[-1], record), reversal

    past_change, outcome = change(store, verb, fill, dry_run)
    if isinstance(outcome, SkillError):
        past_change.is_skipped = True
        report.warn("change-skipped", f"{outcome.message}, so that change is skipped, not reversed")
        return past_change, []
    for message in outcome.held_back.values():
        report.warn("policy", message)
    # Going back needs no policy that can be read.
    with ignoring("invalid-config", "lock-conflict", "invalid-lock", "policy"):
        warn_of_revoked(store, past_change.names)
    return past_change, [ArchiveId(id=each) for each in outcome.archived.values()]


def _nothing_to(verb: str) -> SkillError:
    if verb == "undo":
        return SkillError("nothing-to-undo", "there is nothing to undo", "The history is empty.")
    return SkillError("nothing-to-redo", "there is nothing to redo", "No change has been undone.")


def _kept_for(store: Store, folder: str, record: ChangeRecord) -> dict[str, Tree]:
    removals = [step for step in record.steps if step.kind == "remove"]
    kept = kept_trees(store, folder) if removals else {}
    if lost := [step.path for step in removals if step.detail not in kept]:
        raise SkillError("invalid-snapshot", f"the history lacks {lost[0]}", history.SKIP_IT)
    return kept


class _Reversal:
    """Fills a plan with the reverse of one change."""

    def __init__(
        self, plan: Plan, verb: str, record: ChangeRecord, kept: dict[str, Tree], force: bool
    ) -> None:
        self._plan, self._verb, self._record = plan, verb, record
        self._kept, self._force = kept, force
        self._store = plan.store
        self._vacated: set[str] = set()
        # Where each path that this plan fills by a move is now.
        self._moved: dict[str, str] = {}
        self._links = read_records(plan.store)
        self.archived: dict[str, str] = {}
        # What the policy refuses to restore, each with the words for the user.
        self.held_back: dict[str, str] = {}
        # The paths of archives that stay archives, since the policy refuses them.
        self._staying_archived = {
            s.path: s.detail for s in record.steps if s.kind == "move" and s.path in plan.refused
        }

    def plan_steps(self) -> None:
        for name, key in self._staying_archived.items():
            self._hold_back(name, key, "stays")
        for step in reversed(self._record.steps):
            # An old record of the agents' copies would disown those made since.
            if step.path == RECORDS or self._stays_archived(step):
                continue
            if step.kind == "add":
                self._clear(step.path, unless_it_is=step.detail)
            elif step.kind == "move":
                self._move_back(step)
            else:
                self._restore(step)

    def _stays_archived(self, step: Step) -> bool:
        skill, _ = split_key(step.path)
        return any(
            skill in (name, f"{key}.lock") or step.path == base_key(name)
            for name, key in self._staying_archived.items()
        )

    def _hold_back(self, name: str, key: str, how: str) -> None:
        archive = key.rpartition("/")[2]
        why = self._plan.refused[name].message
        self.held_back[name] = f"{name} {how} the archive {archive}: {why}"

    def _archive(self, name: str, tree: Tree) -> None:
        key = f"{ARCHIVED}/{name}-{random_suffix()}"
        self._plan.add(key, tree, exact=True)
        if name in self._record.entries:
            entry, _ = self._record.entries[name]
        else:
            entry = self._plan.lock.skills.get(name)
        if entry is not None:
            self._plan.add_file(f"{key}.lock", MemoryNode(Lock({name: entry}).dump()))
        self._hold_back(name, key, "becomes")

    def _now(self, path: str) -> str | None:
        """Find what a path will hold at this point of the plan, by where that is on the disk."""
        skill, inner = split_key(path)
        if self._is_vacated(path) or (inner and self._is_vacated(skill)):
            return None
        found = join(self._moved[skill], inner) if skill in self._moved else path
        return found if self._plan.exists(found) else None

    def _is_vacated(self, path: str) -> bool:
        if path in self._vacated:
            return True
        # On macOS and Windows, skill.md answers for a SKILL.md that is already on its way out.
        has_twin = "/" in path and any(fold(each) == fold(path) for each in self._vacated)
        place = self._store.path_of(path)
        return has_twin and place.exists() and place.name not in os.listdir(place.parent)

    def _move_back(self, step: Step) -> None:
        if (found := self._now(step.detail)) is None:
            if not is_bookkeeping(step.detail):
                message = f"{step.detail} has been deleted since, so it cannot be moved back"
                report.warn("missing", message)
            return
        if fold(step.path) != fold(step.detail):
            self._clear(step.path)
        if "/" not in step.path and step.detail.startswith(f"{ARCHIVED}/"):
            self._plan.arrive(step.path, read_tree(self._store.path_of(found)), is_own=True)
        self._plan.steps.append(Move(step.detail, step.path))
        self._vacated = self._vacated - {step.path} | {step.detail}
        self._moved[step.path] = found

    def _restore(self, step: Step) -> None:
        tree = self._kept[step.detail]
        skill, inner = split_key(step.path)
        if inner and not is_bookkeeping(step.path) and self._now(skill) is None:
            # One file would be no skill, but it may be the last that is left of this one.
            name = self._archive_name(skill)
            self._plan.add(f"{ARCHIVED}/{name}", {inner: tree[""]}, exact=True)
            return
        place = self._store.path_of(step.path)
        replaced = read_tree(place) if os.path.lexists(place) else None
        self._clear(step.path)
        if step.path in self._plan.refused:
            self._archive(step.path, tree)
            return
        if "/" not in step.path and step.path not in (LOCK, CONFIG):
            self._plan.arrive(step.path, tree, replaced, is_own=True)
        self._plan.add(step.path, tree, exact=True)

    def _clear(self, path: str, unless_it_is: str | None = None) -> None:
        """Vacate a path. Anything there but the content that the change put is someone's work."""
        occupant = path
        if "/" not in path and not self._plan.exists(path):
            occupant = self._plan.holder_of(path) or path
        if (now := self._now(occupant)) is None:
            return
        self._plan.check_unmounted(now)
        found = fingerprint(read_tree(self._store.path_of(now)))
        is_derived = self._disown(path) and found != unless_it_is
        if found != unless_it_is and not is_bookkeeping(path) and not is_derived:
            what = f"{now} has {'changed' if unless_it_is else 'appeared'}"
            self._refuse_unless_forced(what, split_key(now)[0])
        self._plan.steps.append(Remove(occupant, found, is_derived))
        self._vacated.add(occupant)

    def _disown(self, path: str) -> bool:
        """Whether the path is a link or untouched copy of ours in an agent's folder."""
        if not path.startswith(f"{AGENT}/"):
            return False
        place = self._store.path_of(path)
        for folder in folders.agent_folders(self._store, self._plan.lock.agents, self._links):
            if os.path.realpath(folder.path) == os.path.realpath(place.parent):
                is_ours = folders.occupant(folder, place.name) in ("link", "copy")
                # What comes back may equal our copy, and must not be cleared away as one.
                for agent in folder.agents:
                    self._links.get(agent, {}).pop(place.name, None)
                return is_ours
        return False

    def _archive_copy(self, skill: str) -> None:
        if skill not in self.archived:
            tree = read_tree(self._store.path_of(skill))
            if tree[""].kind == "file":
                tree = {skill.rpartition("/")[2]: tree[""]}
            self._plan.add(f"{ARCHIVED}/{self._archive_name(skill)}", tree, exact=True)

    def _archive_name(self, skill: str) -> str:
        name = f"{safe_name(archived_name(skill.rpartition('/')[2]))}-{random_suffix()}"
        self.archived[name if skill in self.archived else skill] = name
        return name

    def _refuse_unless_forced(self, what: str, edited: str) -> None:
        """Refuse to destroy an edit or, with force, archive the skill or file that has it."""
        if not self._force:
            verb, action = self._verb, self._record.action
            forced = command(verb, force=True)
            since = f"that {action} was undone" if verb == "redo" else f"that {action}"
            raise SkillError(
                "edited-since",
                f"{what} since {since}, and {verb}ing it would destroy your edits",
                f"{forced} keeps the edited version as an archive, then {verb}es.",
            )
        if self._plan.exists(edited):
            self._archive_copy(edited)

    def plan_records(self) -> None:
        lock = self._plan.lock
        for name, (before, after) in self._record.entries.items():
            is_gone = name not in lock.skills and not self._plan.exists(name)
            if lock.skills.get(name) not in (before, after) and not is_gone:
                self._refuse_unless_forced(f"the lock entry of {name} has changed", LOCK)
        if self._links != read_records(self._store):
            self._plan.replace_file(RECORDS, MemoryNode(dump_records(self._links), 0o644))
        _roll_back(lock.skills, self._record.entries)
        _roll_back(self._plan.placed, self._record.placed)
        _roll_back(self._plan.identities, self._record.identities)
        _roll_back(lock.agents, history.differences(*self._record.agents))
        for name, (was_disabled, _) in self._record.disabled.items():
            if was_disabled:
                self._plan.disabled.add(name)
            else:
                self._plan.disabled.discard(name)
        self._plan_config()
        for name in self.held_back:
            lock.skills.pop(name, None)
            self._plan.placed.pop(name, None)

    def _plan_config(self) -> None:
        plan = self._plan
        for place, (before, after) in self._record.config.items():
            if plan.config.editable().get(place) not in (before, after):
                what = f"{place.replace('/', ' ', 1)} in {CONFIG} has changed"
                self._refuse_unless_forced(what, CONFIG)
            plan.set_config(place, before)


def _roll_back(values: dict[str, T], changes: dict[str, tuple[T | None, T | None]]) -> None:
    for key, (before, _) in changes.items():
        if before is None:
            values.pop(key, None)
        else:
            values[key] = before


def described(change_id: str, record: ChangeRecord) -> PastChange:
    return PastChange(
        number=history.number_of(change_id),
        time=datetime.fromtimestamp(history.time_of(change_id), UTC).isoformat(),
        action=record.action,
        names=record.names
        or list(history.differences(*record.agents))
        or list(dict.fromkeys(place.partition("/")[2] for place in record.config)),
    )
