"""What git, agents and shells run unasked, and so no script may write through a mount."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from skillctl.base import report
from skillctl.base.filetree.delete import move
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.names import random_suffix
from skillctl.sources.git.worktree import git_output
from skillctl.store.agents import known_agents
from skillctl.store.layout import DEFAULT_NAME

_OTHERS = """.git .gitconfig .githooks .husky .pre-commit-config.yaml .mcp.json .claude.json .codex
    .gemini .copilot .github .cursor .vscode .opencode opencode.json opencode.jsonc .config .envrc
    .bashrc .profile .zshrc"""
# A mount may be the whole home folder.
_MOST_SEARCHED = 2000


def _names() -> set[str]:
    tops = (agent.project_dir.partition("/")[0] for agent in known_agents().values())
    return {DEFAULT_NAME, *_OTHERS.split(), *(top for top in tops if top.startswith("."))}


def startup_files(tops: list[str]) -> list[str]:
    """Find them, by their real paths, in these folders and in the first ones below them."""
    names, pending, found = _names(), list(tops), set()
    for parent in islice(pending, _MOST_SEARCHED):
        _, folders, files = next(os.walk(parent), ("", [], []))
        found |= {os.path.realpath(f"{parent}/{name}") for name in names & {*folders, *files}}
        inner = (f"{parent}/{name}" for name in folders if name not in {*names, "node_modules"})
        pending += (each for each in inner if not is_link(each))
    for folder in map(Path, tops):
        # core.hooksPath may name any folder.
        if hooks := git_output(folder, "rev-parse", "--git-path", "hooks"):
            found.add(os.path.realpath(folder / os.fsdecode(hooks.strip())))
    return sorted(filter(os.path.exists, found))


@contextmanager
def setting_aside_new_ones(folders: Iterable[str]) -> Iterator[None]:
    """Rename those that the block makes: an absent name, or a link, cannot be made read-only."""
    paths = [f"{folder}/{name}" for folder in folders for name in _names()]
    before = {path: _kind(path) for path in paths}
    try:
        yield
    finally:
        for path, kind in before.items():
            if _kind(path) not in (kind, None):
                move(path, aside := f"{path}.from-script-{random_suffix()}")
                report.warn("set-aside", f"a script may not make {path}, so it was renamed {aside}")


def _kind(path: str) -> str | bool | None:
    return read_link(path) if is_link(path) else os.path.exists(path) or None
