"""BM25 over skills, in an SQLite index that can be deleted at any time."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from skillctl import report
from skillctl.errors import SkillError
from skillctl.formats.model import Header
from skillctl.search import words

# Part of the file's name, so a change here starts a new index.
FORMAT = 1
# Name, description and tags. The body has a table of its own, or its length would drown them.
_HEAD_WEIGHTS = "2, 1, 1"
_BODY_CHARACTERS = 8000
# BM25 gives no weight to a word that half the rows have, which in a store of two is every word.
_PADDING_ROWS = 20
_SCHEMA = (
    "CREATE TABLE skill (id INTEGER PRIMARY KEY, name BLOB UNIQUE, version TEXT)",
    "CREATE VIRTUAL TABLE head USING fts5(name, description, tags, tokenize='porter unicode61')",
    "CREATE VIRTUAL TABLE body USING fts5(text, tokenize='porter unicode61')",
    "CREATE TABLE vector (key TEXT PRIMARY KEY, value BLOB)",
)


class Document(NamedTuple):
    name: str
    header: Header
    # Changes whenever the skill does. Empty when that cannot be told, to be indexed each time.
    version: str
    read_body: Callable[[], str]


class Index:
    """Not for two threads at once. Other processes may use the same file."""

    def __init__(self, path: Path | None) -> None:
        self.database = sqlite3.connect(
            path or ":memory:", timeout=60, check_same_thread=False, isolation_level=None
        )
        try:
            self.database.execute("PRAGMA synchronous = OFF")
            if not self._has_schema():
                self._create()
        except sqlite3.Error as error:
            self.database.close()
            if "fts5" in str(error):
                message = "this Python's SQLite was built without FTS5, which search needs"
                raise SkillError(
                    "missing-extra", message, "Use another build of Python."
                ) from error
            raise

    def _has_schema(self) -> bool:
        return self.database.execute("SELECT 1 FROM sqlite_master").fetchone() is not None

    @contextmanager
    def transaction(self, kind: str = "IMMEDIATE") -> Iterator[None]:
        self.database.execute(f"BEGIN {kind}")
        with self.database:
            yield

    def _create(self) -> None:
        with self.transaction():
            if not self._has_schema():
                for statement in _SCHEMA:
                    self.database.execute(statement)
                for row in range(-_PADDING_ROWS, 0):
                    self._insert(row, ("", "\u3007 " * 15, ""), "\u3007 " * 300)

    def _insert(self, row: int, head: tuple[str, str, str], body: str) -> None:
        execute = self.database.execute
        execute(
            "INSERT INTO head (rowid, name, description, tags) VALUES (?, ?, ?, ?)", (row, *head)
        )
        execute("INSERT INTO body (rowid, text) VALUES (?, ?)", (row, body))

    def refresh(self, documents: Sequence[Document]) -> None:
        wanted = {_key(each.name): each.version or None for each in documents}
        if dict(self.database.execute("SELECT name, version FROM skill")) == wanted and all(
            wanted.values()
        ):
            return
        with self.transaction():
            current = set()
            for row, name, version in self.database.execute("SELECT * FROM skill").fetchall():
                if version and wanted.get(name) == version:
                    current.add(name)
                else:
                    for table in ("skill", "head", "body"):
                        self.database.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))
            missing = [each for each in documents if _key(each.name) not in current]
            for done, document in enumerate(missing):
                report.progress("Indexing skills", done, len(missing))
                self._add(document)

    def _add(self, document: Document) -> None:
        header = document.header
        # The declared name may show where its words part, as `PdfTools` does for `pdftools`.
        name = dict.fromkeys(words.words_of(words.with_parts(f"{document.name} {header.name}")))
        head = (
            " ".join(name),
            words.without_stop_words(words.with_parts(header.description)),
            " ".join(words.words_of(" ".join(header.tags))),
        )
        insert = "INSERT INTO skill (name, version) VALUES (?, ?)"
        row = self.database.execute(insert, (_key(document.name), document.version)).lastrowid
        self._insert(row or 0, head, words.searchable(document.read_body()[:_BODY_CHARACTERS]))

    def scores(
        self, terms: dict[str, float], body_weight: float, *, names_only: bool = False
    ) -> dict[str, float]:
        """BM25 is a sum over terms, so those of equal weight can be asked for together."""
        by_weight = defaultdict(list)
        for term, weight in terms.items():
            by_weight[weight].append(f'{"name: " * names_only}"{term}"')
        totals: dict[int, float] = defaultdict(float)
        tables = [("head", f"head, {_HEAD_WEIGHTS}", 1.0), ("body", "body", body_weight)]
        with self.transaction("DEFERRED"):
            for table, arguments, table_weight in tables[: 1 if names_only else 2]:
                select = f"SELECT rowid, bm25({arguments}) FROM {table} WHERE {table} MATCH ?"
                for weight, phrases in by_weight.items():
                    for row, score in self.database.execute(select, (" OR ".join(phrases),)):
                        totals[row] -= score * weight * table_weight
            names = self.database.execute("SELECT id, name FROM skill")
            return {_name(name): totals[row] for row, name in names if row in totals}

    def matched_terms(self, terms: Sequence[str], names: Sequence[str]) -> dict[str, list[str]]:
        """Those found in the name, description or tags come before those only in the body."""
        find = "SELECT id FROM skill WHERE name = ?"
        rows = {
            row: name for name in names for (row,) in self.database.execute(find, (_key(name),))
        }
        matched: dict[str, dict[str, None]] = {name: {} for name in names}
        for table in ("head", "body") if rows else ():
            # The plus keeps SQLite from running the match once for each row.
            chosen = f"+rowid IN ({', '.join(map(str, rows))})"
            select = f"SELECT rowid FROM {table} WHERE {table} MATCH ? AND {chosen}"
            for term in terms:
                for (row,) in self.database.execute(select, (f'"{term}"',)):
                    matched[rows[row]][term] = None
        return {name: list(found) for name, found in matched.items()}


def _key(name: str) -> bytes:
    """A folder's name need not be valid text, and SQLite's must."""
    return name.encode(errors="surrogateescape")


def _name(key: bytes) -> str:
    return key.decode(errors="surrogateescape")
