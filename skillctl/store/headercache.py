"""Keeping a scanner's readings between commands, in the per-user cache.

Every reading is checked against the disk before it is used, so losing the file costs only time.
"""

import marshal
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path

from skillctl.base import userdirs
from skillctl.base.version import __version__
from skillctl.formats.model import Finding, Header
from skillctl.store.scan import Reading, Scanner, StoredSkill

_FORMAT = 2


def _place(scanner: Scanner) -> tuple[Path, str]:
    """The file, and what its content must be labelled with. hashlib is slow to import."""
    store = scanner.store
    label = str(
        (
            _FORMAT,
            __version__,
            sys.version_info[:2],
            store.root,
            store.whitelist.patterns,
        )
    )
    return userdirs.cache_dir() / "headers" / f"{zlib.crc32(os.fsencode(label)):08x}", label


def recall(scanner: Scanner) -> None:
    path, label = _place(scanner)
    root = os.path.join(scanner.store.root, "")
    with suppress(OSError, EOFError, ValueError, TypeError):
        content = path.read_bytes()
        # marshal trusts its input, so a file that was cut short or damaged must not reach it.
        if zlib.crc32(content[4:]).to_bytes(4) != content[:4]:
            return
        found_label, rows = marshal.loads(content[4:])
        if found_label == label:
            scanner.readings = {
                name: Reading(
                    StoredSkill(
                        name,
                        root + name,
                        Header._make((*fields, [*map(Finding._make, leniencies)])),
                    ),
                    stamps,
                )
                for name, fields, leniencies, stamps in rows
            }


def remember(scanner: Scanner, recalled: dict[str, Reading]) -> None:
    keepable = {
        name: (reading.result.header, reading.stamps)
        for name, reading in scanner.readings.items()
        if reading.stamps and isinstance(reading.result, StoredSkill)
    }
    if keepable.keys() == recalled.keys() and all(
        scanner.readings[n] is recalled[n] for n in recalled
    ):
        return
    from skillctl.base.filetree.deleting import own_place, replacing

    path, label = _place(scanner)
    rows = [
        (name, h[:-1], list(map(tuple, h.leniencies)), stamps)
        for name, (h, stamps) in keepable.items()
    ]
    content = marshal.dumps((label, rows))
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, own_place, durable=False) as file:
            file.write(zlib.crc32(content).to_bytes(4) + content)
