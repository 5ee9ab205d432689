"""Versioned JSON, and the version of each stored format, which moves on its own."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular

# 2 has bundles, 3 their second rules, and 4 their third. Each reads the earlier ones as they are.
LOCK = 4
# 1 kept a tar of all that a change displaced; 2 keeps each content once.
HISTORY = 2
JOURNAL = 1
PLACED = 1
LINKS = 1
TRUST = 1
IDENTITIES = 1
PACKAGES = 1
DISABLED = 1
# How every stored format spells a skill's digest.
DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
# What reading JSON of the wrong shape raises.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
T = TypeVar("T")


def read_record(path: Path, newest: int, parse: Callable[[Any], T]) -> T | None:
    """Read one of skillctl's own JSON files, or give None if it is absent or damaged.

    Losing such a record loses none of the user's work. The result is shared, so do not change it.
    """
    try:
        record: T = _parsed(read_regular(path), path, newest, parse)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (PermissionError, *DAMAGE):
        report.warn("ignored-file", f"ignored {path}, which is damaged or cannot be read")
        return None
    return record


@lru_cache(maxsize=8)
def _parsed(content: bytes, path: Path, newest: int, parse: Callable[[Any], Any]) -> Any:
    """Parse a record once, though a command reads it several times."""
    return parse(load(content, path, newest))


def load(content: bytes | str, path: Path, newest: int) -> Any:
    """Parse versioned JSON: ValueError if it has no version, and SkillError if that is too new."""
    document = json.loads(content)
    version = document.get("version") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("its version is missing, or not a whole number")
    if version > newest:
        raise SkillError(
            "newer-format",
            f"{path} has version {version}, from a newer skillctl",
            "Upgrade skillctl.",
        )
    return document


def dump(version: int, **fields: Any) -> bytes:
    return json.dumps({"version": version, **fields}).encode()
