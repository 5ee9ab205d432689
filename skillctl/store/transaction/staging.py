"""Turning a plan into new content in the work folder, and the renames that put it in place."""

import os

from skillctl.base import report
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.filetree.write import flush, write_tree
from skillctl.base.names import fold
from skillctl.store import versions
from skillctl.store.layout import CONFIG, DISABLED, LOCK, WORK, is_private
from skillctl.store.lockfile import Lock
from skillctl.store.records import IDENTITIES, PLACED, Placed, dump_placed
from skillctl.store.transaction import history, journal
from skillctl.store.transaction.history import ChangeRecord, Step
from skillctl.store.transaction.journal import CHANGE, Rename
from skillctl.store.transaction.plan import Add, Move, Plan, Remove

OLD = f"{WORK}/old"


class Staging:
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
        for folder in (CHANGE, f"{WORK}/new", OLD):
            self._store.path_of(folder).mkdir(parents=True)
        self._stage_steps()
        self._finish_entries()
        return self._stage_records()

    def _stage_steps(self) -> None:
        for done, step in enumerate(self._plan.steps):
            report.progress("Writing", done, len(self._plan.steps))
            if isinstance(step, Add):
                self._steps.append(Step("add", step.path, self._stage(step)))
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

    def _replaced_by(self, step: Add) -> Tree:
        path = self._leaving.get(fold(step.path))
        if path is None or is_private(path) or not self._plan.exists(path):
            return {}
        return read_tree(self._store.path_of(path))

    def _displace(self, path: str) -> str:
        label = str(len(self.renames))
        self.renames.append(Rename(path, f"{OLD}/{label}"))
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
            placed = Placed(self._plan.lock.skills[name], digest(written), fingerprint(written))
            self._plan.placed[name] = placed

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
