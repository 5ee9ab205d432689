"""Mending the agents' folders. Safe to run at any time, and again after a crash."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.hashing import fingerprint
from skillctl.base.filetree.writing import delete, write_tree
from skillctl.links import survey
from skillctl.links.records import FALLBACK, FOREIGN, Records, read_records, write_records
from skillctl.links.survey import AgentFolder, Drift
from skillctl.store.layout import Store
from skillctl.store.lockfile import Lock

_DRAFT = ".skillctl-draft"
_OLD = ".skillctl-old"


def explain(drift: Drift) -> SkillError:
    """Why a place that skillctl may not touch keeps an agent from seeing the store's skill."""
    if drift.occupant == "foreign":
        return SkillError(
            "shadowed",
            f"{drift.path} was not put there by skillctl, and hides the store's {drift.name}",
            "Move it away, or rename one of the two; then run `skillctl doctor --fix`.",
        )
    return SkillError(
        "edited-copy",
        f"{drift.path} is a copy with edits, so it was left as it is",
        "Move the edits into the store and delete the copy; then run `skillctl doctor --fix`.",
    )


def hindrance(store: Store, folder: AgentFolder) -> SkillError | None:
    """Why nothing may be written to this folder."""
    if not survey.escapes(store, folder):
        return obstacle(folder.path)
    return SkillError(
        "outside-project",
        f"{folder.path} leads out of the project, so nothing is linked there",
        "Make it a real folder, or link a per-user store with -g.",
    )


def obstacle(folder: Path) -> SkillError | None:
    """A file or a dangling link where an agent's folder, or one above it, should be."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if nearest.is_dir():
        return None
    message = f"{nearest} is not a folder, so nothing can be linked in it"
    return SkillError("not-a-folder", message, "Move it away first.")


def note_copies(store: Store, lock: Lock) -> None:
    """Before a change, since afterwards a committed copy no longer equals its skill."""
    if "copy" in lock.agents.values():
        before = read_records(store)
        folders = survey.agent_folders(store, lock.agents, before)
        for folder in folders:
            if not survey.escapes(store, folder):
                survey.recognise_copies(store, lock, folder, survey.linkable_skills(store))
        _save(store, folders)


def _save(store: Store, folders: list[AgentFolder]) -> None:
    records: Records = {folder.agents[0]: folder.copies for folder in folders}
    if records != read_records(store):
        write_records(store, records)


def reconcile(store: Store, lock: Lock, concerns: Callable[[str], bool]) -> list[SkillError]:
    """Returns what failed. Places that may not be touched are warned of if `concerns` them."""
    before = read_records(store)
    if not (lock.agents or before):
        return []
    folders = survey.agent_folders(store, lock.agents, before)
    skills = survey.linkable_skills(store)
    failures = []
    save = partial(_save, store, folders)
    save()
    for folder in folders:
        if blocked := hindrance(store, folder):
            failures += [blocked] if folder.mode else []
            continue
        try:
            for drift in _mend_folder(store, folder, skills, save):
                if concerns(drift.name):
                    report.warn(
                        "links-out-of-step", f"{explain(drift).message}. {explain(drift).hint}"
                    )
        except OSError as error:
            failures.append(from_os_error(error))
    # An unlinked agent is forgotten only when nothing of ours can be left in its folder.
    keeps_unlinked = bool(failures) or store.whitelist.hides_any
    _save(store, [folder for folder in folders if folder.mode or keeps_unlinked])
    return failures


def _mend_folder(
    store: Store, folder: AgentFolder, skills: set[str], save: Callable[[], None]
) -> list[Drift]:
    """Returns the places that had to be left."""
    for leftover in (_DRAFT, _OLD):
        delete(folder.path / leftover)
    found = list(survey.drifts(store, folder, skills))
    if folder.mode:
        folder.path.mkdir(parents=True, exist_ok=True)
    mendable = [drift for drift in found if drift.is_mendable]
    to_copy = [each for each in mendable if not _link_or_clear(each)]
    trees = {each.name: survey.copy_of(store, each.name) for each in to_copy}
    marks = {name: [fingerprint(tree)] for name, tree in trees.items()}
    for name, mark in marks.items():
        mark += [FALLBACK] if folder.mode == "link" else []
        folder.copies[name] = folder.copies.get(name, []) + mark
    if to_copy:
        save()
    for done, drift in enumerate(to_copy):
        report.progress(f"Copying to {folder.path}", done, len(to_copy))
        write_tree(trees[drift.name], folder.path / _DRAFT)
        _swap_in(drift)
        folder.copies[drift.name] = marks[drift.name]
    folder.copies.update({each.name: [FOREIGN] for each in found if each.occupant == "foreign"})
    for name in list(folder.copies):
        if (folder.path / name).is_symlink() or not (folder.path / name).exists():
            del folder.copies[name]
    return [drift for drift in found if not drift.is_mendable]


def _link_or_clear(drift: Drift) -> bool:
    """False when the place needs a copy instead."""
    if drift.wanted:
        if drift.folder.mode == "copy":
            return False
        try:
            os.symlink(drift.folder.link_target(drift.name), drift.folder.path / _DRAFT, True)
        except (OSError, NotImplementedError) as error:
            report.debug(f"cannot link {drift.path}, so it is copied: {error}")
            return False
    _swap_in(drift)
    return True


def _swap_in(drift: Drift) -> None:
    """By rename, so that an agent never finds half a copy."""
    folder = drift.folder.path
    if drift.occupant != "nothing":
        os.rename(drift.path, folder / _OLD)
    if drift.wanted:
        os.rename(folder / _DRAFT, drift.path)
    if drift.occupant != "nothing":
        delete(folder / _OLD)
