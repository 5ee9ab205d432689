"""A file of plain values in the per-user cache. If it is lost or damaged, that costs only time."""

import marshal
import os
import sys
import zlib
from contextlib import suppress
from typing import Any

from skillctl.base import userdirs


class CacheFile:
    def __init__(self, part: str, about: object, made_by: object) -> None:
        """Name the one file for `about`. What another `made_by` wrote in it is ignored."""
        # hashlib is slow to import, and the label tells two files of one name apart.
        self._path = userdirs.cache_dir() / part / f"{zlib.crc32(os.fsencode(str(about))):08x}"
        self._label = str((about, made_by, sys.version_info[:2]))

    def load(self) -> Any:
        with suppress(OSError, EOFError, ValueError, TypeError):
            content = memoryview(self._path.read_bytes())
            # marshal trusts its input, so a file that was cut short or damaged must not reach it.
            if zlib.crc32(content[4:]).to_bytes(4) == content[:4]:
                label, value = marshal.loads(content[4:])
                return value if label == self._label else None
        return None

    def save(self, value: Any) -> None:
        from skillctl.base.filetree.deleting import own_place, replacing

        content = marshal.dumps((self._label, value))
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path, own_place, durable=False) as file:
                file.writelines([zlib.crc32(content).to_bytes(4), content])
