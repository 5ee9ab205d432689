"""A change to the store, described. Making a plan writes nothing."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import Mounts
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, link_to
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.names import fold, random_suffix, safe_name, top_of
from skillctl.store.config import Config, Follow, read_config
from skillctl.store.layout import ARCHIVED, CONFIG, LOCK, is_bookkeeping
from skillctl.store.lockfile import Entry, Lock, read_lock
from skillctl.store.records import Placed, base_key, read_identities, read_placed
from skillctl.store.store import Store
from skillctl.store.transaction.history import ChangeRecord, differences


class Add(NamedTuple):
    path: str
    tree: Tree
    exact: bool = False


class Remove(NamedTuple):
    path: str
    # The fingerprint that the plan saw. If it differs at the swap, nothing happens.
    expected: str | None = None
    # True for a link or a copy that the agents' folders get again by themselves.
    is_derived: bool = False


class Move(NamedTuple):
    path: str
    to: str


class PendingEntry(NamedTuple):
    """A lock entry whose digests are taken after staging, from the bytes that were written."""

    entry: Entry
    upstream: Tree
    # `upstream` under its name in the store.
    pristine: Tree
    # False when the lock already says it, and must stay as it is.
    records_in_lock: bool = True


class Arrival(NamedTuple):
    """A skill that a plan brings into the store, or brings to another version."""

    name: str
    # What an agent will read.
    files: Tree
    # The version that it replaces, whose findings are no news.
    before: Tree | None
    # Whether the user has it already. With no lock entry, no rule on sources then applies to it.
    is_own: bool
    # The files before they were renamed or merged. None for a skill that the user had already.
    upstream: Tree | None = None


class Recorded(NamedTuple):
    """What a store's files say of its skills."""

    lock: Lock
    placed: Mapping[str, Placed]
    identities: Mapping[str, str]
    disabled: frozenset[str]


class TakeBack(NamedTuple):
    """Undo and redo take a change's folder off one stack, and put their own on the other."""

    folder: str
    record: ChangeRecord
    other_stack: str


class Plan:
    """A verb fills one in: steps on the disk, the records as they will be, and what to screen."""

    def __init__(
        self,
        store: Store,
        action: str,
        refused: Mapping[str, SkillError] = {},
        lock: Lock | None = None,
    ) -> None:
        """`lock` stands in for one that cannot be read, and that the plan replaces."""
        self.store = store
        # For the history: the verb, and the skills concerned.
        self.action = action
        self.names: list[str] = []
        self.takes_back: TakeBack | None = None

        self.steps: list[Add | Remove | Move] = []
        self._removed: set[str] = set()
        self._mounts = Mounts()

        # The records as they are, then working copies. The commit writes those that differ.
        lock = lock or read_lock(store.root / LOCK)
        self.before = Recorded(lock, read_placed(store), read_identities(store), store.disabled())
        self.lock = lock.copy()
        self.placed = dict(self.before.placed)
        self.identities = dict(self.before.identities)
        self.disabled = set(self.before.disabled)
        self.pending_entries: dict[str, PendingEntry] = {}
        # The entries of skillctl.toml to change, each under `table/key`. None deletes one.
        self._config_edits: dict[str, Any] = {}

        # For the screen: what it refused of an earlier plan, and the arrivals by folded name.
        self.refused = refused
        self.arrivals: dict[str, Arrival] = {}
        # Installed skills that it copies, renames or offers again. Only revocation stops those.
        self.reused: list[str] = []
        # The skills that it makes from nothing but the user's own words or skills.
        self.created: list[str] = []

        self._present = os.listdir(store.root) if store.root.exists() else []
        self._taken = {fold(name): name for name in (*lock.skills, *self._present)}

    @property
    def is_bookkeeping(self) -> bool:
        """Whether it changes nothing that a user sees, and so is not for the history."""
        return (
            all(is_bookkeeping(step.path) for step in self.steps)
            and not any(pending.records_in_lock for pending in self.pending_entries.values())
            and self.lock == self.before.lock
            and self.disabled == self.before.disabled
            and not (self.takes_back or self.config_changes)
        )

    @property
    def is_empty(self) -> bool:
        has_work = self.steps or self.pending_entries or self.placed != self.before.placed
        return not has_work and self.is_bookkeeping

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.store.path_of(path))

    def holder_of(self, name: str) -> str | None:
        """The folder or lock entry that this name would clash with."""
        return self._taken.get(fold(name))

    def check_free(self, name: str, hint: str) -> None:
        if holder := self.holder_of(name):
            raise SkillError("name-taken", f"the name '{holder}' is taken", hint)

    def arrive(
        self,
        name: str,
        files: Tree,
        before: Tree | None = None,
        *,
        is_own: bool = False,
        upstream: Tree | None = None,
    ) -> None:
        """Record a skill for screening, before its steps are added.

        If the screen refuses it, the plan is made again, and then this call raises the refusal. A
        verb that goes on without that skill catches it.
        """
        if name in self.refused:
            raise self.refused[name]
        self.arrivals[fold(name)] = Arrival(name, files, before, is_own, upstream)

    def reuse(self, name: str) -> None:
        """Record an installed skill for screening, as `arrive` does a new one."""
        if name in self.refused:
            raise self.refused[name]
        self.reused.append(name)

    def put_skill(
        self,
        name: str,
        content: Tree,
        entry: PendingEntry | None,
        *,
        files: Tree | None = None,
        before: Tree | None = None,
        is_own: bool = False,
        upstream: Tree | None = None,
    ) -> None:
        """Put a skill in place of whatever has its name. If that is refused, nothing changes.

        `files` is what an agent will read, if `content` is a link. `before` is the folder that an
        update was worked out from. The files of a skill that `is_own` keep their modes and times.
        """
        old = name if before is not None else self.holder_of(name)
        if old:
            self.check_unmounted(old)
        if files is None:
            files = content
        if entry is not None:
            upstream = entry.upstream
        self.arrive(name, files, before, is_own=is_own, upstream=upstream)
        if not before or fingerprint(content) != fingerprint(before):
            if old:
                self.remove(old, None if before is None else fingerprint(before))
            self.add(name, content, exact=is_own)
        if entry is not None:
            self.set_entry(name, entry)
        if entry is None or is_own:
            self.renew_identity(name)
        self.names.append(name)

    def create_skill(self, name: str, content: Tree, *, exact: bool = False) -> None:
        """Add a skill that comes from no source, under a free name. It is not screened."""
        self.add(name, content, exact=exact)
        self.renew_identity(name)
        self.created.append(name)
        self.names.append(name)

    def add(self, path: str, tree: Tree, *, exact: bool = False) -> None:
        self.steps.append(Add(path, tree, exact))

    def add_file(self, path: str, node: Node) -> None:
        self.add(path, {"": node})

    def replace_file(self, path: str, node: Node, expected: str | None = None) -> None:
        self.steps += [Remove(path, expected), Add(path, {"": node}, exact=True)]

    def remove(self, path: str, expected: str | None = None) -> None:
        if path not in self._removed and self.exists(path):
            self.check_unmounted(path)
            self._removed.add(path)
            self.steps.append(Remove(path, expected))

    def check_unmounted(self, path: str) -> None:
        if mount := self._mounts.within(self.store.path_of(path)):
            message = f"{mount} is a mount, and its files are not skillctl's to replace or remove"
            raise SkillError("mounted", message, "Unmount it first.")

    def renew_identity(self, key: str) -> None:
        """Keep a skill from inheriting the trust and the data of an earlier one of its name."""
        self.identities[key] = f"{safe_name(key)[:40]}-{random_suffix()}"

    def remove_skill(self, name: str, expected: str | None = None) -> None:
        """Remove a skill's folder, and all that is recorded about it."""
        self.remove(name, expected)
        self.remove(base_key(name))
        self._taken.pop(fold(name), None)
        # With a source, only that very skill could come back under the name.
        if self.lock.skills.pop(name, None) is None:
            self.renew_identity(name)
        self.placed.pop(name, None)
        self.disabled = {each for each in self.disabled if top_of(each) != name != each}

    def move_skill(self, path: str, to: str) -> None:
        """Move a skill's folder and its local records. The lock entry is the caller's to move."""
        source, destination = self.store.path_of(path), self.store.path_of(to)
        target = read_link(source) if is_link(source) else None
        if target and not os.path.isabs(target) and source.parent != destination.parent:
            # A relative link would dangle at another depth.
            real = os.path.join(os.path.realpath(source.parent), target)
            self.remove(path)
            self.add_file(to, link_to(os.path.relpath(real, os.path.realpath(destination.parent))))
        else:
            self.steps.append(Move(path, to))
        if fold(path) != fold(to):
            self.remove(base_key(to))
        if self.exists(base_key(path)):
            self.steps.append(Move(base_key(path), base_key(to)))
        self.identities[to] = self.identities.get(path, path.rpartition("/")[2])
        self.renew_identity(path)
        if path in self.disabled:
            self.disabled = self.disabled - {path} | {to}
        self.placed.pop(to, None)
        if path in self.placed:
            self.placed[to] = self.placed.pop(path)

    def archive_skill(self, name: str, entry: Entry | None) -> str:
        """Put a skill away, with its lock entry beside it, and return the archive's id."""
        archive_id = f"{name}-{random_suffix()}"
        self.move_skill(name, f"{ARCHIVED}/{archive_id}")
        self.lock.skills.pop(name, None)
        if entry:
            self.add_file(f"{ARCHIVED}/{archive_id}.lock", MemoryNode(Lock({name: entry}).dump()))
        return archive_id

    def set_entry(self, name: str, pending: PendingEntry) -> None:
        """Record where a skill came from. Git's cache aside, the merge base is kept here."""
        self.pending_entries[name] = pending
        self.remove(base_key(name))
        if pending.entry.commit is None:
            from skillctl.store.snapshots import Snapshot

            self.add_file(base_key(name), Snapshot(pending.upstream))

    @cached_property
    def config(self) -> Config:
        """skillctl.toml as it is before this plan."""
        return read_config(self.store.root)

    @cached_property
    def follows(self) -> dict[str, Follow]:
        """The [[follow]] tables by their keys, with this plan's changes so far."""
        return {each.key: each for each in self.config.follow}

    def follow(self, table: Follow) -> None:
        self.follows[table.key] = table
        self.set_config(table.key, table.as_table())

    def set_config(self, place: str, value: Any) -> None:
        self._config_edits[place] = value

    def config_value(self, place: str) -> Any:
        """Give an entry of skillctl.toml, with this plan's changes so far."""
        return (self.config.editable() | self._config_edits).get(place)

    @property
    def config_changes(self) -> dict[str, tuple[Any, Any]]:
        """Each entry that changes, with its value before and after."""
        before = self.config.editable() if self._config_edits else {}
        return differences({key: before.get(key) for key in self._config_edits}, self._config_edits)

    def finish(self) -> None:
        """Check the filled plan, and have each skill that its steps bring come to the screen."""
        self._check_names()
        for step in self.steps:
            if isinstance(step, Add) and self._is_unscreened(step.path):
                self.arrive(step.path, step.tree)
            elif isinstance(step, Move) and "/" in step.path and self._is_unscreened(step.to):
                self.arrive(step.to, read_tree(self.store.path_of(step.path)))

    def _is_unscreened(self, path: str) -> bool:
        is_skill = "/" not in path and path not in (LOCK, CONFIG)
        return is_skill and fold(path) not in self.arrivals and path not in self.created

    def _check_names(self) -> None:
        """Refuse two skills whose names differ only in case: the lock could not be read again."""
        leaving = {step.path for step in self.steps if not isinstance(step, Add)}
        coming = [step.path for step in self.steps if isinstance(step, Add)]
        coming += [step.to for step in self.steps if isinstance(step, Move)]
        staying = [name for name in self._present if name not in leaving]
        spellings = {fold(name): name for name in (*staying, *self.lock.skills)}
        newly_locked = self.lock.skills.keys() - self.before.lock.skills.keys()
        for name in (*coming, *self.pending_entries, *newly_locked):
            if (other := spellings.setdefault(fold(name), name)) != name and "/" not in name:
                message = f"the names '{other}' and '{name}' differ only in case"
                raise SkillError("name-taken", message, "Rename or remove one of the two first.")
