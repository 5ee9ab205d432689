"""Zip and tar archives, checked and unpacked into a spool."""

import errno
import gzip
import math
import os
import re
import stat
import struct
import tarfile
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from typing import IO, NamedTuple, cast

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import CHUNK, MemoryNode, Node, Tree, link_to, parents, plain_mode
from skillctl.base.ignored import never_unpacked
from skillctl.formats.encoding import well_formed
from skillctl.formats.model import HEADER_FILES
from skillctl.sources.spool import Spool

_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075
# A tar has no directory, so counting inflates it twice. That pays only when it is this long.
_LONG_TAR = 5000
_GET_IT_AGAIN = "Download or create it again."
# These tar headers describe the next entry, and are none themselves.
_EXTENSIONS = b"xXgLK"
# Links, devices, folders and pipes have no content, whatever size they state.
_WITHOUT_CONTENT = b"123456"


class Unpacked(NamedTuple):
    nodes: Tree
    comment: bytes


def unpack(file: IO[bytes], label: str, spool: Spool) -> Unpacked | None:
    """Unpack an archive, or give None if the content is none."""
    file.seek(0)
    opening = file.read(512)
    file.seek(0)
    try:
        if opening.startswith(b"\x1f\x8b") or opening.startswith(b"ustar", 257):
            return _unpack_tar(file, opening.startswith(b"\x1f"), _Collector(label), spool)
        if opening.startswith((b"PK\x03\x04", b"PK\x05\x06")) or zipfile.is_zipfile(file):
            return _unpack_zip(file, _Collector(label), spool)
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        gzip.BadGzipFile,
        zlib.error,
        struct.error,
        EOFError,
        IndexError,
        OverflowError,
        ValueError,
        NotImplementedError,
        RecursionError,
    ) as error:
        raise _damaged(label) from error
    except OSError as error:
        # The archive named a position that no file can have.
        if error.errno == errno.EINVAL:
            raise _damaged(label) from error
        raise
    return None


def _damaged(label: str) -> SkillError:
    return SkillError("invalid-archive", f"{label} is truncated or corrupt", _GET_IT_AGAIN)


class _Collector:
    """Holds the rules that both formats share."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.nodes: Tree = {}
        self._size = self._count = 0

    def admit(self, name: str, size: int) -> str:
        """Check an entry, and give its clean path, or "" when it is to be left out."""
        self._size += size
        self._count += 1
        limits.SKILL_SIZE.check(size, f"{name} in {self.label}, unpacked,")
        limits.ARCHIVE_SIZE.check(self._size, f"{self.label}, unpacked,")
        limits.ARCHIVE_FILES.check(self._count, self.label)
        name = name.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if ".." in parts or re.match(r"/|[A-Za-z]:", name):
            raise self.unsafe(f"the entry '{name}' escapes its folder")
        if any(len(part.encode(errors="replace")) > 255 for part in parts if len(part) > 63):
            raise self.unsafe(f"the name of the entry '{name[:40]}...' is too long for a file")
        path = "/".join(parts)
        return "" if never_unpacked(path) else path

    def finished(self) -> Tree:
        if odd := [well_formed(path) for path in self.nodes if well_formed(path) != path]:
            message = f"{self.label} has names that are not UTF-8, which some systems refuse"
            report.warn("odd-content", f"{message}: {report.some(odd, 3)}")
        for path in self.nodes:
            for folder in parents(path):
                if folder in self.nodes and self.nodes[folder].kind != "folder":
                    raise self.unsafe(f"the entry '{path}' escapes through '{folder}'")
        return self.nodes

    def unsafe(self, cause: str) -> SkillError:
        return SkillError(
            "unsafe-archive", f"{self.label} is unsafe: {cause}", "Ask its author for a clean one."
        )


def _unpack_zip(file: IO[bytes], collector: _Collector, spool: Spool) -> Unpacked:
    limits.ARCHIVE_FILES.check(_count_zip_entries(file), collector.label)
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        names = list(map(_zip_name, entries))
        # Every declared size is checked before anything is inflated.
        paths = [collector.admit(n, e.file_size) for n, e in zip(names, entries, strict=True)]
        _check_lone_skill(paths, collector.label)
        for name, path, entry in zip(names, paths, entries, strict=True):
            if path and name.endswith(("/", "\\")):
                collector.nodes[path] = Node("folder", 0o777)
            elif path:
                collector.nodes[path] = _zip_node(archive, entry, collector.label, spool)
        return Unpacked(collector.finished(), archive.comment)


def _check_lone_skill(paths: list[str], label: str) -> None:
    """Refuse an archive's only skill if it has too many files, before inflating any."""
    split = (path.rpartition("/") for path in paths)
    folders = {folder + slash for folder, slash, name in split if name.lower() in HEADER_FILES}
    if len(folders) == 1:
        (folder,) = folders
        inside = sum(path.startswith(folder) for path in paths if path)
        limits.SKILL_FILES.check(inside - 1, f"the skill in {label}")


def _zip_node(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, label: str, spool: Spool) -> Node:
    if entry.flag_bits & 1:
        raise SkillError(
            "invalid-archive", f"{label} is encrypted", "Unpack it, and install the folder."
        )
    # Python inflates the other methods without a bound on memory.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise SkillError(
            "invalid-archive",
            f"{label} uses a compression method other than deflate",
            "Unpack it, and install the folder.",
        )
    if entry.header_offset < 0:
        raise _damaged(label)
    mode = entry.external_attr >> 16
    if entry.file_size == 0 and entry.compress_size <= 2:
        return MemoryNode(b"", plain_mode(bool(mode & stat.S_IXUSR)))
    with archive.open(entry) as stream:
        if stat.S_ISLNK(mode):
            return link_to(os.fsdecode(stream.read(4096)))
        return spool.add(stream, executable=bool(mode & stat.S_IXUSR))


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Read a name as UTF-8, which macOS writes without saying so. Other bytes are kept."""
    if entry.flag_bits & _UTF8_FLAG or entry.orig_filename.isascii():
        return entry.filename
    raw = entry.orig_filename.encode("cp437")
    name = _unicode_path(entry.extra) or raw.decode(errors="surrogateescape")
    return unicodedata.normalize("NFC", name)


def _unicode_path(extra: bytes) -> str:
    while len(extra) >= 4:
        field, size = struct.unpack("<HH", extra[:4])
        if field == _UNICODE_PATH_FIELD:
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    return ""


class _BoundedReads:
    """`tarfile` reads a long-name header whole, however large it claims to be."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * CHUNK:
            raise tarfile.ReadError("oversized header")
        self.last = self._stream.read(size)
        return self.last


def _unpack_tar(file: IO[bytes], gzipped: bool, collector: _Collector, spool: Spool) -> Unpacked:
    stream = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if gzipped else file
    bounded = _BoundedReads(stream)
    with tarfile.open(fileobj=cast(IO[bytes], bounded), mode="r:", encoding="utf-8") as archive:
        for number, member in enumerate(iter(archive.next, None)):
            if number == _LONG_TAR:
                limits.ARCHIVE_FILES.check(_count_tar_entries(file, gzipped), collector.label)
            # `TarFile` would keep every header that it has seen.
            archive.members.clear()  # type: ignore[attr-defined]
            limits.ARCHIVE_SIZE.check(member.offset, f"{collector.label}, unpacked,")
            # A negative size would send `tarfile` back, to read the same entries again.
            if member.size < 0 or archive.offset <= member.offset:
                raise _damaged(collector.label)
            if len(member.name) + len(member.linkname) > 8192:
                raise collector.unsafe("an entry's name is absurdly long")
            if path := collector.admit(member.name, member.size):
                collector.nodes[path] = _tar_node(archive, member, collector, spool)
        # `tarfile` takes a cut or a bad header for the end. The end marker and gzip's sum tell.
        if bounded.last != bytes(tarfile.BLOCKSIZE):
            raise _damaged(collector.label)
        stream.read(CHUNK)
        return Unpacked(collector.finished(), archive.pax_headers.get("comment", "").encode())


def _tar_node(
    archive: tarfile.TarFile, member: tarfile.TarInfo, collector: _Collector, spool: Spool
) -> Node:
    if member.isdir():
        return Node("folder", 0o777)
    if member.issym():
        return link_to(member.linkname)
    if member.islnk():
        original = collector.nodes.get(collector.admit(member.linkname, 0))
        if original is None:
            raise collector.unsafe(f"the hard link '{member.name}' escapes the archive")
        return original
    content = archive.extractfile(member) if member.isreg() else None
    if content is None:
        return Node("special")
    return spool.add(content, executable=bool(member.mode & stat.S_IXUSR))


def _count_zip_entries(file: IO[bytes]) -> int:
    """Count from the raw bytes, because `ZipFile` loads every entry into memory at once."""
    size = file.seek(0, os.SEEK_END)
    if size < 46 * limits.ARCHIVE_FILES.value:
        return 0
    file.seek(0)
    return sum(chunk.count(b"PK\x01\x02") for chunk in iter(lambda: file.read(CHUNK), b""))


def _count_tar_entries(file: IO[bytes], gzipped: bool) -> int:
    """Count by hopping from header to header, many times faster than `tarfile` parses them.

    The count stops at a limit, or at a header that is not plain. The file's position is kept.
    """
    position = file.tell()
    count = offset = 0
    most, largest = limits.ARCHIVE_FILES.value, limits.ARCHIVE_SIZE.value
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file, mode="rb") if gzipped else file
    with suppress(ValueError):
        while count <= most and offset <= largest:
            header = stream.read(tarfile.BLOCKSIZE)
            size, kind = abs(int(header[124:136].strip(b"\0 "), 8)), header[156:157]
            if kind not in _EXTENSIONS:
                count += 1
            blocks = 0 if kind in _WITHOUT_CONTENT else math.ceil(size / tarfile.BLOCKSIZE)
            offset += (1 + blocks) * tarfile.BLOCKSIZE
            if blocks and offset <= largest:
                stream.seek(offset)
    file.seek(position)
    return count
