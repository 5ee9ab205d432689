"""Mending the agents' folders. Safe to run at any time, and again after a crash."""

from collections.abc import Callable
from functools import partial

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashing import fingerprint
from skillctl.links import owning, survey
from skillctl.links.assigning import Assignment
from skillctl.links.choosing import obstacle
from skillctl.links.mending import Mending
from skillctl.links.records import LAST, Records, read_records, write_records
from skillctl.links.survey import AgentFolder, Drift
from skillctl.store.layout import Store
from skillctl.store.lockfile import Lock


def explain(drift: Drift) -> SkillError:
    """Say why a place that skillctl may not touch keeps an agent from seeing a skill."""
    if drift.occupant == "foreign":
        return SkillError(
            "shadowed",
            f"{drift.path} was not put there by skillctl, and hides the store's {drift.name}",
            "Move it away, or rename one of the two; then run `skillctl doctor --fix`.",
        )
    if drift.occupant == "last copy":
        return SkillError(
            "last-copy",
            f"{drift.path} was kept, since the folder of the editable {drift.name} has gone",
            "Bring that folder back, or move the copy into the store, or delete it.",
        )
    if drift.occupant == "unreadable":
        try:
            fingerprint(read_tree(drift.path))
        except OSError as error:
            return from_os_error(error)
    return SkillError(
        "edited-copy",
        f"{drift.path} is a copy with edits, so it was left as it is",
        "Move the edits into the store and delete the copy; then run `skillctl doctor --fix`.",
    )


def hindrance(store: Store, folder: AgentFolder) -> SkillError | None:
    """Say why nothing may be written to this folder, if that is so."""
    if not survey.escapes(store, folder):
        return obstacle(folder.path)
    return SkillError(
        "outside-project",
        f"{folder.path} leads out of the project, so nothing is linked there",
        "Make it a real folder, or link a per-user store with -g.",
    )


def note_copies(store: Store, lock: Lock) -> None:
    """Record which copies are ours. After a change, a committed copy no longer equals its skill."""
    before = read_records(store)
    if "copy" in lock.agents.values() or any(before.values()):
        folders = survey.agent_folders(store, lock.agents, before)
        for folder in folders:
            if not survey.escapes(store, folder):
                owning.recognise_copies(store, lock, folder, survey.linkable_skills(store))
        _save(store, folders)


def _save(store: Store, folders: list[AgentFolder]) -> None:
    records: Records = {folder.agents[0]: folder.copies for folder in folders}
    if records != read_records(store):
        write_records(store, records)


def reconcile(
    store: Store, lock: Lock, concerns: Callable[[str], bool], changed: set[str]
) -> list[SkillError]:
    """Make the agents' folders match the store, and return what failed.

    A place that may not be touched is warned of if its skill `concerns` the command.
    """
    before = read_records(store)
    if not (lock.agents or before):
        return []
    folders = survey.agent_folders(store, lock.agents, before)
    skills = survey.linkable_skills(store)
    failures, assignment = [], Assignment(store, lock)
    save = partial(_save, store, folders)
    save()
    for folder in folders:
        if blocked := hindrance(store, folder):
            failures += [blocked] if folder.mode else []
            continue
        try:
            owning.protect(store, lock, folder, skills)
            mending = Mending(store, folder, save)
            mending.run(assignment.skills_of(folder, skills), assignment.awaited_in(folder))
            failures += mending.failures
            lost = (each for each in mending.cleared if each.name not in skills | changed)
            if paths := [
                report.short_path(e.path) for e in lost if folder.mode and concerns(e.name)
            ]:
                message = f"removed {report.some(paths)}: no such skill is in the store or the lock"
                report.warn("link-removed", message)
            for drift in mending.left:
                if drift.occupant in ("last copy", "unreadable") or concerns(drift.name):
                    report.warn(
                        "links-out-of-step", f"{explain(drift).message}. {explain(drift).hint}"
                    )
        except OSError as error:
            failures.append(from_os_error(error))
    # An unlinked agent is forgotten only when nothing of ours can be left in its folder.
    keeps_unlinked = bool(failures) or store.whitelist.hides_any
    _save(
        store,
        [
            folder
            for folder in folders
            if folder.mode or keeps_unlinked or _holds_a_last_copy(folder)
        ],
    )
    return failures


def _holds_a_last_copy(folder: AgentFolder) -> bool:
    return any(LAST in marks for marks in folder.copies.values())
