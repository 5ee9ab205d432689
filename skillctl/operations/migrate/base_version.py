"""Finding the upstream version that another manager installed, and taking out what it changed."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, WithMode, with_executable
from skillctl.engine.upstream.merge_base import closest, earlier_versions
from skillctl.formats import markdown
from skillctl.formats.header import METADATA_JSON, SKILL_MD
from skillctl.formats.source.spec import SourceSpec, check_ref
from skillctl.formats.source.syntax import parse
from skillctl.operations.migrate.origins import OPENSKILLS_FILE, Origin
from skillctl.sources import selectors
from skillctl.sources.discovery import discover
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.git import refs
from skillctl.sources.source import Source

# The order of punctuation under JavaScript's localeCompare, which puts it before digits.
_COLLATION = str.maketrans(
    {char: chr(at) for at, char in enumerate(" _-,;:!?.'\"()[]{}@*/\\&#%", 1)}
)
_GH_KEY = r"(?:github-[a-z-]+|local-path)"
_GH_LINE = re.compile(rf"(?m)^[ \t]+{_GH_KEY}:.*\n")
_EMPTY_METADATA = re.compile(r"(?m)^metadata:[ \t]*\r?\n(?![ \t])")


class Base(NamedTuple):
    spec: SourceSpec
    folder: str
    commit: str | None
    tree: Tree
    # False when no version matched, and this is just the closest.
    is_base: bool


def find_base(fetcher: Fetcher, base_dir: Path, name: str, origin: Origin, local: Tree) -> Base:
    spec = parse(origin.source, base_dir)
    spec = spec._replace(ref=check_ref(origin.ref or "") or spec.ref)
    if spec.kind == "git" and origin.commit and refs.FULL_COMMIT.fullmatch(origin.commit):
        source = fetcher.at_commit(spec, fetcher.repository(spec).resolve(origin.commit))
    else:
        spec, source = fetcher.open(spec)
    folder = origin.path if origin.path is not None else _folder_by_name(source, name, spec)
    if source.commit and source.commit == origin.commit:
        return Base(spec, folder, source.commit, source.load(folder).tree, True)
    others = {}
    for version in _versions(fetcher, spec, source, folder):
        if not any(version.below(folder)) and version.advertised() is None:
            continue
        match = Base(spec, folder, version.commit, version.load(folder).tree, True)
        if _is_installed_version(fetcher, match, origin, local):
            return match
        others[match.commit] = match.tree
    if not others:
        message = f"{spec.location} has no folder '{folder}'"
        raise SkillError("not-found", message, "Check its origin.")
    commit = closest(others, local)
    return Base(spec, folder, commit, others[commit], _is_pinned(fetcher, spec))


def _folder_by_name(source: Source, name: str, spec: SourceSpec) -> str:
    matches = selectors.matching(discover(source, spec.path), name)
    if not matches:
        raise SkillError("not-found", f"{spec.location} has no skill '{name}'", "Check its origin.")
    return matches[0].folder


def _is_pinned(fetcher: Fetcher, spec: SourceSpec) -> bool:
    """Whether the ref is a tag or a commit, which itself says which version was installed."""
    if spec.kind != "git" or spec.ref is None:
        return False
    name = refs.full_name(spec.ref, fetcher.repository(spec).remote_refs)
    return name is None or name.startswith("refs/tags/")


def _versions(fetcher: Fetcher, spec: SourceSpec, newest: Source, folder: str) -> Iterator[Source]:
    yield newest
    if newest.commit is not None and not _is_pinned(fetcher, spec):
        yield from earlier_versions(fetcher, spec, newest, folder)


def _is_installed_version(fetcher: Fetcher, match: Base, origin: Origin, local: Tree) -> bool:
    if digest(without_traces(origin.tool, local, match.tree)) == digest(match.tree):
        return True
    if origin.content_id is None:
        return False
    if match.commit and refs.FULL_COMMIT.fullmatch(origin.content_id):
        repository = fetcher.repository(match.spec)
        return repository.folder_id(match.commit, match.folder) == origin.content_id
    return _skills_hash(match.tree) == origin.content_id


def _skills_hash(tree: Tree) -> str:
    """The `computedHash` of npm's `skills`."""
    total = hashlib.sha256()
    paths = sorted(tree, key=lambda path: (path.lower().translate(_COLLATION), path.swapcase()))
    for path in paths:
        if tree[path].kind == "file" and "node_modules" not in path.split("/"):
            total.update(os.fsencode(path) + tree[path].read())
    return total.hexdigest()


def without_traces(tool: str, local: Tree, upstream: Tree) -> Tree:
    """Take back the changes that the other manager made when it installed a skill."""
    tree = {path: node for path, node in local.items() if path != OPENSKILLS_FILE}
    if tool == "skills":
        # It leaves this file out of what it installs.
        tree |= {
            path: WithMode(node, 0o644)
            for path, node in upstream.items()
            if path.rpartition("/")[2] == METADATA_JSON and path not in tree
        }
    if tool == "gh" and SKILL_MD in tree and SKILL_MD in upstream:
        tree[SKILL_MD] = _without_gh_keys(tree[SKILL_MD], upstream[SKILL_MD])
        # It also drops the executable bit.
        tree |= {
            path: WithMode(tree[path], with_executable(tree[path].mode, True))
            for path, node in upstream.items()
            if node.executable and path in tree
        }
    return tree


def _without_gh_keys(local: Node, upstream: Node) -> Node:
    """Take out gh's keys. gh rewrites all the frontmatter, so upstream's is put back if equal."""
    ours, theirs = markdown.parse(local.read()), markdown.parse(upstream.read())
    if ours.frontmatter is None:
        return local
    text, end = ours.source.text, ours.frontmatter.after
    head, body = _EMPTY_METADATA.sub("", _GH_LINE.sub("", text[:end])), text[end:]
    original = theirs.frontmatter
    if _own_fields(ours.frontmatter.fields) == _own_fields(original.fields if original else {}):
        rest = theirs.source.text[original.after if original else 0 :]
        head = theirs.source.text[: len(theirs.source.text) - len(rest.lstrip("\r\n"))]
        body = body.lstrip("\r\n")
    return MemoryNode(ours.source.encode(head + body), local.mode)


def _own_fields(fields: dict[str, Any]) -> dict[str, Any]:
    metadata = fields.get("metadata")
    if isinstance(metadata, dict):
        metadata = {key: value for key, value in metadata.items() if not re.fullmatch(_GH_KEY, key)}
    return fields | {"metadata": metadata or None}
