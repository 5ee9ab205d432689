"""What git tracks and ignores in the project."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.nodes import Kind, MemoryNode, Tree, parents, plain_mode
from skillctl.base.gitignore import gitignore_test_of
from skillctl.base.ignored import is_junk, is_tool_cache
from skillctl.base.userdirs import git_root
from skillctl.formats.header import SKILL_MD
from skillctl.formats.source.canonical import is_local
from skillctl.sources.git.worktree import git_ignored_in, git_output, ignored, paths_in
from skillctl.store.files import stored_tree
from skillctl.store.layout import CONFIG
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store


# GitPython's objects would do for these, but they cannot read a SHA-256 project.
class CommittedFile(NamedTuple):
    mode: str
    id: str

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


def find_commit(folder: Path, ref: str) -> str:
    commit = git_output(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if commit is None:
        message = f"the git repository that holds {folder} has no commit '{ref}'"
        hint = "Give a branch, tag or commit of this project. In CI, fetch it first."
        raise SkillError("ref-not-found", message, hint)
    return commit.decode().strip()


def blobs_at(folder: Path, commit: str) -> dict[str, CommittedFile]:
    """List the files that a commit has below a folder."""
    blobs = {}
    for line in paths_in(git_output(folder, "ls-tree", "-r", "-z", commit)):
        about, _, path = line.partition("\t")
        mode, kind, id = about.split()
        if kind == "blob":
            blobs[path] = CommittedFile(mode, id)
    return blobs


def read_blobs(folder: Path, blobs: Mapping[str, CommittedFile]) -> Tree:
    asked = "".join(f"{blob.id}\n" for blob in blobs.values()).encode()
    answer = io.BytesIO(git_output(folder, "cat-file", "--batch", stdin=asked) or b"")
    tree: Tree = {}
    for path, blob in blobs.items():
        size = answer.readline().strip().rpartition(b" ")[2]
        if not size.isdigit():
            raise SkillError("git-failed", f"git lacks the old {path}", "Fetch it first.")
        content = answer.read(int(size) + 1).removesuffix(b"\n")
        kind: Kind = "link" if blob.is_link else "file"
        tree[path] = MemoryNode(content, plain_mode(blob.mode == "100755"), kind)
    return tree


def is_tracked(store: Store, name: str) -> bool | None:
    """Whether the project's git repository holds this skill; None outside a repository."""
    listed = git_output(store.root, "ls-files", "--", f":(literal){name}")
    return None if listed is None else bool(listed)


def refuse_exposure(store: Store, folder: Path, to: Path) -> None:
    """Refuse to take a skill's file from where git ignores it to where git would stage it."""
    top, origin = git_root(store.root), folder.resolve()
    if top is None or not (hidden := git_ignored_in(origin)) or ignored(origin, [SKILL_MD]):
        return
    tree = stored_tree(store, origin, lambda path: is_junk(path) or is_tool_cache(path))
    # The skill's own .gitignore goes along.
    stays_ignored = gitignore_test_of(tree)
    places = {
        Path(os.path.relpath(to / path, top)).as_posix(): path
        for path, node in tree.items()
        if node.kind == "file" and not hidden.isdisjoint((path, *parents(path)))
        if not stays_ignored(path)
    }
    if exposed := sorted(places[each] for each in places.keys() - ignored(top, places)):
        message = f"git ignores {report.some(exposed)} in {folder.name}, but not in its new place"
        hint = f"Add a rule that holds in any folder to .gitignore, as `**/{exposed[0]}`."
        raise SkillError("unsafe-path", message, hint)


def unshared(store: Store, entries: Mapping[str, Entry], names: Iterable[str]) -> dict[str, str]:
    """Pick the skills and files of a store that reach nobody else. Each comes with what to do."""
    top = None if store.is_global else git_root(store.root)
    if top is None:
        return {}

    def is_restorable(entry: Entry | None) -> bool:
        if entry is None or entry.commit is not None or not is_local(entry.source):
            return entry is not None
        # A folder or a zip is at hand for others only if it is in the repository.
        return is_within(store.root.parent / entry.source, top)

    alone = [name for name in names if not is_restorable(entries.get(name))]
    alone = [name for name in alone if os.path.lexists(store.root / name)]
    paths = {name: Path(os.path.relpath(store.root / name, top)).as_posix() for name in alone}
    # Asked about one path outside the repository, as a key's may be, git answers for none.
    inside = [name for name in alone if not paths[name].startswith("../")]
    return {
        name: f"Add `!{paths[name]}` to .gitignore, and commit it."
        for name in sorted(ignored(store.root, inside))
    }


def why_unshared(name: str) -> str:
    lacking = "" if name == CONFIG else ", and the lock cannot restore it"
    return f"git ignores {name}{lacking}, so teammates will not get it"
