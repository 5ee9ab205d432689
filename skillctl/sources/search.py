"""Which folders of a source hold a skill's header, and what those headers say."""

from collections.abc import Iterable
from contextlib import suppress

from skillctl import report
from skillctl.errors import SkillError
from skillctl.filetree.nodes import Node, Tree, join, parents
from skillctl.formats.header import SKILL_MD, find_file, main_file, read_header
from skillctl.formats.model import HEADER_FILES, Header
from skillctl.sources.source import Source

NEVER_SEARCHED = frozenset({".git", "node_modules", ".archived", ".skillctl"})


def skill_folders(source: Source, scope: str, *, through_links: bool) -> dict[str, list[str]]:
    """Each folder at or below `scope` that has a SKILL.md or skill.json, with its header files."""
    files, links = _scan(source, source.resolve(scope) or scope, scope)
    if through_links:
        # A link inside a skill is that skill's content, not a way to more skills.
        links = [link for link in links if not any(each in files for each in parents(link))]
        source.fetch(source.nodes[link] for link in links if link in source.nodes)
        for link in links:
            with suppress(SkillError):
                if (target := source.resolve(link)) and not f"{link}/".startswith(f"{target}/"):
                    files |= _scan(source, target, link)[0]
    return files


def _scan(source: Source, real: str, seen_as: str) -> tuple[dict[str, list[str]], list[str]]:
    files: dict[str, list[str]] = {}
    links = []
    for path, node in source.below(real):
        folder, _, name = path.rpartition("/")
        is_header = name.lower() in HEADER_FILES and node.kind != "folder"
        if (is_header or node.kind == "link") and NEVER_SEARCHED.isdisjoint(path.split("/")):
            if is_header:
                files.setdefault(join(seen_as, folder), []).append(name)
            else:
                links.append(join(seen_as, path))
    return {folder: names for folder, names in files.items() if main_file(names)}, links


def enclosing_skill(folder: str, folders: dict[str, list[str]], root_encloses: bool) -> str | None:
    """The outermost skill that holds this folder."""
    holders = [*parents(folder), *([""] if folder and root_encloses else [])]
    return next(
        (each for each in holders[::-1] if find_file(folders.get(each, ()), SKILL_MD)), None
    )


def read_headers(
    source: Source, folders: dict[str, list[str]], along_with: Iterable[Node] = ()
) -> dict[str, Header | SkillError]:
    """`along_with` is fetched in the same batch, to save a round trip."""
    listed = (join(folder, name) for folder, names in folders.items() for name in names)
    source.fetch([*along_with, *(source.nodes[path] for path in listed if path in source.nodes)])
    headers: dict[str, Header | SkillError] = {}
    by_content: dict[object, Header] = {}
    for done, (folder, names) in enumerate(folders.items()):
        report.progress("Reading skills", done, len(folders))
        try:
            tree = _header_files(source, folder, names)
            key = tuple((name, node.content_id() or node) for name, node in tree.items())
            if key not in by_content:
                by_content[key] = read_header(tree)
            headers[folder] = by_content[key]
        except SkillError as error:
            if error.code not in ("invalid-skill", "limit"):
                raise
            headers[folder] = error
    return headers


def _header_files(source: Source, folder: str, names: list[str]) -> Tree:
    tree = {}
    for name in names:
        real = source.resolve(join(folder, name))
        if real in source.nodes:
            tree[name] = source.nodes[real]
        elif name == main_file(names):
            raise SkillError(
                "invalid-skill",
                f"{name} is a link to nothing inside the source",
                "Replace the link with the file.",
            )
    source.fetch(tree.values())
    return tree
