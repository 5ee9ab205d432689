"""A source as a flat listing of lazily read files, and the skill-sized trees cut from it."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import compress
from operator import methodcaller
from typing import NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Node, Tree, join, parents
from skillctl.base.names import fold
from skillctl.formats.header import LFS_POINTER
from skillctl.formats.model import Header


class Loaded(NamedTuple):
    tree: Tree
    warnings: list[str]


class _Astray(Enum):
    """Why a link leads to no path of the source."""

    OUTSIDE = auto()
    LOOP = auto()


class Source:
    """Subclasses fill `nodes`, and override `fetch` if content has to be asked for."""

    # The commit that is listed, for git.
    commit: str | None = None
    # For a package: the version that is installed, and the other sources that it lists.
    version: str | None = None
    listed: tuple[object, ...] = ()
    # Whether a SKILL.md below a root skill is a skill of its own.
    root_is_repository = True
    # Whether every top folder is a skill that keeps that folder's name, as in our own exports.
    names_are_final = False
    is_export = False
    # Whether a link loop is refused. In the user's own folder it is, since the user can mend it.
    refuses_loops = False
    # For a page that has no index: its host's address, whose index stands in for one.
    stand_in: str | None = None

    def __init__(self, nodes: Tree, root_name: str) -> None:
        self.nodes = dict(nodes)
        for path in ["", *(each for each in nodes if "git" in each.lower() and _in_git_dir(each))]:
            self.nodes.pop(path, None)
        self.root_name = root_name
        self._paths = sorted(self.nodes)
        self._named: dict[tuple[str, ...], Tree] = {}

    def fetch(self, nodes: Iterable[Node]) -> None:
        """Make these nodes readable and their sizes known, in one batch."""

    def advertised(self) -> dict[str, Header | SkillError] | None:
        """The skills by folder, if the source has an index and need not be searched."""
        return None

    def earlier(self, locked: str) -> Tree | None:
        """Find the files that have a lock's digest, if the source keeps earlier versions."""
        return None

    def still_holds(self, folder: str, locked: str, installed: Tree) -> bool:
        """Whether the source's index shows, with no download, that a skill has not changed."""
        return False

    def prefetch(self, folders: Iterable[str]) -> None:
        self.fetch(node for folder in folders for _, node in self.below(folder))

    def named(self, *endings: str) -> Tree:
        """Pick the entries whose paths end in one of these."""
        if endings not in self._named:
            paths = compress(self.nodes, map(methodcaller("endswith", endings), self.nodes))
            self._named[endings] = {path: self.nodes[path] for path in paths}
        return self._named[endings]

    def below(self, folder: str) -> Iterator[tuple[str, Node]]:
        """Entries under a folder, by their paths from it."""
        prefix = f"{folder}/" if folder else ""
        # "0" is the character after "/".
        end = bisect_left(self._paths, f"{folder}0") if folder else len(self._paths)
        for path in self._paths[bisect_left(self._paths, prefix) : end]:
            yield path[len(prefix) :], self.nodes[path]

    def resolve(self, path: str) -> str | None:
        """Follow the links in a path. Gives None if it leads to nothing inside the source."""
        node = self.nodes.get(path)
        if node is not None and node.kind == "file":
            # No listing has entries below a link.
            return path
        found = self._follow(path)
        if isinstance(found, _Astray):
            return None
        at = bisect_left(self._paths, f"{found}/")
        is_folder = not found or any(p.startswith(f"{found}/") for p in self._paths[at : at + 1])
        return found if is_folder or found in self.nodes else None

    def escaping_links(self) -> list[str]:
        links = (path for path, node in self.nodes.items() if node.kind == "link")
        return [path for path in links if self._follow(path) is _Astray.OUTSIDE]

    def _follow(self, path: str) -> str | _Astray:
        reached: list[str] = []
        ahead = path.split("/")[::-1]
        hops = 0
        while ahead:
            part = ahead.pop()
            if part == ".." and not reached:
                return _Astray.OUTSIDE
            if part in ("", ".", ".."):
                reached = reached[:-1] if part == ".." else reached
                continue
            node = self.nodes.get("/".join([*reached, part]))
            if node is None or node.kind != "link":
                reached.append(part)
                continue
            if (hops := hops + 1) > limits.LINK_HOPS:
                return _Astray.LOOP
            self.fetch([node])
            target = os.fsdecode(node.read()) if node.size < 4096 else "/"
            if target.startswith("/") or target[1:2] == ":":
                return _Astray.OUTSIDE
            ahead += target.split("/")[::-1]
        return "/".join(reached)

    def load(self, folder: str, locked: str | None = None) -> Loaded:
        """Load one skill's files, with links replaced by what they point to.

        `locked` is the digest in the lock. Files that have it were accepted before.
        """
        real = self.resolve(folder)
        if real is None:
            raise SkillError(
                "not-found", f"the source has no folder '{folder}'", "Check the path and the ref."
            )
        loaded = Loaded({}, [])
        self._collect(real, "", (real,), loaded)
        self.fetch(loaded.tree.values())
        limits.SKILL_SIZE.check(sum(node.size for node in loaded.tree.values()), "the skill")
        loaded.warnings.extend(_oddities(loaded.tree))
        return loaded

    def refuse_pointers(self, tree: Tree) -> None:
        """Refuse a new version that lacks its large files. An export is taken as it was stored."""
        small = (path for path, node in tree.items() if 100 < node.size < 300)
        pointers = [path for path in small if tree[path].read().startswith(LFS_POINTER)]
        if pointers and not self.is_export:
            raise SkillError(
                "invalid-skill",
                f"Git LFS pointers stand in for the content of {report.some(pointers)}",
                "Clone its repository, run `git lfs pull` there, and install that folder.",
            )

    def _collect(
        self, folder: str, into: str, open_folders: tuple[str, ...], loaded: Loaded
    ) -> None:
        for inner, node in self.below(folder):
            path = join(into, inner)
            if path.count("/") > limits.PATH_DEPTH:
                raise SkillError(
                    "limit", f"folders nest past the limit of {limits.PATH_DEPTH}", "Flatten them."
                )
            if node.kind == "link":
                target = self.resolve(join(folder, inner))
                if target is None:
                    if self.refuses_loops and self._follow(join(folder, inner)) is _Astray.LOOP:
                        raise _loop(path)
                    loaded.warnings.append(f"left out {path}, a link to nothing inside the source")
                    continue
                node = self.nodes.get(target) or Node("folder", 0o777)
                if node.kind == "folder":
                    if target in (*open_folders, "", *parents(join(folder, inner))):
                        if self.refuses_loops:
                            raise _loop(path)
                        loaded.warnings.append(f"left out {path}, a link to a folder above it")
                        continue
                    self._collect(target, path, (*open_folders, target), loaded)
            if node.kind == "special":
                raise SkillError("limit", f"{path} is a FIFO, socket or device", "Remove it.")
            if node.kind == "submodule":
                loaded.warnings.append(f"left out {path}, a git submodule")
            else:
                loaded.tree[path] = node
        limits.SKILL_FILES.check(len(loaded.tree), "the skill")


def _in_git_dir(path: str) -> bool:
    return not {".git", "git~1"}.isdisjoint(path.lower().split("/"))


def _loop(path: str) -> SkillError:
    return SkillError("limit", f"{path} is a link loop", "Remove that link.")


def _oddities(tree: Tree) -> Iterator[str]:
    spellings: dict[str, str] = {}
    for path in tree:
        if (first := spellings.setdefault(fold(path), path)) != path:
            yield f"{first} and {path} differ only in case, so macOS and Windows keep just one"
