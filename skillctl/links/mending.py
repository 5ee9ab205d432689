"""Bringing one agent's folder in step with the store, a skill at a time."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.deleting import (
    DRAFT,
    Proof,
    clear_leftovers,
    discard,
    unchanged,
)
from skillctl.base.filetree.hashing import fingerprint
from skillctl.base.filetree.linking import is_link, make_link
from skillctl.base.filetree.writing import write_tree
from skillctl.base.ignored import private_looking
from skillctl.base.names import random_suffix
from skillctl.links import survey
from skillctl.links.records import FALLBACK, FOREIGN
from skillctl.links.survey import AgentFolder, Drift
from skillctl.store.layout import Store

# The record of copies is saved once for each batch.
_COPIES_AT_ONCE = 50


class Mending:
    def __init__(self, store: Store, folder: AgentFolder, save: Callable[[], None]) -> None:
        self._store, self._folder, self._save = store, folder, save
        # The places that had to stay as they are, and the skills that could not be mended.
        self.left: list[Drift] = []
        self.failures: list[SkillError] = []
        self.cleared: list[Drift] = []

    def run(self, skills: set[str], awaited: set[str]) -> None:
        folder = self._folder
        self._clear_leftovers()
        found = list(survey.drifts(self._store, folder, skills, awaited))
        if folder.mode:
            folder.path.mkdir(parents=True, exist_ok=True)
        to_copy = []
        for drift in found:
            with self._on_its_own():
                if drift.occupant in ("foreign", "last copy", "unreadable"):
                    self.left.append(drift)
                elif not self._link_or_clear(drift):
                    to_copy.append(drift)
        for start in range(0, len(to_copy), _COPIES_AT_ONCE):
            report.progress(f"Copying to {folder.path}", start, len(to_copy))
            self._copy(to_copy[start : start + _COPIES_AT_ONCE])
        self._clear_leftovers()
        folder.copies.update({each.name: [FOREIGN] for each in found if each.occupant == "foreign"})
        for name in list(folder.copies):
            if is_link(folder.path / name) or not (folder.path / name).exists():
                del folder.copies[name]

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

    def _link_or_clear(self, drift: Drift) -> bool:
        """Make or remove a link. Returns false when the place needs a copy instead."""
        if drift.wanted and self._folder.mode == "copy":
            return False
        draft = self._draft() if drift.wanted else None
        try:
            if draft:
                whole = self._folder.junction_target(drift.name)
                make_link(self._folder.link_target(drift.name), draft, whole_target=whole)
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            report.debug(f"cannot link {drift.path}, so it is copied: {error}")
            return False
        self._swap_in(drift, draft, self._proof(drift))
        return True

    def _copy(self, drifts: list[Drift]) -> None:
        """Copy skills. Each copy's fingerprint is saved before the copy is in place."""
        copies, drafts = self._folder.copies, []
        for drift in drifts:
            with self._on_its_own():
                tree, draft = survey.copy_of(self._store, self._folder, drift.name), self._draft()
                marks = [fingerprint(write_tree(tree, draft))]
                marks += [FALLBACK] if self._folder.mode == "link" else []
                old = [] if drift.occupant in ("nothing", "link") else copies[drift.name]
                drafts.append((drift, draft, self._proof(drift), marks, old, private_looking(tree)))
                copies[drift.name] = old + marks
        self._save()
        for drift, draft, proof, marks, old, private in drafts:
            with self._on_its_own():
                is_placed = self._swap_in(drift, draft, proof)
                copies[drift.name] = marks if is_placed else old or [FOREIGN]
                if is_placed and private:
                    message = (
                        f"{drift.path} is a copy with {report.some(private)}, which git may pick up"
                    )
                    report.warn("private-files", message)

    def _proof(self, drift: Drift) -> Proof:
        if drift.occupant in ("nothing", "link"):
            return lambda _: survey.occupant(self._folder, drift.name) == "link"
        return unchanged(*self._folder.copies[drift.name])

    def _swap_in(self, drift: Drift, draft: str | None, proof: Proof) -> bool:
        if discard(drift.path, proof, replacement=draft):
            self.cleared += [] if drift.wanted else [drift]
            return True
        is_copy = drift.occupant in ("copy", "edited copy")
        self.left.append(drift._replace(occupant="edited copy" if is_copy else "foreign"))
        return False
