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
# Below this many files, asking for each when it is read costs nothing to speak of.
_WORTH_READING_AHEAD = 20
_LARGEST_READ_AHEAD = 20_000_000
_MOST_READ_AHEAD = 250_000_000
_PLAIN: tuple[Kind, int] = ("file", plain_mode(executable=False))
_BY_MODE: dict[str, tuple[Kind, int]] = {
    "100755": ("file", plain_mode(executable=True)),
    "120000": ("link", _PLAIN[1]),
    "160000": ("submodule", _PLAIN[1]),
}


class BlobReader:
    """One `git cat-file --batch` for all the reads from a repository."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._cleanup = ExitStack()
        self._idle: Any = None
        self._spool: Spool | None = None
        self._spooled: dict[str, Node] = {}
        self._room = _MOST_READ_AHEAD

    def chunks(self, blob: str) -> Iterator[bytes]:
        return self._spooled[blob].chunks() if blob in self._spooled else self._streamed(blob)

    def has_spooled(self, blob: str) -> bool:
        return blob in self._spooled

    def read_ahead(self, blobs: Iterable[str]) -> None:
        """Spool files in bulk: an install reads each several times, and git is slow."""
        wanted = [blob for blob in dict.fromkeys(blobs) if blob not in self._spooled]
        if len(wanted) < _WORTH_READING_AHEAD:
            return
        sizes, small = self.repository.sizes, []
        for blob in wanted:
            if sizes[blob] <= min(_LARGEST_READ_AHEAD, self._room):
                self._room -= sizes[blob]
                small.append(blob)
        if self._spool is None:
            self._spool = Spool()
            self._cleanup.callback(self._spool.close)
        for start in range(0, len(small), _AT_ONCE):
            batch = small[start : start + _AT_ONCE]
            # Damage is left to `_streamed`, which meets it again and mends it.
            with ignoring("git-failed"):
                git = self._ask(batch)
                for blob in batch:
                    self._spooled[blob] = self._spool.add_chunks(self._answer(git, blob))
                self._idle = git

    def _streamed(self, blob: str) -> Iterator[bytes]:
        git, has_begun = self._ask([blob]), False
        try:
            for chunk in self._answer(git, blob):
                has_begun = True
                yield chunk
        except SkillError:
            # What was handed on may be wrong, so then only the next command gains by the mending.
            if not self.repository.mend([blob]) or has_begun:
                raise
            git = self._ask([blob])
            yield from self._answer(git, blob)
        self._idle = git

    def _ask(self, blobs: list[str]) -> Any:
        # Taken until all is answered, so an abandoned or nested read cannot scramble the next.
        git, self._idle = self._idle or self._start(), None
        # If git has died, `_answer` says so.
        with suppress(OSError):
            git.stdin.write("".join(f"{blob}\n" for blob in blobs).encode())
            git.stdin.flush()
        return git

    def _answer(self, git: Any, blob: str) -> Iterator[bytes]:
        header = git.stdout.readline().split()
        left = int(header[2]) if len(header) == 3 else -1
        while left > CHUNK and len(chunk := git.stdout.read(CHUNK)) == CHUNK:
            left -= CHUNK
            yield chunk
        # Git checks a file only at its end, and then adds a line break.
        last = git.stdout.read(left + 1) if 0 <= left <= CHUNK else b""
        if not last or len(last) != left + 1:
            # Windows cannot delete a pack that git holds open.
            git.kill()
            git.wait()
            raise errors.explain(f"could not read {blob}", self.repository.location)
        if left:
            yield last[:-1]

    def _start(self) -> Any:
        command = ["-c", "protocol.allow=never", "-c", "core.deltaBaseCacheLimit=32m"]
        started = process.started([*command, "cat-file", "--batch"], self.repository.git_dir)
        return self._cleanup.enter_context(started)

    def close(self) -> None:
        self._idle = None
        self._cleanup.close()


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
