"""Keeping a scanner's readings between commands, in the per-user cache.

Every reading is checked against the disk before it is used, so losing the file costs only time.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from skillctl.base.cachefile import CacheFile
from skillctl.base.version import __version__
from skillctl.formats.model import Finding, Header
from skillctl.store.scan import Reading, Scanner, StoredSkill

_FORMAT = 2


def _file(scanner: Scanner) -> CacheFile:
    store = scanner.store
    return CacheFile("headers", (store.root, store.whitelist.patterns), (_FORMAT, __version__))


@contextmanager
def recalling(scanner: Scanner) -> Iterator[Scanner]:
    """Give a scanner the readings that an earlier command left, and keep those that it makes."""
    _recall(scanner)
    recalled = scanner.readings
    yield scanner
    _remember(scanner, recalled)


def _recall(scanner: Scanner) -> None:
    root = os.path.join(scanner.store.root, "")
    if rows := _file(scanner).load():
        scanner.readings = {
            name: Reading(
                StoredSkill(name, root + name, Header._make((*fields, [*map(Finding._make, odd)]))),
                stamps,
            )
            for name, fields, odd, stamps in rows
        }


def _remember(scanner: Scanner, recalled: dict[str, Reading]) -> None:
    keepable = {
        name: (reading.result.header, reading.stamps)
        for name, reading in scanner.readings.items()
        if reading.stamps and isinstance(reading.result, StoredSkill)
    }
    if keepable.keys() == recalled.keys() and all(
        scanner.readings[n] is recalled[n] for n in recalled
    ):
        return
    _file(scanner).save(
        [(n, h[:-1], list(map(tuple, h.leniencies)), stamps) for n, (h, stamps) in keepable.items()]
    )
