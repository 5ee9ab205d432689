"""How a skill looks in JSON, wherever it is listed."""

from typing import Any

from skillctl.formats.model import Header


def skill_json(name: str, path: str, header: Header) -> dict[str, Any]:
    return {
        "name": name,
        "description": header.description,
        "path": path,
        "version": header.version,
        "author": header.author,
        "tags": header.tags,
    }
