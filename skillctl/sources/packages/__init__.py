"""Skills that ship in the packages which a project has installed. Nothing is imported or run."""

import re
from pathlib import Path
from typing import Any, NamedTuple


class Package(NamedTuple):
    # As a source: `python:NAME` or `npm:NAME`.
    location: str
    version: str | None
    # Each folder of skills on the disk, by the path that the lock records for it.
    folders: dict[str, Path]
    # The entries of npm's `skills` field, which name skills in other sources.
    listed: tuple[Any, ...] = ()


def version_or_none(declared: object) -> str | None:
    """Give a declared version, if it can stand in the lock as a ref."""
    is_plain = re.fullmatch(r"\w+([.!+-]+\w+)*", str(declared)[:200]) and ".." not in str(declared)
    return declared if isinstance(declared, str) and is_plain else None
