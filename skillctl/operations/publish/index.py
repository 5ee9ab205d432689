"""The discovery index of a published library."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import quote

from skillctl.base.filetree.nodes import Tree
from skillctl.formats.model import Header
from skillctl.operations.publish.conformance import index_description
from skillctl.sources.web.index import CONTENT, SCHEMA, content_record

ARCHIVES = "archives"


class Packed(NamedTuple):
    name: str
    header: Header
    tree: Tree
    file: str
    digest: str

    @property
    def url(self) -> str:
        """The address of its archive, from the index."""
        return f"{ARCHIVES}/{quote(self.file)}"


def render_index(skills: Iterable[Packed]) -> bytes:
    document = {"$schema": SCHEMA, "skills": list(map(_entry, skills))}
    return json.dumps(document, indent=2).encode() + b"\n"


def _entry(skill: Packed) -> dict[str, Any]:
    return {
        "name": skill.name,
        "type": "archive",
        "description": index_description(skill.header.description),
        "url": skill.url,
        "digest": skill.digest,
        CONTENT: content_record(skill.digest, skill.tree),
    }
