"""The one piece of code that applies plans: stage, journal, swap, keep, commit."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillctl.base import report
from skillctl.base.errors import changed_meanwhile
from skillctl.base.filetree.delete import Proof, discard, move, own_place
from skillctl.base.filetree.disk import DiskFile, read_regular, read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.filetree.write import flush, write_tree
from skillctl.base.names import fold
from skillctl.base.system import long_path
from skillctl.base.userdirs import current_folder
from skillctl.store import versions
from skillctl.store.config import read_config
from skillctl.store.layout import CONFIG, DISABLED, LOCK, WORK, is_bookkeeping
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.records import IDENTITIES, PLACED, Placed, dump_placed, is_base_key
from skillctl.store.transaction import history, journal, packs
from skillctl.store.transaction.history import HISTORY, ChangeRecord, Step, differences
from skillctl.store.transaction.journal import CHANGE, Rename
from skillctl.store.transaction.plan import Add, Move, Plan, Remove
from skillctl.store.transaction.rescue import rescue

_OLD = f"{WORK}/old"


def apply_plan(plan: Plan) -> None:
    """Make the change whole, or not at all. The caller holds `journal.writing`."""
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


class _Transaction:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._store = plan, plan.store
        self._renames: list[Rename] = []
        # By their labels, which are their names in the folder of old versions.
        self._displaced: dict[str, Remove] = {}
        # The paths that are displaced, by their folded forms.
        self._leaving: dict[str, str] = {}
        # Where each file of records, such as the lock, waits once it is displaced.
        self._old_files: dict[str, Path] = {}
        # The bytes of skillctl.toml that its edit starts from.
        self._old_config = b""
        # The staged form of each tree, by identity: less, where paths collide on this system.
        self._written: dict[int, Tree] = {}
        self.may_free_packs = plan.takes_back is not None

    def run(self) -> None:
        store, plan = self._store, self._plan
        for folder in (CHANGE, f"{WORK}/new", _OLD):
            store.path_of(folder).mkdir(parents=True)
        steps = self._stage_steps()
        self._finish_entries()
        record = self._stage_records(steps)
        is_for_history = not plan.is_bookkeeping
        packer = packs.PackWriter(store) if is_for_history and self._displaced else None
        journal.begin(store, self._renames)
        for rename in self._renames:
            journal.swap(store, rename)
        # Read only now, so that the history holds even an edit made a moment before the swap.
        displaced = self._read_displaced()
        if packer:
            report.progress("Keeping a snapshot for undo")
            self.may_free_packs = True
            packer.keep(self._worth_keeping(displaced), store.root / CHANGE)
        if is_for_history:
            self._commit(record, plan.takes_back.other_stack if plan.takes_back else HISTORY)
        else:
            flush(store.root)
            journal.swap(store, Rename(CHANGE, f"{WORK}/done"))
        # The change stands; what is left is tidying.
        with suppress(OSError):
            self._let_go(displaced)

    def _stage_steps(self) -> list[Step]:
        """Turn the plan's steps into renames, and return them as the history keeps them."""
        steps = []
        for done, step in enumerate(self._plan.steps):
            report.progress("Writing", done, len(self._plan.steps))
            if isinstance(step, Add):
                steps.append(Step("add", step.path, self._stage(step)))
                self._flush_own_text(step.path, self._written[id(step.tree)])
            elif isinstance(step, Move):
                self._renames.append(Rename(step.path, step.to))
                steps.append(Step("move", step.path, step.to))
            else:
                label = self._displace(step.path)
                self._displaced[label] = step
                if not step.is_derived:
                    steps.append(Step("remove", step.path, label))
        return steps

    def _stage(self, step: Add) -> str:
        """Write new content to the work folder, and return its fingerprint."""
        staged = f"{WORK}/new/{len(self._renames)}"
        replaced = self._replaced_by(step)
        written = write_tree(step.tree, self._store.root / staged, exact=step.exact, like=replaced)
        self._written[id(step.tree)] = written
        mark = fingerprint(written)
        is_folder = "" in replaced and replaced[""].kind == "folder"
        news = journal.news_in(written, replaced) if is_folder else mark
        self._renames.append(Rename(staged, step.path, news))
        return mark

    def _flush_own_text(self, path: str, written: Tree) -> None:
        """Sync the staged files that hold the user's text. A source can give the others again."""
        pending, placed = self._plan.pending_entries.get(path), self._plan.placed.get(path)
        is_as_placed = not pending and placed and placed.fingerprint == fingerprint(written)
        if is_as_placed or is_bookkeeping(path):
            return
        staged = self._store.root / self._renames[-1].source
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
        label = str(len(self._renames))
        self._renames.append(Rename(path, f"{_OLD}/{label}"))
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

    def _stage_records(self, steps: list[Step]) -> ChangeRecord:
        plan, before = self._plan, self._plan.before
        had_lock = os.path.lexists(self._store.root / LOCK)
        if plan.takes_back and plan.takes_back.record.created_lock and plan.lock == Lock():
            self._stage_file(LOCK, None)
        elif plan.lock != before.lock:
            self._stage_file(LOCK, plan.lock.dump())
        if plan.placed != before.placed:
            self._stage_file(PLACED, dump_placed(plan.placed))
        if plan.identities != before.identities:
            self._stage_file(IDENTITIES, versions.dump(versions.IDENTITIES, skills=plan.identities))
        if plan.disabled != before.disabled:
            disabled = versions.dump(versions.DISABLED, skills=sorted(plan.disabled))
            self._stage_file(DISABLED, disabled)
        config = plan.config_changes
        config_text = self._stage_config() if config else None
        if plan.takes_back is not None:
            self._displace(plan.takes_back.folder)
        return ChangeRecord(
            action=plan.action,
            names=plan.names,
            steps=steps,
            entries=differences(before.lock.skills, plan.lock.skills),
            placed=differences(before.placed, plan.placed),
            agents=(before.lock.agents, plan.lock.agents),
            created_lock=not had_lock and plan.lock != before.lock,
            identities=differences(before.identities, plan.identities),
            disabled=differences(
                dict.fromkeys(before.disabled, True), dict.fromkeys(plan.disabled, True)
            ),
            config=config,
            config_text=config_text,
        )

    def _stage_config(self) -> tuple[str, str]:
        """Stage the new skillctl.toml, and return its text before and after, for the history."""
        from skillctl.store.config_editor import edited

        plan = self._plan
        if plan.exists(CONFIG):
            self._old_config = read_regular(self._store.path_of(CONFIG))
        if read_config(self._store.root) != plan.config:
            raise changed_meanwhile(CONFIG)
        before = self._old_config
        texts = plan.takes_back.record.config_text if plan.takes_back else None
        if texts and texts[1].encode("latin-1") == before:
            # Nobody has edited it since that change, so it goes back byte for byte.
            after = texts[0].encode("latin-1")
        else:
            after = edited(before, {place: new for place, (_, new) in plan.config_changes.items()})
        self._stage_file(CONFIG, after or None)
        return before.decode("latin-1"), after.decode("latin-1")

    def _stage_file(self, path: str, content: bytes | None) -> None:
        if self._plan.exists(path):
            self._old_files[path] = self._store.root / _OLD / self._displace(path)
        if content is not None:
            self._stage(Add(path, {"": MemoryNode(content)}))
            flush(self._store.root / self._renames[-1].source)

    def as_the_user_knows(self, path: Any) -> Any:
        """Name a displaced file by the place that it is rolled back to."""
        in_old = str(path).removeprefix(f"{self._store.root / _OLD}{os.sep}")
        label, _, inner = in_old.partition(os.sep)
        step = self._displaced.get(label)
        return path if step is None else str(self._store.path_of(step.path) / inner)

    def _read_displaced(self) -> dict[str, Tree]:
        """Read what was swapped out, and check that it is what the plan saw."""
        lock, config = self._old_files.get(LOCK), self._old_files.get(CONFIG)
        if lock and read_lock(self._store.root / LOCK, moved_to=lock) != self._plan.before.lock:
            raise changed_meanwhile(LOCK)
        if config and read_regular(config) != self._old_config:
            raise changed_meanwhile(CONFIG)
        trees = {label: read_tree(self._store.root / _OLD / label) for label in self._displaced}
        for label, step in self._displaced.items():
            if step.expected is not None and fingerprint(trees[label]) != step.expected:
                raise changed_meanwhile(step.path)
        return trees

    def _worth_keeping(self, displaced: dict[str, Tree]) -> dict[str, Tree]:
        steps = self._displaced
        return {
            label: packs.as_merge_base(tree) if is_base_key(steps[label].path) else tree
            for label, tree in displaced.items()
            if not steps[label].is_derived
        }

    def _commit(self, record: ChangeRecord, stack: str) -> None:
        store = self._store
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
            public = self._displaced[label].path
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
