"""One commit as a source. Blobs are read raw: a checkout would convert line ends."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from skillctl.filetree.nodes import CHUNK, Kind, Node, Tree, plain_mode
from skillctl.sources.git import failures, process
from skillctl.sources.git.repository import Repository
from skillctl.sources.source import Source

_KINDS: dict[bytes, Kind] = {b"120000": "link", b"160000": "submodule"}


class BlobReader:
    """One `git cat-file --batch` for all the reads from a repository."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._cleanup = ExitStack()
        self._process: Any = None

    def chunks(self, blob: str) -> Iterator[bytes]:
        # Taken for the whole read, so an abandoned or nested read cannot scramble the next.
        git, self._process = self._process or self._start(), None
        git.stdin.write(f"{blob}\n".encode())
        git.stdin.flush()
        header = git.stdout.readline().split()
        left = int(header[2]) if len(header) == 3 else -1
        while left > 0 and (chunk := git.stdout.read(min(left, CHUNK))):
            left -= len(chunk)
            yield chunk
        if left or git.stdout.read(1) != b"\n":
            raise failures.explain(f"could not read {blob}", self.repository.location)
        self._process = git

    def _start(self) -> Any:
        command = ["-c", "protocol.allow=never", "-c", "core.deltaBaseCacheLimit=32m"]
        started = process.started([*command, "cat-file", "--batch"], self.repository.git_dir)
        return self._cleanup.enter_context(started)

    def close(self) -> None:
        self._process = None
        self._cleanup.close()


class Blob(Node):
    __slots__ = ("_reader", "id")

    def __init__(self, reader: BlobReader, mode: bytes, id: str) -> None:
        super().__init__(_KINDS.get(mode, "file"), plain_mode(mode == b"100755"))
        self._reader = reader
        self.id = id

    def chunks(self) -> Iterator[bytes]:
        return self._reader.chunks(self.id)

    def content_id(self) -> str:
        return self.id


class CommitSource(Source):
    def __init__(self, reader: BlobReader, commit: str, only: str = "") -> None:
        self.commit = commit
        self._repository = reader.repository
        nodes: Tree = {}
        paths = [f":(literal){only}"] if only else []
        listing = self._repository.local("ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)
        for line in listing.split(b"\0")[:-1]:
            description, _, path = line.partition(b"\t")
            nodes[os.fsdecode(path)] = Blob(reader, description[:6], description[-40:].decode())
        super().__init__(nodes, self._repository.name)

    def fetch(self, nodes: Iterable[Node]) -> None:
        blobs = [node for node in nodes if isinstance(node, Blob) and node.kind != "submodule"]
        self._repository.fetch_blobs(blob.id for blob in blobs)
        for blob in blobs:
            blob.size = self._repository.sizes[blob.id]
