"""The discovery index of a published library, and why other clients would skip an entry."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.formats import markdown, yamltext
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.formats.model import Header
from skillctl.rules.agent_rules import broken_rules
from skillctl.sources.web.index import CONTENT, SCHEMA, content_record

ARCHIVES = "archives"
_LONGEST_DESCRIPTION = 1024
# The limits of npm `skills` on one archive.
_MOST_FILES, _MOST_MIB = 1000, 50


class Packed(NamedTuple):
    name: str
    header: Header
    tree: Tree
    file: str
    digest: str
    # Where the publisher got it, unless that is on their own machine.
    source: str


def url_of(archive: str) -> str:
    """Give the address of an archive, from the index."""
    return f"{ARCHIVES}/{quote(archive)}"


def render_index(entries: list[dict[str, Any]]) -> bytes:
    document = {"$schema": SCHEMA, "skills": entries}
    return json.dumps(document, indent=2).encode() + b"\n"


def entry_for(skill: Packed) -> dict[str, Any]:
    return {
        "name": skill.name,
        "type": "archive",
        "description": _description(skill.header.description),
        "url": url_of(skill.file),
        "digest": skill.digest,
        CONTENT: content_record(skill.digest, skill.tree),
    }


def _description(description: str) -> str:
    """Cut a description to the RFC's limit. JavaScript counts it in UTF-16 units."""
    units = description.encode("utf-16-le")[: 2 * _LONGEST_DESCRIPTION]
    return units.decode("utf-16-le", errors="ignore")


def why_others_skip(skill: Packed) -> Iterator[str]:
    name, header, tree, *_ = skill
    if not re.fullmatch(r"[a-z0-9-]+", name):
        yield "a name in an index may hold only a-z, 0-9 and hyphens. Rename it"
    if header.file.lower() == ROLE_JSON:
        yield f"a role has no {SKILL_MD}. Add one, or leave it out"
    elif causes := [each.message for each in broken_rules(name, tree) if each.is_malformed]:
        yield f"{causes[0]}. Run {command('validate --fix')}, and publish again"
    elif keys := _not_text(tree):
        yield f"YAML does not read the {keys[0]} as text. Put it in quotes"
    sizes = [node.size for node in tree.values() if node.kind == "file"]
    if len(sizes) > _MOST_FILES or sum(sizes) > _MOST_MIB << 20:
        yield f"npm `skills` takes at most {_MOST_FILES:,} files and {_MOST_MIB} MiB. Trim it"


def _not_text(tree: Tree) -> list[str]:
    """List the keys whose values are numbers or the like to a reader that types them."""
    document = markdown.parse(tree[SKILL_MD].read())
    fields = yamltext.parse(document.yaml, typed=True)
    return [key for key in ("name", "description") if not isinstance(fields.get(key), str)]
