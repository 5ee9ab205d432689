"""The stores below a project's own, as a monorepo has them."""

import os
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.nodes import parents
from skillctl.base.hints import command
from skillctl.base.results import StoreResult, failures
from skillctl.base.userdirs import git_root
from skillctl.formats.header import SKILL_MD
from skillctl.formats.plugin import CLAUDE_MANIFEST
from skillctl.sources.git.worktree import git_output, paths_in
from skillctl.store.layout import DEFAULT_NAME, LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.selectors import Selectors
from skillctl.store.store import Store

R = TypeVar("R", bound=StoreResult)


def nested_stores(store: Store) -> list[Store]:
    """Find the stores below the project in which git tracks a file, or would."""
    if store.is_global:
        return []
    # For git, a store that is a link is a file.
    project, patterns = store.project, [f"*/{DEFAULT_NAME}/*", f"*/{DEFAULT_NAME}"]
    # Only an ignored folder is not walked, and the store is often most of a project.
    flags = ["-z", "--cached", "--others", "--exclude-standard", f"--exclude=/{DEFAULT_NAME}"]
    if store.root != project and store.root.is_relative_to(project):
        patterns.append(f":(exclude,literal){store.root.relative_to(project).as_posix()}")
    files = paths_in(git_output(project, "ls-files", *flags, "--", *patterns))
    folders = sorted({f"{file}/".partition(f"/{DEFAULT_NAME}/")[0] for file in files})
    roots = {os.path.realpath(store.root): store.root}
    for folder in folders:
        root = project / folder / DEFAULT_NAME
        in_skill = any(_ships_examples(project / p) for p in (folder, *parents(folder)))
        if root.is_dir() and not in_skill and is_within(root, project):
            roots.setdefault(os.path.realpath(root), root)
    return [store.beside(root) for root in roots.values() if root != store.root]


def _ships_examples(folder: Path) -> bool:
    """Whether it is a skill or an agent's copy of a plugin. A store in those is an example."""
    is_copy = folder.parent.name == "skills" and os.path.isfile(folder / CLAUDE_MANIFEST)
    return is_copy or os.path.isfile(folder / SKILL_MD)


def in_every_store(store: Store, work: Callable[[Store], R | None], empty: R) -> R:
    """Do the work in a store and in each one below it, and sum up the keys that `empty` has.

    A store that fails stops no other, and one for which `work` gives None is left out.
    """
    if git_root(store.project) is None:
        report.warn("not-checked", "no other store was looked for, since this is no git repository")
    nested, results = nested_stores(store), []
    for each in [store, *nested] if store.root.is_dir() or not nested else nested:
        where = f"{report.short_path(each.root)}: "
        try:
            with os_errors(), each.in_hand(), report.prefixed("" if each is store else where):
                result = work(each)
        except SkillError as error:
            result = copy(empty)
            result.errors = [error]
            if hasattr(result, "failed"):
                result.failed = failures({each.root.name: error})
        if result is not None:
            result.path = str(each.root)
            result.errors = [SkillError(e.code, where + e.message, e.hint) for e in result.errors]
            results.append(result)
    total = copy(empty)
    for key, nothing in {**vars(empty), "errors": []}.items():
        setattr(total, key, sum((getattr(each, key) or nothing for each in results), nothing))
    total.stores, total.passed = results, all(each.passed for each in results)
    return total


def named_in_every_store(
    store: Store, typed: list[str], work: Callable[[Store, list[str]], R], empty: R
) -> R:
    """Give each store the names that it has. Only one that no store has is an error."""
    unmatched = set(typed)

    def in_one(each: Store) -> R | None:
        names = each.skill_names(read_lock(each.root / LOCK).skills)
        absent = Selectors(each.root).unmatched(typed, names)
        unmatched.intersection_update(absent)
        own = [selector for selector in typed if selector not in absent]
        return None if typed and all(e.startswith("!") for e in own) else work(each, own)

    total = in_every_store(store, in_one, empty)
    if unmatched and not total.errors:
        message = f"no store has a skill for '{min(unmatched)}'"
        raise SkillError("not-found", message, f"{command('status --recursive')} lists them all.")
    return total
