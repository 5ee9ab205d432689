"""This machine's records of a store: what was placed, skills' identities, and what is disabled.

What was placed is the proof that tells an untouched old version from an edit. An identity tells a
skill from an earlier one of its name, for its trust and its scripts' working folder. It is the
name, until the skill is renamed or the name passes to another.
"""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.filetree.disk import read_regular
from skillctl.base.names import is_folder_name
from skillctl.store import versions
from skillctl.store.layout import ARCHIVED, DISABLED, STATE
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store

PLACED = f"{STATE}/placed.json"
IDENTITIES = f"{STATE}/identities.json"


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


def read_identities(store: Store) -> dict[str, str]:
    """Read each skill's identity, by its path in the store."""
    path = store.path_of(IDENTITIES)
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        document = versions.read_document(path, versions.IDENTITIES)
        return {key: each for key, each in document["skills"].items() if is_folder_name(each)}
    return {}


def dump_identities(identities: dict[str, str]) -> bytes:
    return json.dumps({"version": versions.IDENTITIES, "skills": identities}).encode()


def identity_of(store: Store, name: str) -> str:
    return read_identities(store).get(name, name)


def read_disabled(store: Store) -> frozenset[str]:
    path = store.root / DISABLED
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        document = versions.read_document(path, versions.DISABLED)
        return frozenset(map(str, document["skills"]))
    return frozenset()


def dump_disabled(names: set[str]) -> bytes:
    return json.dumps({"version": versions.DISABLED, "skills": sorted(names)}).encode()
