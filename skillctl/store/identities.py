"""Telling a skill from an earlier one of its name, for its trust and its scripts' working folder.

A skill's identity is its name, until it is renamed or its name passes to another skill.
"""

import json
from contextlib import suppress

from skillctl.base.names import is_folder_name
from skillctl.store import versions
from skillctl.store.layout import STATE, Store

IDENTITIES = f"{STATE}/identities.json"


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
