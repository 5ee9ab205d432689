"""The one piece of code that applies plans: stage, journal, swap, pack, commit."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple, TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashing import digest, fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, WithMode
from skillctl.base.filetree.writing import flush, write_tree
from skillctl.store import history, journal
from skillctl.store.consistency import reading
from skillctl.store.history import ChangeRecord, Step
from skillctl.store.journal import CHANGE, Rename
from skillctl.store.layout import LOCK, WORK, Store
from skillctl.store.lockfile import Lock
from skillctl.store.placed import PLACED, Placed, dump_placed
from skillctl.store.plan import Add, Move, Plan, Remove

T = TypeVar("T")


class Hooks(NamedTuple):
    """Run while no other command can write: before the plan is made, and after it is applied."""

    before: Callable[[], None]
    after: Callable[[Plan], None]


def transact(
    store: Store, planned: Callable[[], tuple[Plan, T]], hooks: Hooks, *, dry_run: bool = False
) -> T:
    """Have a plan made while no other command can write, and apply it."""

    # A first look, so that a refusal or a no-op leaves no trace in a new store.
    if dry_run or not store.state.is_dir():
        plan, result = reading(store, planned)
        if dry_run or (plan.is_empty and not plan.lock.agents):
            return result
    with ExitStack() as stack:
        try:
            stack.enter_context(journal.writing(store))
        except OSError:
            # Having nothing to do succeeds in a read-only store too.
            plan, result = reading(store, planned)
            if plan.is_bookkeeping:
                return result
            raise
        hooks.before()
        plan, result = planned()
        if not plan.is_empty:
            _apply(plan)
        hooks.after(plan)
        return result


def _apply(plan: Plan) -> None:
    try:
        _Transaction(plan).run()
    finally:
        # Rolls back if the commit was not reached. If that fails too, the next command does it.
        with suppress(OSError):
            journal.recover(plan.store)


class _Transaction:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._store = plan.store
        self._renames: list[Rename] = []
        self._steps: list[Step] = []
        self._displaced: dict[str, Remove] = {}
        # The staged form of each tree, by identity: less, where paths collide on this system.
        self._written: dict[int, Tree] = {}

    def run(self) -> None:
        store = self._store
        for folder in (CHANGE, f"{WORK}/new", f"{WORK}/old"):
            store.path_of(folder).mkdir(parents=True)
        self._stage_steps()
        self._settle_pins()
        change = self._stage_records()
        journal.begin(store, self._renames)
        for rename in self._renames:
            journal.swap(store, rename)
        # Packed only now, so the snapshot holds even an edit made a moment before the swap.
        displaced = self._read_displaced()
        if self._plan.undoes is None and not self._plan.is_bookkeeping:
            self._commit_to_history(change, displaced)
        else:
            flush(store.root)
            journal.swap(store, Rename(CHANGE, f"{WORK}/done"))

    def _stage_steps(self) -> None:
        for done, step in enumerate(self._plan.steps):
            report.progress("Writing", done, len(self._plan.steps))
            if isinstance(step, Add):
                self._steps.append(Step("add", step.path, self._stage(step)))
            elif isinstance(step, Move):
                self._renames.append(Rename(step.path, step.to))
                self._steps.append(Step("move", step.path, step.to))
            else:
                label = self._displace(step.path)
                self._displaced[label] = step
                self._steps.append(Step("remove", step.path, label))

    def _stage(self, step: Add) -> str:
        staged = f"{WORK}/new/{len(self._renames)}"
        written = write_tree(step.tree, self._store.root / staged, exact_modes=step.exact_modes)
        self._written[id(step.tree)] = written
        mark = fingerprint(written)
        self._renames.append(Rename(staged, step.path, mark))
        return mark

    def _displace(self, path: str) -> str:
        label = str(len(self._renames))
        self._renames.append(Rename(path, f"{WORK}/old/{label}"))
        return label

    def _settle_pins(self) -> None:
        for name, pin in self._plan.pins.items():
            entry = pin.entry._replace(digest=digest(pin.upstream), renamed_digest=None)
            if entry.renamed:
                entry = entry._replace(renamed_digest=digest(pin.pristine))
            if pin.records_in_lock:
                if old := self._plan.lock.skills.get(name):
                    entry = entry._replace(unknown=old.unknown)
                self._plan.lock.skills[name] = entry
            written = self._written.get(id(pin.pristine), pin.pristine)
            placed = Placed(self._plan.lock.skills[name], digest(written), fingerprint(written))
            self._plan.placed[name] = placed

    def _stage_records(self) -> ChangeRecord:
        plan = self._plan
        had_lock = plan.exists(LOCK)
        if plan.drops_empty_lock and plan.lock == Lock():
            self._stage_file(LOCK, None)
        elif plan.lock != plan.lock_before:
            self._stage_file(LOCK, plan.lock.dump())
        if plan.placed != plan.placed_before:
            self._stage_file(PLACED, dump_placed(plan.placed))
        if plan.undoes is not None:
            self._displace(f"{history.HISTORY}/{plan.undoes}")
        return ChangeRecord(
            action=plan.action,
            names=plan.names,
            steps=self._steps,
            entries=history.differences(plan.lock_before.skills, plan.lock.skills),
            placed=history.differences(plan.placed_before, plan.placed),
            agents=(plan.lock_before.agents, plan.lock.agents),
            created_lock=not had_lock and plan.lock != plan.lock_before,
        )

    def _stage_file(self, path: str, content: bytes | None) -> None:
        if self._plan.exists(path):
            self._displace(path)
        if content is not None:
            self._stage(Add(path, {"": MemoryNode(content)}))
            flush(self._store.root / self._renames[-1].source)

    def _read_displaced(self) -> dict[str, Tree]:
        trees = {}
        for label, step in self._displaced.items():
            trees[label] = read_tree(self._store.root / WORK / "old" / label)
            if step.expected is not None and fingerprint(trees[label]) != step.expected:
                raise SkillError(
                    "changed-meanwhile", f"{step.path} changed while skillctl was working", "Retry."
                )
        return trees

    def _commit_to_history(self, change: ChangeRecord, displaced: dict[str, Tree]) -> None:
        store = self._store
        files: dict[str, Node] = {history.RECORD_NAME: MemoryNode(change.dump())}
        if displaced:
            from skillctl.store.snapshots import Snapshot

            report.progress("Keeping a snapshot for undo")
            # It may hold files that only their owner could read.
            files[history.SNAPSHOT_NAME] = WithMode(Snapshot(displaced), 0o600)
        for name, node in files.items():
            write_tree({"": node}, store.root / CHANGE / name)
            flush(store.root / CHANGE / name)
        flush(store.root)
        past = history.change_ids(store)
        record = f"{history.HISTORY}/{history.next_id(past)}"
        journal.swap(store, Rename(CHANGE, record))
        # The change stands; what is left is tidying.
        with suppress(OSError):
            flush(store.root / history.HISTORY)
            os.unlink(store.root / record / journal.JOURNAL_NAME)
            for old in history.expired(past):
                journal.swap(store, Rename(f"{history.HISTORY}/{old}", f"{WORK}/{old}"))
