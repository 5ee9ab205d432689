"""Bundles: skills with the outside files that they need copied in.

`bundle` chooses the files. `assemble` must always make the same bytes of them, since `sync` checks
those against the lock.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from skillctl.base import limits, report
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, is_below, join, parents
from skillctl.base.gitignore import gitignore_test
from skillctl.base.ignored import is_unshareable
from skillctl.engine.needs.files import targets
from skillctl.engine.resolve.siblings import Siblings, SkillLocation, SourcePlace, place_in
from skillctl.formats.encoding import decode
from skillctl.formats.header import ROLE_JSON, SKILL_MD, main_file
from skillctl.formats.needs import paths
from skillctl.formats.needs.page import Page
from skillctl.formats.needs.paths import Reference
from skillctl.sources.git.worktree import git_ignored_in
from skillctl.sources.source import Source
from skillctl.store.lockfile import Entry

BUNDLED = "_bundled"
# From 2 on, `{baseDir}` may mean the plugin. From 3 on, what Claude Code runs has an anchored path.
_RULES = 3


class _BundledTree(dict[str, Node]):
    """A bundle's files, which keep the skill that they were made from for the policy to judge."""

    def __init__(self, files: Tree, plain: Tree) -> None:
        super().__init__(files)
        self.plain = plain


def unbundled(tree: Tree) -> Tree:
    """Give the skill as its source has it, if `assemble` made these files of it."""
    return tree.plain if isinstance(tree, _BundledTree) else tree


class Bundle(NamedTuple):
    tree: Tree
    # For the lock. Empty when the skill stands alone as it is.
    paths: tuple[str, ...]
    warnings: list[str]

    def recorded_in(self, entry: Entry) -> Entry:
        if not self.paths:
            return entry._replace(bundled=(), bundle_rules=1, unbundled={})
        plain = {digest(self.tree): digest(unbundled(self.tree))}
        return entry._replace(bundled=self.paths, bundle_rules=_RULES, unbundled=plain)


def bundle(location: SkillLocation, tree: Tree) -> Bundle:
    """Copy in what the skill's files point to, and what those files point to in turn."""
    source = location.siblings.source
    place = place_in(location.siblings, location.folder)
    wanted = _pointed_to(tree, place)
    chosen = {path for path in wanted if is_below(path, place.folder)}
    wave = {file for path in wanted - chosen for file in _files_at(place, path)}
    withheld: set[str] = set()
    while wave:
        withheld |= _private(location, wave)
        taken = _real_files(source, wave - withheld)
        chosen.update(taken)
        limits.SKILL_FILES.check(len(chosen), "the bundle")
        source.fetch(taken.values())
        further = {
            target
            for path, node in taken.items()
            if paths.may_hold_paths(path, node)
            for target in _needed_by(place, path, node.read())
            if _real_file(source, target)
        }
        own = {path for path in further if is_below(path, place.folder)}
        wave = further - own - chosen - withheld
    warnings = []
    if withheld:
        names = report.some(sorted(withheld))
        warnings.append(f"not bundled, being private or ignored by git: {names}")
    try:
        chosen |= _rest_of_plugin(location, place, tree, chosen)
    except SkillError as error:
        if error.code != "limit":
            raise
        warnings.append(f"only the files that it names are bundled: {error.message}")
    listed = tuple(sorted(chosen))
    return Bundle(assemble(source, location.folder, tree, listed, _RULES), listed, warnings)


def _rest_of_plugin(
    location: SkillLocation, place: SourcePlace, tree: Tree, chosen: set[str]
) -> set[str]:
    """List the other files of a plugin that the skill reaches into, since those name each other.

    A plugin that is the whole repository counts only if the skill starts a path at its root.
    """
    plugin, source = place.plugin, place.siblings.source

    def is_shared(path: str) -> bool:
        return is_below(path, plugin or "") and place.skill_holding(path) is None

    if plugin is None or not any(map(is_shared, chosen)):
        return set()
    texts = (node.read() for file, node in tree.items() if paths.may_hold_paths(file, node))
    if not plugin and not any(b"PLUGIN_ROOT" in text or b"baseDir" in text for text in texts):
        return set()
    visible = (join(plugin, inner) for inner, _ in source.below(plugin) if "/." not in f"/{inner}")
    files = {path for path in visible if is_shared(path) and _real_file(source, path)}
    limits.SKILL_FILES.check(len(tree) + len(files | chosen), "its plugin")
    files -= _private(location, files)
    nodes = _real_files(source, files | chosen).values()
    source.fetch(nodes)
    limits.SKILL_SIZE.check(sum(node.size for node in (*tree.values(), *nodes)), "its plugin")
    return files


def _pointed_to(tree: Tree, place: SourcePlace) -> set[str]:
    main = main_file(tree)
    return {
        target
        for file, node in tree.items()
        if paths.may_hold_paths(file, node)
        for target in targets(Page(file, node.read(), file == main), tree, place)
        # A link to a folder above the skill would bring every other skill.
        if target != "." and target not in parents(place.folder)
    }


def _files_at(place: SourcePlace, path: str) -> list[str]:
    source = place.siblings.source
    if _real_file(source, path):
        return [path]
    real = _resolved(source, path)
    inside = (join(path, inner) for inner, _ in source.below(real)) if real else ()
    return [each for each in inside if _real_file(source, each)]


def _needed_by(place: SourcePlace, path: str, content: bytes) -> Iterator[str]:
    """What a bundled file points to. A script also needs the neighbours that it names."""
    folder, _, file = path.rpartition("/")
    page = Page(file, content, is_main=False)
    yield from targets(page, {}, place._replace(folder=folder), is_outside=True)
    if paths.is_markdown(file):
        return
    text = page.content.decode(errors="replace")
    words = {word.rstrip(".-") for word in re.findall(r"[\w.-]+", text) if "." in word}
    imports = re.findall(r"(?m)^[ \t]*(?:from|import)[ \t]+\.?(\w+)|['\"]\./([\w-]+)['\"]", text)
    stems = {python or script for python, script in imports}
    for inner, _ in place.siblings.source.below(folder):
        if inner in words or re.split("[/.]", inner)[0] in stems:
            yield join(folder, inner)


def _private(location: SkillLocation, files: set[str]) -> set[str]:
    """Judge a link by its own name, and by the name of what it leads to."""
    spec, source = location.spec, location.siblings.source

    def read(path: str) -> bytes | None:
        rules = _real_files(source, [path])
        source.fetch(rules.values())
        return rules[path].read() if rules else None

    is_ignored = gitignore_test(read)
    # A repository around a local source has rules too.
    by_git = git_ignored_in(Path(spec.address)) if spec.kind == "local" else set()

    def is_hidden(path: str) -> bool:
        is_in_ignored = not by_git.isdisjoint([path, *parents(path)])
        return is_in_ignored or is_unshareable(path) or is_ignored(path)

    return {
        path for path in files if is_hidden(path) or is_hidden(_real_file(source, path) or path)
    }


def _resolved(source: Source, path: str) -> str | None:
    # A loop of links leads nowhere.
    with ignoring("limit"):
        return source.resolve(path)
    return None


def _real_file(source: Source, path: str) -> str | None:
    """The regular file that a path leads to, inside the source."""
    real = _resolved(source, path)
    return real if real in source.nodes and source.nodes[real].kind == "file" else None


def _real_files(source: Source, wanted: Iterable[str]) -> Tree:
    return {path: source.nodes[real] for path in wanted if (real := _real_file(source, path))}


def assemble(source: Source, folder: str, tree: Tree, listed: Sequence[str], rules: int) -> Tree:
    """Copy the listed files into the skill, and aim every path that means one at its copy."""
    if not listed:
        return tree
    place = place_in(Siblings(source), folder)._replace(sees_plugin=rules > 1)
    rewriter = _PathRewriter(place, listed, main_file(tree) if rules > 2 else None)
    # Only `bundle` asks what is private. That list grows, and the lock's digest vouches for these.
    copies = _real_files(source, rewriter.outside)
    source.fetch(copies.values())
    limits.SKILL_SIZE.check(sum(n.size for n in (*tree.values(), *copies.values())), "the bundle")
    made = {rewriter.new_path(path): rewriter.copy(path, node) for path, node in copies.items()}
    own = {file: rewriter.own(file, node) for file, node in tree.items()}
    return _BundledTree(made | own, tree)


def bundled_paths(folder: str, listed: Sequence[str]) -> dict[str, str]:
    """Map the copies in a bundle to their paths in the source."""
    return {_bundled_path(path): path for path in listed if not is_below(path, folder)}


def _bundled_path(path: str) -> str:
    folder, _, name = path.rpartition("/")
    # Under its own name, agents would list it as one more skill.
    name = f"_{name}" if name.lower() in (SKILL_MD.lower(), ROLE_JSON) else name
    return f"{BUNDLED}/{join(folder, name)}"


class _PathRewriter:
    """Rewrites the paths in a bundle's files, so that they lead to the copies."""

    def __init__(self, place: SourcePlace, listed: Sequence[str], anchored: str | None) -> None:
        """`anchored` is the file whose commands must not depend on where they are run."""
        self._place, self._folder, self._anchored = place, place.folder, anchored
        self.outside = [path for path in listed if not is_below(path, self._folder)]
        folders = {folder for path in self.outside for folder in parents(path)}
        self._moved = {*listed, *(folders - set(parents(self._folder)))}

    def new_path(self, path: str) -> str:
        """Where a file of the source is in the bundle."""
        if is_below(path, self._folder):
            return path[len(self._folder) :].lstrip("/") or "."
        return _bundled_path(path)

    def own(self, file: str, node: Node) -> Node:
        return self._rewritten(node, self._folder, file, is_copy=False)

    def copy(self, path: str, node: Node) -> Node:
        folder, _, file = path.rpartition("/")
        return self._rewritten(node, folder, file, is_copy=True)

    def _rewritten(self, node: Node, folder: str, file: str, is_copy: bool) -> Node:
        if not paths.may_hold_paths(file, node):
            return node
        original = node.read()
        plain = paths.searchable(original)
        content = paths.requoted(plain) if self._anchored else plain
        place = self._place._replace(folder=folder)
        parts, done = [], 0
        for reference in sorted(paths.references(content, bare_links=is_copy)):
            target = paths.locate(reference, file, place)
            # The rules before the third do not know Gemini's variable.
            is_unknown = not self._anchored and content.startswith(
                b"${extensionPath}", reference.start
            )
            if target is None or reference.start < done or is_unknown:
                continue
            if target in self._moved or (is_copy and is_below(target, self._folder)):
                spelling = self._spelling(reference, target, folder, file)
                if spelling is not None:
                    if reference.base == "plugin" and file == self._anchored and not is_copy:
                        spelling = paths.anchor_at(content, reference.start) + spelling
                    parts += [content[done : reference.start], spelling.encode(errors="replace")]
                    done = reference.end
        if not parts:
            return node
        rewritten = b"".join([*parts, content[done:]])
        if plain is not original:
            rewritten = decode(original).encode(rewritten.decode())
        return MemoryNode(rewritten, node.mode)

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
        if is_script and not path.startswith("."):
            # To a module loader, a path without the dot names a package.
            path = f"./{path}"
        return f"{path}/" if reference.path.endswith("/") else path


def _relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")
