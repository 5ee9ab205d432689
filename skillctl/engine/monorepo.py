"""The stores below a project's own, as a monorepo has them."""

import os
from collections.abc import Callable, Iterator
from typing import TypeVar

from skillctl.base import report
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.nodes import parents
from skillctl.base.userdirs import git_root
from skillctl.formats.header import SKILL_MD
from skillctl.sources.git.worktree import git_output, paths_in
from skillctl.store.layout import DEFAULT_NAME
from skillctl.store.store import Store

R = TypeVar("R")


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
        # Below a SKILL.md it is an example that a skill ships, as in an agent's copy.
        in_skill = any(os.path.isfile(project / p / SKILL_MD) for p in (folder, *parents(folder)))
        if root.is_dir() and not in_skill and is_within(root, project):
            roots.setdefault(os.path.realpath(root), root)
    return [store.beside(root) for root in roots.values() if root != store.root]


def in_every_store(store: Store, work: Callable[[Store], R]) -> Iterator[tuple[Store, R]]:
    """Do the work in a store and in each one below it, with hints and warnings that say which."""
    if git_root(store.project) is None:
        report.warn("not-checked", "no other store was looked for, since this is no git repository")
    nested = nested_stores(store)
    if store.root.is_dir() or not nested:
        yield store, work(store)
    for each in nested:
        with each.in_hand(), report.prefixed(f"{report.short_path(each.root)}: "):
            result = work(each)
        yield each, result
