"""Which of a source's files git ignores. Git itself is asked, so that the answer is exact."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree, join, parents
from skillctl.base.filetree.writing import write_tree
from skillctl.sources.git import process
from skillctl.sources.source import Source
from skillctl.store.layout import git_root


def ignored(source: Source, paths: Collection[str], on_disk: str | None = None) -> set[str]:
    """Pick the paths that a source's .gitignore files cover.

    `on_disk` is a local source's folder, where the rules of a repository around it count too.
    """
    files = {join(folder, ".gitignore") for path in paths for folder in (*parents(path), "")}
    rules: Tree = {f: n for f in files if (n := source.nodes.get(f)) and n.kind == "file"}
    found: set[str] = set()
    if rules:
        source.fetch(rules.values())
        with tempfile.TemporaryDirectory() as scratch:
            folder = os.path.join(scratch, "rules")
            write_tree(rules, Path(folder))
            process.run(["init", "--quiet", "--template=", folder])
            # Without the user's own rules, every machine gets the same answer.
            found |= _ask(folder, paths, "-c", f"core.excludesFile={os.devnull}")
    if paths and on_disk and git_root(Path(on_disk)):
        found |= _ask(on_disk, paths)
    return found


def _ask(folder: str, paths: Collection[str], *settings: str) -> set[str]:
    command = ["-C", folder, "-c", "core.fsmonitor=false", *settings, "check-ignore"]
    # The `./` keeps a name that starts with a colon from being read as a pattern.
    listed = b"".join(os.fsencode(f"./{path}") + b"\0" for path in paths)
    outcome = process.run([*command, "--no-index", "--stdin", "-z"], stdin=listed)
    if outcome.status not in (0, 1):
        raise SkillError(
            "git-failed",
            "git could not say which of the source's files it ignores",
            "See that `git status` works there, or leave out --bundle.",
        )
    return {os.fsdecode(each).removeprefix("./") for each in outcome.stdout.split(b"\0") if each}
