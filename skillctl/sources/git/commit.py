"""One commit as a source."""

import os
from collections.abc import Iterable, Iterator

from skillctl.base.filetree.nodes import Kind, Node, Tree, plain_mode
from skillctl.sources.git.blobs import BlobReader
from skillctl.sources.source import Source

_KINDS: dict[bytes, Kind] = {b"120000": "link", b"160000": "submodule"}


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
        self._reader, self._repository = reader, reader.repository
        nodes: Tree = {}
        for line in self._repository.listing(commit, only):
            description, _, path = line.partition(b"\t")
            nodes[os.fsdecode(path)] = Blob(reader, description[:6], description[-40:].decode())
        super().__init__(nodes, self._repository.name)

    def fetch(self, nodes: Iterable[Node]) -> None:
        blobs = [node for node in nodes if isinstance(node, Blob) and node.kind != "submodule"]
        self._repository.fetch_blobs(blob.id for blob in blobs)
        sizes = self._repository.sizes
        for blob in blobs:
            blob.size = sizes[blob.id]
        self._reader.read_ahead(blob.id for blob in blobs)
