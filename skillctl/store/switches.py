"""The skills that this person has disabled. It is no part of what a team shares."""

import json
from contextlib import suppress

from skillctl.store import versions
from skillctl.store.layout import DISABLED, Store


def read_disabled(store: Store) -> frozenset[str]:
    path = store.root / DISABLED
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        document = versions.read_document(path, versions.DISABLED)
        return frozenset(map(str, document["skills"]))
    return frozenset()


def dump_disabled(names: set[str]) -> bytes:
    return json.dumps({"version": versions.DISABLED, "skills": sorted(names)}).encode()
