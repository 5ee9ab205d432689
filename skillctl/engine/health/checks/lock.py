"""The store, against its lock, its settings and what git shares."""

from collections.abc import Iterator

from skillctl.base import report
from skillctl.base.hints import command
from skillctl.base.results import Fact, skill_fact, store_fact
from skillctl.engine.git import unshared, why_unshared
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.engine.status import lags_behind
from skillctl.sources.git.worktree import tracked_names
from skillctl.store.config import read_config
from skillctl.store.layout import CONFIG
from skillctl.store.selectors import Selectors


@check("presence")
def missing(project: Project) -> Iterator[Fact]:
    store = project.store
    if absent := store.absent(sorted(set(project.names))):
        verb = "are" if len(absent) > 1 else "is"
        message = f"{report.some(absent)} {verb} in the lock, but not in the store"
        yield skill_fact("missing", store.root / absent[0], message, f"Run {command('sync')}.")


@check("lock")
def differences(project: Project) -> Iterator[Fact]:
    for each in project.states:
        if each.state in ("clean", "local"):
            continue
        name, path = each.name, project.store.root / each.name
        if each.state == "stale" or (each.state == "missing" and each.tree):
            message = f"{name} is not the version in the lock"
            yield skill_fact(each.state, path, message, f"Run {command('sync')}.")
        elif lags_behind(project.store, each):
            message = f"{name} has edits, and is behind the version in the lock"
            yield skill_fact("stale", path, message, f"Run {command('update', name)}.")
        elif each.state == "modified":
            hint = f"See {command('diff', name)}; then {command('approve', name)}, or revert it."
            yield skill_fact("modified", path, f"{name} has edits", hint)


@check("presence")
def unlocked(project: Project) -> Iterator[Fact]:
    """Name the skills that have left the lock. One that git tracks was kept on purpose."""
    store = project.store
    left = [e for e in project.states if e.placed and e.entry is None and e.state != "missing"]
    tracked = tracked_names(store.root) if left else set()
    for each in left:
        if each.name not in tracked:
            from skillctl.engine.upstream.locked import way_on

            hint = f"{command('sync')} removes it."
            hint = hint if each.is_untouched else f"It has edits. {way_on(store, each)}"
            message = f"{each.name} is no longer in the lock, but agents still get it"
            yield skill_fact("unlocked", store.root / each.name, message, hint)


@check("presence")
def selectors(project: Project) -> Iterator[Fact]:
    store, entries = project.store, project.lock.skills
    config, names = read_config(store.root), {*store.every_folder(), *entries}
    known = Selectors(store.root, entries)
    for table, lists in (("sets", config.sets), ("agents", config.agents)):
        for key, listed in lists.items():
            if unmatched := known.unmatched(listed, names):
                message = f"no skill matches {report.some(unmatched)}, under {key} in [{table}]"
                yield store_fact("no-match", store.root / CONFIG, message, "Correct or delete it.")


@check("lock")
def ignored_by_git(project: Project) -> Iterator[Fact]:
    store, settings = project.store, [CONFIG]
    if own := read_config(store.root).policy:
        settings += own.signers.values()
    # What has left the lock is to be removed, not committed.
    shared = [each.name for each in project.states if each.entry or not each.placed]
    for name, hint in unshared(store, project.lock.skills, [*shared, *settings]).items():
        make = store_fact if name in settings else skill_fact
        yield make("ignored-by-git", store.root / name, why_unshared(name), hint)
