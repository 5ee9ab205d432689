"""One commit as a source."""

from collections.abc import Iterable, Iterator

from skillctl.base.filetree.nodes import Kind, Node, Tree, plain_mode
from skillctl.sources.git.blobs import BlobReader
from skillctl.sources.source import Source

_PLAIN: tuple[Kind, int] = ("file", plain_mode(executable=False))
_BY_MODE: dict[str, tuple[Kind, int]] = {
    "100755": ("file", plain_mode(executable=True)),
    "120000": ("link", _PLAIN[1]),
    "160000": ("submodule", _PLAIN[1]),
}


class Blob(Node):
    __slots__ = ("_reader", "id")

    def __init__(self, reader: BlobReader, mode: str, id: str) -> None:
        Node.__init__(self, *_BY_MODE.get(mode, _PLAIN))
        self._reader = reader
        self.id = id

    def chunks(self) -> Iterator[bytes]:
        return self._reader.chunks(self.id)

    @property
    def survives_fork(self) -> bool:
        return self._reader.has_spooled(self.id)

    def content_id(self) -> str:
        return self.id


class CommitSource(Source):
    def __init__(self, reader: BlobReader, commit: str, only: str = "") -> None:
        self.commit = commit
        self._reader, self._repository = reader, reader.repository
        # A line is a mode, a kind, an id and, after a tab, the path.
        lines = (line.partition("\t") for line in self._repository.listing(commit, only))
        nodes: Tree = {path: Blob(reader, about[:6], about[-40:]) for about, _, path in lines}
        super().__init__(nodes, self._repository.name)

    def fetch(self, nodes: Iterable[Node]) -> None:
        blobs = [node for node in nodes if isinstance(node, Blob) and node.kind != "submodule"]
        self._repository.fetch_blobs(blob.id for blob in blobs)
        sizes = self._repository.sizes
        for blob in blobs:
            blob.size = sizes[blob.id]
        self._reader.read_ahead(blob.id for blob in blobs)
