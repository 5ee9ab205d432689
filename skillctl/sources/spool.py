"""One temporary file that holds the unpacked content of archives, downloads and commits."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from skillctl.base.filetree.nodes import CHUNK, Node, plain_mode


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0

    def add(self, stream: IO[bytes], executable: bool = False) -> Node:
        return self.add_chunks(iter(lambda: stream.read(CHUNK), b""), executable)

    def add_chunks(self, chunks: Iterable[bytes], executable: bool = False) -> Node:
        start = self._file.seek(self._size)
        self._file.writelines(chunks)
        self._file.flush()
        self._size = self._file.tell()
        return Slice(self._file, start, self._size - start, plain_mode(executable))

    def close(self) -> None:
        self._file.close()


class Slice(Node):
    __slots__ = ("_file", "_start")

    def __init__(self, file: IO[bytes], start: int, size: int, mode: int) -> None:
        super().__init__("file", mode, size)
        self._file = file
        self._start = start

    def chunks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, CHUNK):
            size, start = min(CHUNK, self.size - offset), self._start + offset
            if sys.platform == "win32":
                self._file.seek(start)
                yield self._file.read(size)
            else:
                # Forked workers share the file's position, so it is not used.
                yield os.pread(self._file.fileno(), size, start)
