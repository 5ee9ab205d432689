"""The version of each stored format. Each moves only when its own format does."""

import json
from pathlib import Path
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular

# The newest. A lock is written as version 1 unless one of its entries needs more.
LOCK = 2
# 1 kept a tar of all that a change displaced; 2 keeps each content once.
HISTORY = 2
JOURNAL = 1
PLACED = 1
LINKS = 1
TRUST = 1
IDENTITIES = 1
PACKAGES = 1
DISABLED = 1


def read_document(path: Path, newest: int) -> Any:
    """Read a JSON file that has a version, and check that."""
    document = json.loads(read_regular(path))
    check(document, path, newest)
    return document


def check(document: Any, path: Path, newest: int) -> None:
    """Check a document's version: ValueError if it has none, and SkillError if it is too new."""
    version = document.get("version") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("its version is missing, or not a whole number")
    if version > newest:
        raise SkillError(
            "newer-format",
            f"{path} has version {version}, from a newer skillctl",
            "Upgrade skillctl.",
        )
