"""The agents' folders, against what should be in them."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillctl.agents import copies, folders, reconcile
from skillctl.agents.detect import ARCHIVES_VISIBLE, advice_to_link, detected_agents
from skillctl.agents.folders import LinkMismatch
from skillctl.agents.records import read_records
from skillctl.base import report
from skillctl.base.filetree.delete import is_leftover
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.base.results import Fact, skill_fact, store_fact
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.sources.git.worktree import ignored, tracked_names
from skillctl.store.layout import ARCHIVED, LOCK
from skillctl.store.store import folders_in


@check("links")
def links(project: Project) -> Iterator[Fact]:
    store, lock, fix = project.store, project.lock, command(project.view, fix=True)
    assignment = project.assignment
    for folder in folders.agent_folders(store, lock.agents, read_records(store)):
        if blocked := reconcile.hindrance(store, folder):
            yield store_fact(blocked.code, folder.path, blocked.message, blocked.hint, kind="link")
            continue
        wanted, awaited, _ = assignment.share_of(folder)
        copies.recognise_copies(store, lock, folder, {*assignment.skills, *assignment.plugins})
        mismatches = list(folders.mismatches(store, folder, wanted, awaited))
        yield from (_mismatch(each, fix) for each in mismatches)
        for name in filter(is_leftover, os.listdir(folder.path)) if folder.path.is_dir() else ():
            what = "is left over from an unfinished command"
            yield _fixable("left-over", folder.path / name, what, fix)
        reported = {each.name for each in mismatches} | awaited | wanted
        for name in store.names_in(folder.path) if folder.mode else ():
            if name not in reported and not os.path.exists(path := folder.path / name):
                message = f"{short_path(path)} is a dangling link that skillctl did not make"
                hint = "Delete it, or restore its target."
                yield skill_fact("dangling-link", path, message, hint, kind="link")


@check("links")
def committed_links(project: Project) -> Iterator[Fact]:
    """Find the links that git tracks, to folders that it ignores."""
    store = project.store
    folders = project.audience.paths if project.is_whole else []
    untracked = set(store.every_folder()) - tracked_names(store.root) if folders else set()
    for folder in folders if untracked else ():
        links = filter(is_link, (folder / name for name in sorted(tracked_names(folder))))
        tops = {
            each.name: os.path.relpath(folder / read_link(each), store.root).split(os.sep)[0]
            for each in links
        }
        lacking = ignored(store.root, untracked.intersection(tops.values()))
        if names := [name for name, top in tops.items() if top in lacking]:
            message = (
                f"git tracks links in {short_path(folder)} to folders that it ignores, so they "
                f"dangle in a clone until {command('sync')} runs: {report.some(names)}"
            )
            hint = "Commit those folders too, or take the links out of git and ignore them."
            yield store_fact("tracked-link", folder, message, hint)


def _mismatch(mismatch: LinkMismatch, fix: str) -> Fact:
    path = mismatch.path
    if not mismatch.is_repairable:
        error = reconcile.explain(mismatch, fix)
        kind = "other-version" if error.code in ("shadowed", "edited-copy") else "link"
        return skill_fact(error.code, path, error.message, error.hint, kind=kind)
    if mismatch.occupant == "nothing":
        return _fixable("not-linked", path, "is missing", fix)
    if mismatch.wanted:
        return _fixable(
            "out-of-date", path, f"is out of date, or not a {mismatch.folder.mode}", fix
        )
    if path.exists():
        return _fixable("left-over", path, "is left over", fix)
    return _fixable("dangling-link", path, "is a dangling link", fix)


def _fixable(code: str, path: Path, what: str, fix: str) -> Fact:
    message = f"{short_path(path)} {what}"
    return skill_fact(code, path, message, f"{fix} mends it.", kind="link", fix="links")


@check("links")
def links_without_a_store(project: Project) -> Iterator[Fact]:
    """Find links into a store that is not there, as in a container with only an agent's home."""
    store = project.store
    if store.root.exists():
        return
    for top in dict.fromkeys(filter(None, map(store.agent_folder, detected_agents(store)))):
        paths = (top / name for name in store.names_in(top))
        if lost := [p.name for p in paths if is_link(p) and is_within(p, store.root)]:
            where, root = short_path(top), short_path(store.root)
            message = f"{report.some(lost)} in {where} link into {root}, which is not here"
            copy = command("link AGENT --copy")
            hint = f"Bring that folder too, or run {copy} where it is."
            yield store_fact("dangling-link", top, message, hint, kind="link")


@check("links")
def choice_of_agents(project: Project) -> Iterator[Fact]:
    store = project.store
    for agent in project.lock.agents:
        if store.agent_folder(agent) is None:
            message = f"the lock names '{agent}', an agent with no known folder here"
            hint = f"Upgrade skillctl, or run {command('unlink', agent)}."
            yield store_fact("unknown-agent", store.root / LOCK, message, hint)
    if store.every_folder() and (advice := advice_to_link(store)):
        message = "no agent is linked, and none reads the store by itself"
        yield store_fact("no-agent", store.root, message, advice[0].upper() + advice[1:])
    if store.readers and folders_in(store.root / ARCHIVED):
        hint = "Unarchive or remove them."
        yield store_fact("archives-visible", store.root / ARCHIVED, ARCHIVES_VISIBLE, hint)
