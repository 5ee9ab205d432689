"""Taking out what another manager did to a skill, so that only the user's edits are left."""

import re
from typing import Any

from skillctl.base.filetree.nodes import MemoryNode, Node, Tree, WithMode, with_executable
from skillctl.formats import markdown
from skillctl.formats.header import METADATA_JSON, SKILL_MD
from skillctl.operations.migrate.origins import OPENSKILLS_FILE

_GH_KEY = r"(?:github-[a-z-]+|local-path)"
_GH_LINE = re.compile(rf"(?m)^[ \t]+{_GH_KEY}:.*\n")
_EMPTY_METADATA = re.compile(r"(?m)^metadata:[ \t]*\r?\n(?![ \t])")


def without_traces(tool: str, local: Tree, upstream: Tree) -> Tree:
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
