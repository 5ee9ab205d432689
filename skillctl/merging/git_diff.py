"""Asking git about versions that are in no repository."""

import os
import tempfile
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.base.filetree.write import write_tree
from skillctl.sources.git import process

# The user's settings must not change the answer, or get to run a program.
_DIFF = (
    "-c core.autocrlf=false diff --no-index --no-prefix --no-renames --no-color --no-ext-diff "
    "--no-textconv"
)


def run_on(trees: dict[str, Tree], *arguments: str) -> process.Outcome:
    """Write some trees under their names, and run git with those names as its last arguments."""
    # Away from the project, whose own settings could change the answer.
    with tempfile.TemporaryDirectory() as scratch:
        for name, tree in trees.items():
            write_tree(tree, Path(scratch, name))
        outcome = process.run(["-C", scratch, *arguments, *trees])
    # A status up to 127 counts differences or conflicts.
    if not 0 <= outcome.status < 128:
        message = f"git could not compare the files: {outcome.stderr.strip()}"
        raise SkillError("git-failed", message, "See that git works.")
    return outcome


def git_diff(before: Tree, after: Tree, *options: str) -> bytes:
    return run_on({"a": before, "b": after}, *_DIFF.split(), *options).stdout


def renames(gone: Tree, added: Tree) -> dict[str, str]:
    """Give the new path of each file that git takes to be renamed."""
    options = "--find-renames", "--no-rename-empty", "--diff-filter=R", "--name-status", "-z"
    # Each rename is a score, `a/OLD` and `b/NEW`.
    fields = os.fsdecode(git_diff(gone, added, *options)).split("\0")
    return {old[2:]: new[2:] for old, new in zip(fields[1::3], fields[2::3], strict=True)}
