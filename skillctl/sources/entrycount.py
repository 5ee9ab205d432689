"""Quick counts of an archive's entries, to refuse one with too many before they are read."""

import gzip
import os
import tarfile
from contextlib import suppress
from typing import IO

from skillctl.base import limits
from skillctl.base.filetree.nodes import CHUNK

# These tar headers describe the next entry, and are none themselves.
_EXTENSIONS = b"xXgLK"
# Links, devices, folders and pipes have no content, whatever size they state.
_WITHOUT_CONTENT = b"123456"


def count_zip_entries(file: IO[bytes]) -> int:
    """Count from the raw bytes, because `ZipFile` loads every entry into memory at once."""
    size = file.seek(0, os.SEEK_END)
    if size < 46 * limits.ARCHIVE_FILES.value:
        return 0
    file.seek(0)
    return sum(chunk.count(b"PK\x01\x02") for chunk in iter(lambda: file.read(CHUNK), b""))


def count_tar_entries(file: IO[bytes], gzipped: bool) -> int:
    """Count by hopping from header to header, many times faster than `tarfile` parses them.

    The count stops at a limit, or at a header that is not plain. The file's position is kept.
    """
    position, count, offset = file.tell(), 0, 0
    most, largest = limits.ARCHIVE_FILES.value, limits.ARCHIVE_SIZE.value
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file, mode="rb") if gzipped else file
    with suppress(ValueError):
        while count <= most and offset <= largest:
            header = stream.read(tarfile.BLOCKSIZE)
            size, kind = abs(int(header[124:136].strip(b"\0 "), 8)), header[156:157]
            count += kind not in _EXTENSIONS
            blocks = 0 if kind in _WITHOUT_CONTENT else -(-size // tarfile.BLOCKSIZE)
            offset += (1 + blocks) * tarfile.BLOCKSIZE
            if blocks and offset <= largest:
                stream.seek(offset)
    file.seek(position)
    return count
