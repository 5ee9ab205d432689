"""What was placed on this machine: the proof that tells an untouched old version from an edit."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.filetree.disk import read_regular
from skillctl.store import versions
from skillctl.store.layout import ARCHIVED, STATE, Store
from skillctl.store.lockfile import Entry

PLACED = f"{STATE}/placed.json"


class Placed(NamedTuple):
    entry: Entry
    # Both are of the version without local edits, under its name in the store.
    digest: str
    fingerprint: str

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"entry": self.entry.to_json()}

    @classmethod
    def from_json(cls, data: Any) -> "Placed":
        return cls(Entry.from_json(data["entry"]), str(data["digest"]), str(data["fingerprint"]))


def read_placed(store: Store) -> dict[str, Placed]:
    """Read what was placed, by path. Losing it loses only proof, so damage is no error."""
    path = store.path_of(PLACED)
    try:
        return dict(_parsed(read_regular(path), path))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        report.warn("ignored-file", f"ignored {path}, which is damaged")
        return {}


@lru_cache(maxsize=1)
def _parsed(content: bytes, path: Path) -> dict[str, Placed]:
    document = json.loads(content)
    versions.check(document, path, versions.PLACED)
    return {key: Placed.from_json(data) for key, data in document["skills"].items()}


def dump_placed(placed: dict[str, Placed]) -> bytes:
    skills = {key: record.to_json() for key, record in placed.items()}
    return json.dumps({"version": versions.PLACED, "skills": skills}).encode()


def is_base_key(key: str) -> bool:
    return key.startswith(f"{STATE}/bases/")


def base_key(skill_key: str) -> str:
    """Where a skill that is not from git keeps its pristine snapshot."""
    return f"{STATE}/bases/{skill_key.replace(f'{ARCHIVED}/', '.')}.tar"
