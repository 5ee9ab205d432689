"""The one piece of code that applies plans: stage, journal, swap, keep, commit."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import Proof, discard, move, own_place
from skillctl.base.filetree.disk import DiskFile, read_regular, read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.filetree.write import flush, write_tree
from skillctl.base.names import fold
from skillctl.base.system import long_path
from skillctl.base.userdirs import current_folder
from skillctl.store import versions
from skillctl.store.consistency import reading
from skillctl.store.layout import CONFIG, DISABLED, LOCK, WORK, is_bookkeeping
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.records import IDENTITIES, PLACED, Placed, dump_placed, is_base_key
from skillctl.store.store import Store
from skillctl.store.transaction import history, journal, packs
from skillctl.store.transaction.history import ChangeRecord, Step
from skillctl.store.transaction.journal import CHANGE, Rename
from skillctl.store.transaction.plan import Add, Move, Plan, Remove
from skillctl.store.transaction.rescue import rescue

T = TypeVar("T")
_OLD = f"{WORK}/old"


class Hooks(NamedTuple):
    """Run while no other command can write."""

    before_planning: Callable[[], None]
    before_applying: Callable[[Plan], None]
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
        hooks.before_planning()
        plan, result = planned()
        hooks.before_applying(plan)
        if not plan.is_empty:
            _apply(plan)
        hooks.after(plan)
        return result


def _apply(plan: Plan) -> None:
    here = current_folder()
    transaction = _Transaction(plan)
    try:
        transaction.run()
    except OSError as error:
        error.filename = transaction.as_the_user_knows(error.filename)
        raise
    finally:
        # Rolls back if the commit was not reached. If that fails too, the next command does it.
        with suppress(OSError):
            journal.recover(plan.store)
            if transaction.may_free_packs:
                packs.drop_unneeded_packs(plan.store)
        _warn_if_replaced(here)


def _warn_if_replaced(folder: Path) -> None:
    """Warn if the current folder was a skill's, and has been replaced or removed."""
    try:
        os.getcwd()
    except FileNotFoundError:
        step = "run `cd .`" if folder.is_dir() else "leave it"
        report.warn("folder-replaced", f"your shell stands in a folder that has gone; {step}")


class _Staging:
    """Turns a plan into new content in the work folder, and the renames that put it in place."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._store = plan.store
        self.renames: list[Rename] = []
        # By their labels, which are their names in the folder of old versions.
        self.displaced: dict[str, Remove] = {}
        # The labels of the old lock and the old skillctl.toml, if they are replaced.
        self.old_lock: str | None = None
        self.old_config: str | None = None
        self._steps: list[Step] = []
        self._leaving: dict[str, str] = {}
        # The staged form of each tree, by identity: less, where paths collide on this system.
        self._written: dict[int, Tree] = {}

    def stage(self) -> ChangeRecord:
        for folder in (CHANGE, f"{WORK}/new", _OLD):
            self._store.path_of(folder).mkdir(parents=True)
        self._stage_steps()
        self._finish_entries()
        return self._stage_records()

    def _stage_steps(self) -> None:
        for done, step in enumerate(self._plan.steps):
            report.progress("Writing", done, len(self._plan.steps))
            if isinstance(step, Add):
                self._steps.append(Step("add", step.path, self._stage(step)))
                self._flush_own_text(step.path, self._written[id(step.tree)])
            elif isinstance(step, Move):
                self.renames.append(Rename(step.path, step.to))
                self._steps.append(Step("move", step.path, step.to))
            else:
                label = self._displace(step.path)
                self.displaced[label] = step
                if not step.is_derived:
                    self._steps.append(Step("remove", step.path, label))

    def _stage(self, step: Add) -> str:
        """Write new content to the work folder, and return its fingerprint."""
        staged = f"{WORK}/new/{len(self.renames)}"
        replaced = self._replaced_by(step)
        written = write_tree(step.tree, self._store.root / staged, exact=step.exact, like=replaced)
        self._written[id(step.tree)] = written
        mark = fingerprint(written)
        is_folder = "" in replaced and replaced[""].kind == "folder"
        news = journal.news_in(written, replaced) if is_folder else mark
        self.renames.append(Rename(staged, step.path, news))
        return mark

    def _flush_own_text(self, path: str, written: Tree) -> None:
        """Sync the staged files that hold the user's text. A source can give the others again."""
        pending, placed = self._plan.pending_entries.get(path), self._plan.placed.get(path)
        is_as_placed = not pending and placed and placed.fingerprint == fingerprint(written)
        if is_as_placed or is_bookkeeping(path):
            return
        staged = self._store.root / self.renames[-1].source
        pristine = pending.pristine if pending else {}
        own = (
            p for p, node in written.items() if node.kind == "file" and node is not pristine.get(p)
        )
        # One with two names is the old version's, and was not written.
        new = [staged / p for p in own if os.stat(long_path(str(staged / p))).st_nlink == 1]
        for each in (*new, *{file.parent for file in new}):
            flush(each)

    def _replaced_by(self, step: Add) -> Tree:
        path = self._leaving.get(fold(step.path))
        if path is None or is_bookkeeping(path) or not self._plan.exists(path):
            return {}
        return read_tree(self._store.path_of(path))

    def _displace(self, path: str) -> str:
        label = str(len(self.renames))
        self.renames.append(Rename(path, f"{_OLD}/{label}"))
        self._leaving[fold(path)] = path
        return label

    def _finish_entries(self) -> None:
        for name, pending in self._plan.pending_entries.items():
            entry = pending.entry._replace(digest=digest(pending.upstream), renamed_digest=None)
            if entry.renamed:
                entry = entry._replace(renamed_digest=digest(pending.pristine))
            if pending.records_in_lock:
                if old := self._plan.lock.skills.get(name):
                    entry = entry._replace(unknown=old.unknown)
                self._plan.lock.skills[name] = entry
            written = self._written.get(id(pending.pristine), pending.pristine)
            self._plan.placed[name] = Placed.of(self._plan.lock.skills[name], written)

    def _stage_records(self) -> ChangeRecord:
        plan = self._plan
        had_lock = os.path.lexists(self._store.root / LOCK)
        if plan.drops_empty_lock and plan.lock == Lock():
            self.old_lock = self._stage_file(LOCK, None)
        elif plan.lock != plan.lock_before:
            self.old_lock = self._stage_file(LOCK, plan.lock.dump())
        if plan.placed != plan.placed_before:
            self._stage_file(PLACED, dump_placed(plan.placed))
        if plan.identities != plan.identities_before:
            self._stage_file(IDENTITIES, versions.dump(versions.IDENTITIES, skills=plan.identities))
        if plan.disabled != plan.disabled_before:
            disabled = versions.dump(versions.DISABLED, skills=sorted(plan.disabled))
            self._stage_file(DISABLED, disabled)
        config = plan.config_changes
        config_text = self._stage_config() if config else None
        if plan.takes_back is not None:
            self._displace(plan.takes_back)
        return ChangeRecord(
            action=plan.action,
            names=plan.names,
            steps=self._steps,
            entries=history.differences(plan.lock_before.skills, plan.lock.skills),
            placed=history.differences(plan.placed_before, plan.placed),
            agents=(plan.lock_before.agents, plan.lock.agents),
            created_lock=not had_lock and plan.lock != plan.lock_before,
            identities=history.differences(plan.identities_before, plan.identities),
            disabled=history.differences(
                dict.fromkeys(plan.disabled_before, True), dict.fromkeys(plan.disabled, True)
            ),
            config=config,
            config_text=config_text,
        )

    def _stage_config(self) -> tuple[str, str]:
        """Stage the new skillctl.toml, and return its text before and after, for the history."""
        from skillctl.store.config_editor import edited

        plan = self._plan
        before, after = plan.config_text, plan.restored_config
        if after is None:
            after = edited(before, {place: new for place, (_, new) in plan.config_changes.items()})
        self.old_config = self._stage_file(CONFIG, after or None)
        return before.decode("latin-1"), after.decode("latin-1")

    def _stage_file(self, path: str, content: bytes | None) -> str | None:
        """Stage a file's new content, and return the label of the old file if there was one."""
        label = self._displace(path) if self._plan.exists(path) else None
        if content is not None:
            self._stage(Add(path, {"": MemoryNode(content)}))
            flush(self._store.root / self.renames[-1].source)
        return label


class _Transaction:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._store = plan.store
        self._staging = _Staging(plan)
        self.may_free_packs = plan.takes_back is not None

    def run(self) -> None:
        store, plan, staging = self._store, self._plan, self._staging
        record = staging.stage()
        stack = None if plan.is_bookkeeping else plan.stack
        packer = packs.PackWriter(store) if stack and staging.displaced else None
        journal.begin(store, staging.renames)
        for rename in staging.renames:
            journal.swap(store, rename)
        # Read only now, so that the history holds even an edit made a moment before the swap.
        displaced = self._read_displaced()
        if packer:
            report.progress("Keeping a snapshot for undo")
            self.may_free_packs = True
            packer.keep(self._worth_keeping(displaced), store.root / CHANGE)
        self._commit(record, stack)
        # The change stands; what is left is tidying.
        with suppress(OSError):
            self._let_go(displaced)

    def as_the_user_knows(self, path: Any) -> Any:
        """Name a displaced file by the place that it is rolled back to."""
        in_old = str(path).removeprefix(f"{self._store.root / _OLD}{os.sep}")
        label, _, inner = in_old.partition(os.sep)
        step = self._staging.displaced.get(label)
        return path if step is None else str(self._store.path_of(step.path) / inner)

    def _read_displaced(self) -> dict[str, Tree]:
        old = self._store.root / _OLD
        lock = self._staging.old_lock
        if lock is not None and read_lock(old / lock) != self._plan.lock_before:
            raise _changed(LOCK)
        config = self._staging.old_config
        if config is not None and read_regular(old / config) != self._plan.config_text:
            raise _changed(CONFIG)
        trees = {label: read_tree(old / label) for label in self._staging.displaced}
        for label, step in self._staging.displaced.items():
            if step.expected is not None and fingerprint(trees[label]) != step.expected:
                raise _changed(step.path)
        return trees

    def _worth_keeping(self, displaced: dict[str, Tree]) -> dict[str, Tree]:
        steps = self._staging.displaced
        return {
            label: packs.as_merge_base(tree) if is_base_key(steps[label].path) else tree
            for label, tree in displaced.items()
            if not steps[label].is_derived
        }

    def _commit(self, record: ChangeRecord, stack: str | None) -> None:
        store = self._store
        if stack is None:
            flush(store.root)
            journal.swap(store, Rename(CHANGE, f"{WORK}/done"))
            return
        write_tree({"": MemoryNode(record.dump())}, store.root / CHANGE / history.RECORD_NAME)
        flush(store.root / CHANGE / history.RECORD_NAME)
        flush(store.root)
        past = history.change_ids(store, stack)
        folder = f"{stack}/{history.next_id(past)}"
        store.path_of(folder).parent.mkdir(exist_ok=True)
        move(store.path_of(CHANGE), store.path_of(folder))
        with suppress(OSError):
            flush(store.root / stack)
            discard(store.root / folder / journal.JOURNAL_NAME, own_place)
            for expired in history.expired(past):
                self.may_free_packs = True
                journal.swap(store, Rename(f"{stack}/{expired}", f"{WORK}/{expired}"))

    def _let_go(self, displaced: dict[str, Tree]) -> None:
        """Delete the old versions, unless one was written to through a file that is still open."""
        for label, tree in displaced.items():
            public = self._staging.displaced[label].path
            private = f"{_OLD}/{label}"
            if is_bookkeeping(public):
                continue
            with suppress(PermissionError):
                if not discard(self._store.root / private, _as_kept(tree)):
                    kept = rescue(self._store, private, public)
                    report.warn("kept", f"the old {public} was still being written; see {kept}")


def _as_kept(kept: Tree) -> Proof:
    """The proof that the history holds every file, or that the file has another name too."""

    def is_held(path: str, file: DiskFile) -> bool:
        was = kept.get(path)
        if isinstance(was, DiskFile) and (was.size, was.modified) == (file.size, file.modified):
            return True
        return os.lstat(file.location).st_nlink > 1

    return lambda location: all(
        is_held(path, node)
        for path, node in read_tree(location).items()
        if isinstance(node, DiskFile)
    )


def _changed(path: str) -> SkillError:
    return SkillError("changed-meanwhile", f"{path} changed while skillctl was working", "Retry.")
