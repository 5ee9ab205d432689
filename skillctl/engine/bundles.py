"""Making a bundled skill from its files and the paths that the lock lists.

The same input must always give the same bytes, since `sync` checks them against the lock.
"""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, is_below, join, parents
from skillctl.base.ignored import is_unshareable
from skillctl.engine.needs.siblings import Siblings, place_in
from skillctl.formats.encoding import decode
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.formats.needs import paths
from skillctl.formats.needs.paths import Reference
from skillctl.sources.source import Source

BUNDLED = "_bundled"


def real_file(source: Source, path: str) -> str | None:
    """The regular file that a path leads to, inside the source."""
    with suppress(SkillError):
        real = source.resolve(path)
        if real in source.nodes and source.nodes[real].kind == "file":
            return real
    return None


def assemble(source: Source, folder: str, tree: Tree, listed: Sequence[str]) -> Tree:
    """Copy the listed files into the skill, and aim every path that means one at its copy."""
    if not listed:
        return tree
    aiming = _Aiming(source, folder, listed)
    copies = {
        path: source.nodes[real]
        for path in aiming.outside
        if (real := real_file(source, path)) and not is_unshareable(real)
    }
    source.fetch(copies.values())
    limits.SKILL_SIZE.check(sum(n.size for n in (*tree.values(), *copies.values())), "the bundle")
    made = {aiming.new_path(path): aiming.copy(path, node) for path, node in copies.items()}
    return made | {file: aiming.own(file, node) for file, node in tree.items()}


class _Aiming:
    def __init__(self, source: Source, folder: str, listed: Sequence[str]) -> None:
        self._place = place_in(Siblings(source), folder)
        self._home = self._place.folder
        self.outside = [path for path in listed if not is_below(path, self._home)]
        folders = {folder for path in self.outside for folder in parents(path)}
        self._moved = {*listed, *(folders - set(parents(self._home)))}

    def new_path(self, path: str) -> str:
        """Where a file of the source is in the bundle."""
        if is_below(path, self._home):
            return path[len(self._home) :].lstrip("/") or "."
        folder, _, name = path.rpartition("/")
        # Under its own name, agents would list it as one more skill.
        name = f"_{name}" if name.lower() in (SKILL_MD.lower(), ROLE_JSON) else name
        return f"{BUNDLED}/{join(folder, name)}"

    def own(self, file: str, node: Node) -> Node:
        return self._aimed(node, self._home, file, is_copy=False)

    def copy(self, path: str, node: Node) -> Node:
        folder, _, file = path.rpartition("/")
        return self._aimed(node, folder, file, is_copy=True)

    def _aimed(self, node: Node, folder: str, file: str, is_copy: bool) -> Node:
        if not paths.may_hold_paths(file, node):
            return node
        original = node.read()
        content = paths.searchable(original)
        place, parts, done = self._place._replace(folder=folder), [], 0
        for reference in sorted(paths.references(content, bare_links=is_copy)):
            target = paths.locate(reference, file, place)
            if target is None or reference.start < done:
                continue
            if target in self._moved or (is_copy and is_below(target, self._home)):
                spelling = self._spelling(reference, target, folder, file)
                if spelling is not None:
                    parts += [content[done : reference.start], spelling.encode(errors="replace")]
                    done = reference.end
        if not parts:
            return node
        aimed = b"".join([*parts, content[done:]])
        if content is not original:
            aimed = decode(original).encode(aimed.decode())
        return MemoryNode(aimed, node.mode)

    def _spelling(self, reference: Reference, target: str, folder: str, file: str) -> str | None:
        """How the reference is to read now; None if it can stay as it is."""
        source_folder = posixpath.dirname(join(folder, file))
        here = posixpath.dirname(self.new_path(join(folder, file)))
        is_from_file = reference.base in ("link", "root") or (
            reference.base == "plain"
            and posixpath.normpath(join(source_folder, reference.path)) == target
        )
        is_script = not paths.is_markdown(file)
        if is_script and reference.base == "plugin" and file.endswith((".sh", ".bash")):
            return f'$(dirname "$0")/{_relative(self.new_path(target), here)}'
        if is_script and not is_from_file and reference.base != "skill":
            return None
        path = _relative(self.new_path(target), here if is_from_file else "")
        if reference.base not in ("plugin", "root") and path == posixpath.normpath(reference.path):
            return None
        if reference.base in ("link", "root"):
            path = "".join(quote(char) if char in " %()" else char for char in path)
        # To a module loader, a path without the dot names a package.
        dot = "./" if is_script and not path.startswith(".") else ""
        return dot + path + "/" * reference.path.endswith("/")


def _relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")
