"""What git tracks and ignores in a folder on this machine."""

import os
from collections.abc import Iterable
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.userdirs import git_root
from skillctl.sources.git import process


def git_output(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Run git in a folder. None means that there is no repository or no git, or that it failed."""
    if not folder.is_dir() or git_root(folder) is None:
        return None
    try:
        outcome = process.run([*_options_for(folder), *arguments], stdin=stdin)
    except SkillError:
        return None
    return outcome.stdout if outcome.status == 0 else None


def _options_for(folder: Path) -> list[str]:
    # The repository's own settings must not get to run a program.
    options = ["-C", str(folder), "-c", "core.fsmonitor=false"]
    # A hook in a worktree has this variable, with which git would take the folder for the top.
    if "GIT_DIR" in os.environ and (top := git_root(folder)):
        options += [f"--git-dir={top / '.git'}", f"--work-tree={top}"]
    return options


def paths_in(output: bytes | None) -> list[str]:
    return [os.fsdecode(path) for path in (output or b"").split(b"\0") if path]


def tracked_names(folder: Path) -> set[str]:
    """List the entries of a folder that git tracks, or tracks something in."""
    return {path.partition("/")[0] for path in paths_in(git_output(folder, "ls-files", "-z"))}


def ignored(folder: Path, paths: Iterable[str]) -> set[str]:
    """Pick the paths, from a folder, that git ignores and does not track."""
    asked = b"".join(os.fsencode(path) + b"\0" for path in paths)
    return set(paths_in(asked and git_output(folder, "check-ignore", "-z", "--stdin", stdin=asked)))


def git_ignored_in(folder: Path) -> set[str]:
    """List the files and folders that git ignores, without what is below them."""
    flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listed = paths_in(git_output(folder, "ls-files", *flags))
    return {path.removesuffix("/") for path in listed}
