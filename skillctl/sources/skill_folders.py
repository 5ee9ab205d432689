"""Which folders of a source hold a skill's header, and what those headers say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeAlias
from weakref import WeakKeyDictionary

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Node, Tree, can_fork, is_below, join, parents
from skillctl.base.ignored import never_searched
from skillctl.base.parallel import parallel_map
from skillctl.formats import jsontext
from skillctl.formats.header import ROLE_JSON, SKILL_MD, BadLink, find_file, main_file, read_header
from skillctl.formats.model import HEADER_FILES, Header
from skillctl.sources.source import Source

# Skills' folders, each with the names of its header files.
Folders: TypeAlias = dict[str, list[str]]
_ROLE_KEYS = frozenset({"role_prompt", "backend", "model", "tools"})
_FIXTURES = re.compile(r"(?i)(?:^|/)(?:_*(?:tests?[-_.]?)?fixtures?_*|test[-_]?data)/")
_TESTS = re.compile(r"(?i)(?:^|/)_*tests?_*/")

_known: WeakKeyDictionary[Source, dict[str, tuple[Folders, Tree]]] = WeakKeyDictionary()


def is_fixture(path: str) -> bool:
    """Whether a folder above this path holds test data. Under `skills/`, `test` is a topic."""
    if _FIXTURES.search(path):
        return True
    tests = _TESTS.search(path)
    return tests is not None and "skills" not in path[: tests.start()].split("/")


def skill_folders(source: Source, scope: str) -> Folders:
    """Each folder at or below `scope` that has a SKILL.md or skill.json."""
    return folders_and_links(source, scope)[0]


def folders_and_links(source: Source, scope: str) -> tuple[Folders, Tree]:
    """Find the skills' folders, and the links outside them that may lead to more."""
    known = _known.setdefault(source, {})
    if scope not in known:
        folders, links = _scan(source, source.resolve(scope) or scope, scope)
        for folder in _other_tools_folders(source, folders):
            del folders[folder]
        outside = (link for link in links if not any(each in folders for each in parents(link)))
        known[scope] = folders, {link: links[link] for link in outside}
    folders, links = known[scope]
    return dict(folders), dict(links)


def _other_tools_folders(source: Source, folders: Folders) -> list[str]:
    """Find the folders whose skill.json is no role, but a manifest for a SKILL.md below it."""
    roles = {folder for folder, names in folders.items() if not find_file(names, SKILL_MD)}
    if not roles:
        return []
    holders = {each for f in folders if f not in roles for each in (*parents(f), "")}
    files = {f: join(f, find_file(folders[f], ROLE_JSON) or "") for f in roles & holders}
    nodes = {folder: source.nodes[path] for folder, path in files.items() if path in source.nodes}
    source.fetch(nodes.values())
    return [folder for folder, node in nodes.items() if _is_no_role(node)]


def _is_no_role(node: Node) -> bool:
    if node.size <= limits.HEADER_FILE.value:
        with suppress(jsontext.InvalidJson):
            return _ROLE_KEYS.isdisjoint(map(str.lower, jsontext.parse_object(node.read())[0]))
    return False


def folders_behind(source: Source, links: Iterable[str]) -> Folders:
    """Find the skills' folders that links lead to, by their paths through those links."""
    files: Folders = {}
    for link in links:
        if (target := source.resolve(link)) and not is_below(link, target):
            files |= _scan(source, target, link)[0]
    return files


def header_nodes(source: Source, folders: Folders) -> list[Node]:
    listed = (join(folder, name) for folder, names in folders.items() for name in names)
    return [source.nodes[path] for path in listed if path in source.nodes]


def _scan(source: Source, real: str, seen_as: str) -> tuple[Folders, Tree]:
    files: Folders = {}
    links: Tree = {}
    for path, node in source.below(real):
        folder, _, name = path.rpartition("/")
        is_header = name.lower() in HEADER_FILES and node.kind != "folder"
        if (is_header or node.kind == "link") and not never_searched(path):
            if is_header:
                files.setdefault(join(seen_as, folder), []).append(name)
            else:
                links[join(seen_as, path)] = node
    return {folder: names for folder, names in files.items() if main_file(names)}, links


def enclosing_skill(folder: str, folders: Folders, root_encloses: bool) -> str | None:
    """The outermost skill that holds this folder."""
    holders = list(parents(folder))
    if folder and root_encloses:
        holders.append("")
    for holder in reversed(holders):
        if find_file(folders.get(holder, ()), SKILL_MD):
            return holder
    return None


def read_headers(source: Source, folders: Folders) -> dict[str, Header | SkillError]:
    source.fetch(header_nodes(source, folders))
    headers: dict[str, Header | SkillError] = {}
    # Identical copies have the same key, and are parsed once.
    copies: dict[object, tuple[Tree, list[str]]] = {}
    for folder, names in folders.items():
        try:
            tree = _header_files(source, folder, names)
            key = tuple((name, node.content_id() or node) for name, node in tree.items())
            copies.setdefault(key, (tree, []))[1].append(folder)
        except BadLink as error:
            headers[folder] = error
    parsed = parallel_map(_header_or_fault, [tree for tree, _ in copies.values()], can_fork)
    for done, ((_, holders), header) in enumerate(zip(copies.values(), parsed, strict=True)):
        report.progress("Reading skills", done, len(copies))
        headers |= dict.fromkeys(holders, header)
    return {folder: headers[folder] for folder in folders}


def _header_or_fault(tree: Tree) -> Header | SkillError:
    """Give an error that concerns one skill, and raise any other."""
    try:
        return read_header(tree)
    except SkillError as error:
        if error.code not in ("invalid-skill", "limit"):
            raise
        return error


def _header_files(source: Source, folder: str, names: list[str]) -> Tree:
    tree = {}
    for name in names:
        if (real := source.resolve(join(folder, name))) in source.nodes:
            tree[name] = source.nodes[real]
    wanted = SKILL_MD if find_file(names, SKILL_MD) else ROLE_JSON
    if not find_file(tree, wanted):
        message = f"{main_file(names)} is a link to nothing inside the source"
        raise BadLink("invalid-skill", message, "Replace the link with the file.")
    source.fetch(tree.values())
    return tree
