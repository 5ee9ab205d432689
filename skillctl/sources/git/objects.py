"""A commit as a source, and its files. They come raw: a checkout would convert line ends."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.nodes import CHUNK, Kind, Node, Tree, plain_mode
from skillctl.sources.git import errors, process
from skillctl.sources.git.repository import Repository
from skillctl.sources.source import Source
from skillctl.sources.spool import Spool

# As many requests as the smallest pipe, Windows', holds without anyone reading them.
_AT_ONCE = 96
# Files are fetched before a skill's size is checked, so reading ahead has limits of its own.
_LARGEST_READ_AHEAD = 20_000_000
_MOST_READ_AHEAD = 250_000_000
_CAT_FILE = "-c protocol.allow=never -c core.deltaBaseCacheLimit=32m cat-file --batch"
_PLAIN: tuple[Kind, int] = ("file", plain_mode(executable=False))
_BY_MODE: dict[str, tuple[Kind, int]] = {
    "100755": ("file", plain_mode(executable=True)),
    "120000": ("link", _PLAIN[1]),
    "160000": ("submodule", _PLAIN[1]),
}


class BlobReader:
    """Copies files from one `git cat-file --batch` to a spool: an install reads each many times."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.spooled: dict[str, Node] = {}
        self._spool = Spool()
        self._room = _MOST_READ_AHEAD
        self._git: Any = None
        self._running = ExitStack()

    def chunks(self, blob: str) -> Iterator[bytes]:
        if blob not in self.spooled:
            try:
                self._copy([blob])
            except SkillError:
                if not self.repository.mend([blob]):
                    raise
                self._copy([blob])
        return self.spooled[blob].chunks()

    def read_ahead(self, blobs: Iterable[str]) -> None:
        """Copy files in bulk, which is much quicker than asking git for each."""
        sizes, small = self.repository.sizes, []
        for blob in dict.fromkeys(blobs):
            if blob not in self.spooled and sizes[blob] <= min(_LARGEST_READ_AHEAD, self._room):
                self._room -= sizes[blob]
                small.append(blob)
        for start in range(0, len(small), _AT_ONCE):
            # Damage is left to `chunks`, which meets it again and mends it.
            with ignoring("git-failed"):
                self._copy(small[start : start + _AT_ONCE])

    def _copy(self, blobs: list[str]) -> None:
        if self._git is None:
            self._git = self._running.enter_context(
                process.started(_CAT_FILE.split(), self.repository.git_dir)
            )
        try:
            # If git has died, `_answer` says so.
            with suppress(OSError):
                self._git.stdin.write("".join(f"{blob}\n" for blob in blobs).encode())
                self._git.stdin.flush()
            for blob in blobs:
                self.spooled[blob] = self._spool.add_chunks(self._answer(blob))
        except BaseException:
            # Its unread answers would scramble the next, and Windows cannot delete an open pack.
            self._running.close()
            self._git = None
            raise

    def _answer(self, blob: str) -> Iterator[bytes]:
        header = self._git.stdout.readline().split()
        left = int(header[2]) if len(header) == 3 else -1
        while left > 0 and (chunk := self._git.stdout.read(min(left, CHUNK))):
            left -= len(chunk)
            yield chunk
        # Git checks a file only at its end, and then adds a line break.
        if left or not self._git.stdout.read(1):
            raise errors.explain(f"could not read {blob}", self.repository.location)

    def close(self) -> None:
        self._running.close()
        self._spool.close()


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
        return self.id in self._reader.spooled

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
