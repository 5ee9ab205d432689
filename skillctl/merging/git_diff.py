"""Asking git how two trees differ."""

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


def git_diff(before: Tree, after: Tree, *options: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        write_tree(before, Path(scratch, "a"))
        write_tree(after, Path(scratch, "b"))
        outcome = process.run(["-C", scratch, *_DIFF.split(), *options, "a", "b"])
    if outcome.status not in (0, 1):
        message = f"git could not compare the files: {outcome.stderr.strip()}"
        raise SkillError("git-failed", message, "See that git works.")
    return outcome.stdout


def renames(gone: Tree, added: Tree) -> dict[str, str]:
    """Give the new path of each file that git takes to be renamed."""
    options = "--find-renames", "--no-rename-empty", "--diff-filter=R", "--name-status", "-z"
    # Each rename is a score, `a/OLD` and `b/NEW`.
    fields = os.fsdecode(git_diff(gone, added, *options)).split("\0")
    return {old[2:]: new[2:] for old, new in zip(fields[1::3], fields[2::3], strict=True)}
