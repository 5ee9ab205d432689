"""The per-user cache: its files of plain values, and its lock. Losing a file costs only time."""

import marshal
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from skillctl.base import filelock, limits, userdirs

# In each part of the cache.
_MOST_FILES = 100


class CacheFile:
    def __init__(self, part: str, about: object, made_by: object) -> None:
        """Name the one file for `about`. What another `made_by` wrote in it is ignored."""
        # hashlib is slow to import, and the label tells two files of one name apart.
        self._path = userdirs.cache_dir() / part / f"{zlib.crc32(os.fsencode(str(about))):08x}"
        self._label = str((about, made_by, limits.settings(), sys.version_info[:2]))

    def load(self) -> Any:
        with suppress(OSError, EOFError, ValueError, TypeError):
            content = memoryview(self._path.read_bytes())
            # marshal trusts its input, so a file that was cut short or damaged must not reach it.
            if zlib.crc32(content[4:]).to_bytes(4) == content[:4]:
                label, value = marshal.loads(content[4:])
                return value if label == self._label else None
        return None

    def save(self, value: Any) -> None:
        from skillctl.base.filetree.delete import own_place, replacing

        content = marshal.dumps((self._label, value))
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if not self._path.exists():
                self._make_room()
            with replacing(self._path, own_place, durable=False) as file:
                file.writelines([zlib.crc32(content).to_bytes(4), content])

    def _make_room(self) -> None:
        """Delete the files that were written longest ago. Most are of stores that have gone."""
        from skillctl.base.filetree.delete import discard, own_place

        files = [each for each in self._path.parent.glob("[0-9a-f]" * 8) if each.is_file()]
        files.sort(key=os.path.getmtime, reverse=True)
        for each in files[_MOST_FILES - 1 :]:
            discard(each, own_place)


def cache_lock(*, shared: bool) -> AbstractContextManager[bool]:
    userdirs.cache_dir().mkdir(parents=True, exist_ok=True)
    return filelock.locked(userdirs.cache_dir() / ".skillctl-lock", shared=shared)


@contextmanager
def kept_from_cleaning() -> Iterator[None]:
    """Have `cache clean` wait until the block ends."""
    with ExitStack() as stack:
        # A cache that cannot be written cannot be cleaned either.
        with suppress(OSError):
            stack.enter_context(cache_lock(shared=True))
        yield
