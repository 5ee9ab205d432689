"""Bringing the agents' folders in step with the store. It is safe to run again after a crash."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from skillctl.agents.assignment import Assignment
from skillctl.agents.copies import protect, recognise_copies
from skillctl.agents.detect import obstacle
from skillctl.agents.folders import (
    AgentFolder,
    LinkMismatch,
    agent_folders,
    copy_of,
    escapes,
    is_untouched,
    mismatches,
    occupant,
)
from skillctl.agents.marketplace import keep_marketplace
from skillctl.agents.on_demand import FINDER, keep_finder
from skillctl.agents.records import FALLBACK, FOREIGN, LAST, Records, read_records, write_records
from skillctl.base import report, system
from skillctl.base.errors import SkillError, from_os_error, ignoring
from skillctl.base.filetree.delete import DRAFT, Proof, clear_leftovers, discard
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.symlinks import is_link, make_link
from skillctl.base.filetree.write import write_tree
from skillctl.base.hints import command
from skillctl.base.names import random_suffix
from skillctl.sources.git.worktree import tracked_names
from skillctl.store.lockfile import Lock
from skillctl.store.store import Store

# The record of copies is saved once for each batch.
_COPIES_AT_ONCE = 50


def explain(mismatch: LinkMismatch, fix: str) -> SkillError:
    """Say why a place that skillctl may not touch keeps an agent from seeing a skill.

    `fix` is the command that then repairs the folder.
    """
    path = report.short_path(mismatch.path)
    if mismatch.occupant == "foreign" and _is_committed_copy(mismatch):
        return SkillError(
            "shadowed",
            f"{path} is a stale copy: it came through git, and differs from the store's",
            f"If it has no edits to keep, delete it; then run {fix}, and commit the new copy.",
        )
    if mismatch.occupant == "foreign":
        return SkillError(
            "shadowed",
            f"{path} was not put there by skillctl, and hides the store's {mismatch.name}",
            f"Move it away, or rename one of the two; then run {fix}.",
        )
    if mismatch.occupant == "last copy":
        return SkillError(
            "last-copy",
            f"{path} was kept, since the folder of the editable {mismatch.name} has gone",
            "Bring that folder back, or move the copy into the store, or delete it.",
        )
    if mismatch.occupant == "unreadable":
        try:
            fingerprint(read_tree(mismatch.path))
        except OSError as error:
            return from_os_error(error)
    return SkillError(
        "edited-copy",
        f"{path} is a copy with edits, so it was left as it is",
        f"Move the edits into the store and delete the copy; then run {fix}.",
    )


def _is_committed_copy(mismatch: LinkMismatch) -> bool:
    """Whether git tracks a folder where a copy belongs. A clone has no record of making it."""
    if mismatch.folder.mode != "copy" or is_link(mismatch.path) or not mismatch.path.is_dir():
        return False
    return bool(tracked_names(mismatch.path))


def hindrance(store: Store, folder: AgentFolder) -> SkillError | None:
    """Say why nothing may be written to this folder, if that is so."""
    if not escapes(store, folder):
        return obstacle(folder.path)
    return SkillError(
        "outside-project",
        f"{report.short_path(folder.path)} leads out of the project, so nothing is linked there",
        "Make it a real folder, or link a per-user store with -g.",
    )


def note_copies(store: Store, lock: Lock) -> None:
    """Record which copies are ours. After a change, a committed copy no longer equals its skill."""
    before = read_records(store)
    if "copy" in lock.agents.values() or any(before.values()):
        folders = agent_folders(store, lock.agents, before)
        # Whatever is wrong with the settings, the change itself will say.
        with ignoring("invalid-config", "policy"):
            assignment = Assignment(store, lock)
            for folder in (each for each in folders if not escapes(store, each)):
                assignment.share_of(folder)
                recognise_copies(store, lock, folder, {*assignment.skills, *assignment.plugins})
        _save(store, folders)


def _save(store: Store, folders: list[AgentFolder]) -> None:
    records: Records = {folder.agents[0]: folder.copies for folder in folders}
    if records != read_records(store):
        write_records(store, records)


def reconcile(
    store: Store, lock: Lock, concerns: Callable[[str], bool], former: set[str]
) -> list[SkillError]:
    """Make the agents' folders match the store, and return what failed.

    A place that may not be touched is warned of if its skill `concerns` the command. The `former`
    skills may have left the store.
    """
    before = read_records(store)
    if not (lock.agents or before):
        return []
    folders = agent_folders(store, lock.agents, before)
    assignment, failures = Assignment(store, lock), []
    skills = {*assignment.skills, *assignment.plugins}
    known = {name.rpartition(":")[2] for name in (*skills, *former, FINDER)}
    save = partial(_save, store, folders)
    save()
    keep_finder(store, is_wanted=bool(assignment.on_demand))
    for folder in folders:
        if blocked := hindrance(store, folder):
            if folder.mode:
                failures.append(blocked)
            continue
        try:
            protect(store, lock, folder, skills)
            repair = _FolderRepair(store, folder, save)
            wanted, awaited, _ = assignment.share_of(folder)
            repair.run(wanted, awaited, known if store.whitelist.hides_any else set())
            failures += repair.failures
            repair.warn(concerns, known)
        except OSError as error:
            failures.append(from_os_error(error))
    keep_marketplace(store, lock, assignment)
    # An unlinked agent is forgotten only when nothing of ours can be left in its folder.
    keeps_unlinked = bool(failures) or store.whitelist.hides_any
    kept = [each for each in folders if each.mode or keeps_unlinked or _holds_a_last_copy(each)]
    _save(store, kept)
    return failures


def _holds_a_last_copy(folder: AgentFolder) -> bool:
    return any(LAST in marks for marks in folder.copies.values())


class _FolderRepair:
    def __init__(self, store: Store, folder: AgentFolder, save: Callable[[], None]) -> None:
        self._store, self._folder, self._save = store, folder, save
        self.failures: list[SkillError] = []
        # The places that had to stay as they are, and those that were emptied.
        self._left: list[LinkMismatch] = []
        self._cleared: list[LinkMismatch] = []

    def run(self, skills: set[str], awaited: set[str], known: set[str]) -> None:
        folder = self._folder
        self._clear_leftovers()
        found = list(mismatches(self._store, folder, skills, awaited, known))
        if folder.mode:
            folder.path.mkdir(parents=True, exist_ok=True)
        to_copy = []
        for mismatch in found:
            with self._on_its_own():
                if mismatch.occupant in ("foreign", "last copy", "unreadable"):
                    self._left.append(mismatch)
                elif not self._link_or_clear(mismatch):
                    to_copy.append(mismatch)
        for start in range(0, len(to_copy), _COPIES_AT_ONCE):
            report.progress(f"Copying to {folder.path}", start, len(to_copy))
            self._copy(to_copy[start : start + _COPIES_AT_ONCE])
        self._clear_leftovers()
        folder.copies.update({each.name: [FOREIGN] for each in found if each.occupant == "foreign"})
        for name in list(folder.copies):
            if is_link(folder.path / name) or not (folder.path / name).exists():
                del folder.copies[name]

    def warn(self, concerns: Callable[[str], bool], known: set[str]) -> None:
        """Warn of the places that were left alone, and of links removed for unknown skills."""
        lost = [each for each in self._cleared if each.name not in known and concerns(each.name)]
        if lost and self._folder.mode:
            paths = report.some([report.short_path(each.path) for each in lost])
            message = f"removed {paths}: no such skill is in the store or the lock"
            report.warn("link-removed", message)
        for mismatch in self._left:
            if mismatch.occupant in ("last copy", "unreadable") or concerns(mismatch.name):
                why = explain(mismatch, command("doctor --fix"))
                report.warn("links-out-of-step", f"{why.message}. {why.hint}")

    @contextmanager
    def _on_its_own(self) -> Iterator[None]:
        """Note a skill that cannot be read or written, and go on with the others."""
        try:
            yield
        except OSError as error:
            self.failures.append(from_os_error(error))

    def _clear_leftovers(self) -> None:
        # What another user owns stays, and `doctor` names it.
        with suppress(PermissionError):
            clear_leftovers(self._folder.path)

    def _draft(self) -> str:
        return os.path.join(self._folder.path, f"{DRAFT}-{random_suffix()}")

    def _link_or_clear(self, mismatch: LinkMismatch) -> bool:
        """Make or remove a link. Returns false when the place needs a copy instead."""
        if mismatch.wanted and self._folder.mode == "copy":
            return False
        draft = self._draft() if mismatch.wanted else None
        try:
            if draft:
                whole = self._folder.junction_target(mismatch.name) if system.IS_WINDOWS else None
                make_link(self._folder.link_target(mismatch.name), draft, whole_target=whole)
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            report.debug(f"cannot link {mismatch.path}, so it is copied: {error}")
            return False
        self._swap_in(mismatch, draft, self._proof(mismatch))
        return True

    def _copy(self, batch: list[LinkMismatch]) -> None:
        """Copy skills. Each copy's fingerprint is saved before the copy is in place."""
        copies = self._folder.copies
        drafts = []
        for mismatch in batch:
            with self._on_its_own():
                tree, left_out = copy_of(self._store, self._folder, mismatch.name)
                draft = self._draft()
                marks = [fingerprint(write_tree(tree, draft))]
                if self._folder.mode == "link":
                    marks.append(FALLBACK)
                old = [] if mismatch.occupant in ("nothing", "link") else copies[mismatch.name]
                proof = self._proof(mismatch)
                drafts.append((mismatch, draft, proof, marks, old, left_out))
                copies[mismatch.name] = old + marks
        self._save()
        for mismatch, draft, proof, marks, old, left_out in drafts:
            with self._on_its_own():
                if not self._swap_in(mismatch, draft, proof):
                    copies[mismatch.name] = old or [FOREIGN]
                    continue
                copies[mismatch.name] = marks
                if left_out:
                    copy = report.short_path(mismatch.path)
                    report.warn(
                        "left-out", f"the copy {copy} lacks the private {report.some(left_out)}"
                    )

    def _proof(self, mismatch: LinkMismatch) -> Proof:
        if mismatch.occupant in ("nothing", "link"):
            return lambda _: occupant(self._folder, mismatch.name) == "link"
        return partial(is_untouched, marks=list(self._folder.copies[mismatch.name]))

    def _swap_in(self, mismatch: LinkMismatch, draft: str | None, proof: Proof) -> bool:
        if discard(mismatch.path, proof, replacement=draft):
            if not mismatch.wanted:
                self._cleared.append(mismatch)
            return True
        is_copy = mismatch.occupant in ("copy", "edited copy")
        self._left.append(mismatch._replace(occupant="edited copy" if is_copy else "foreign"))
        return False
