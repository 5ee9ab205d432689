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
# `head` is the name, description and tags, which suits a few words. `whole` adds the body, and so
# knows far better which of a long task's words are rare.
_SHARES = {
    "head": "SELECT rowid, bm25(head, 2, 1, 1) FROM head WHERE head MATCH ?",
    "whole": "SELECT rowid, bm25(whole, 2, 1, 1, 0.25) FROM whole WHERE whole MATCH ?",
}
_COMMON_ONE_IN = 4
_ALWAYS_SCORED = 100
# Pairs of a term and a skill; about 20 MB.
_MOST_REMEMBERED = 300_000
_BODY_CHARACTERS = 8000
# BM25 gives no weight to a word that half the rows have, which in a store of two is every word.
_PADDING_ROWS = 20
_SCHEMA = (
    "CREATE TABLE skill (id INTEGER PRIMARY KEY, name BLOB UNIQUE, version TEXT)",
    "CREATE VIRTUAL TABLE head USING fts5(name, description, tags, tokenize='porter unicode61')",
    "CREATE VIRTUAL TABLE whole USING "
    "fts5(name, description, tags, body, tokenize='porter unicode61')",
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
        self._remembered: dict[tuple[str, str], dict[str, float]] = {}
        self._remembered_size = 0
        self._names: dict[int, str] = {}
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
        execute(
            "INSERT INTO whole (rowid, name, description, tags, body) VALUES (?, ?, ?, ?, ?)",
            (row, *head, body),
        )

    def refresh(self, documents: Sequence[Document]) -> None:
        self._forget()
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
                    for table in ("skill", "head", "whole"):
                        self.database.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))
            missing = [each for each in documents if _key(each.name) not in current]
            for done, document in enumerate(missing):
                report.progress("Indexing skills", done, len(missing))
                self._add(document)
            # Merged into one segment, a term is one look-up instead of several.
            for table in ("head", "whole") if len(missing) > len(current) else ():
                self.database.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")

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
        self, terms: dict[str, float], head_share: float, *, names_only: bool = False
    ) -> dict[str, float]:
        """BM25 is a sum over terms, so each term's share is asked for once and remembered."""
        totals: dict[str, float] = defaultdict(float)
        with self.transaction("DEFERRED"):
            for term, weight in terms.items():
                # Vague words have the longest lists, and tell least in a body.
                tables = [
                    ("head", weight * head_share),
                    ("whole", weight * (1 - head_share) * (weight >= 1)),
                ]
                for table, factor in [("name", weight)] if names_only else tables:
                    for name, score in self._shares(table, term).items() if factor else ():
                        totals[name] += score * factor
        return totals

    def _shares(self, table: str, term: str) -> dict[str, float]:
        if (table, term) not in self._remembered:
            if self._remembered_size > _MOST_REMEMBERED:
                self._forget()
            if not self._names:
                self._names = {
                    row: _name(key)
                    for row, key in self.database.execute("SELECT id, name FROM skill")
                }
            phrase = f'name: "{term}"' if table == "name" else f'"{term}"'
            select = _SHARES["head" if table == "name" else table]
            is_skipped = table == "whole" and self._is_common_in_bodies(phrase)
            rows = [] if is_skipped else self.database.execute(select, (phrase,)).fetchall()
            shares = {self._names[row]: -score for row, score in rows if row in self._names}
            self._remembered[table, term] = shares
            self._remembered_size += len(shares) + 5
        return self._remembered[table, term]

    def _is_common_in_bodies(self, phrase: str) -> bool:
        """Such a word says little, and scoring it would take most of a long task's time."""
        most = max(len(self._names) // _COMMON_ONE_IN, _ALWAYS_SCORED)
        beyond = "SELECT 1 FROM whole WHERE whole MATCH ? LIMIT 1 OFFSET ?"
        return self.database.execute(beyond, (phrase, most)).fetchone() is not None

    def _forget(self) -> None:
        self._remembered, self._remembered_size, self._names = {}, 0, {}

    def matched_terms(self, terms: dict[str, float], name: str) -> list[str]:
        """Those found in the name, description or tags come before those only in the body."""
        found = [term for term in terms if name in self._shares("head", term)]
        found += [
            term for term in terms if terms[term] >= 1 and name in self._shares("whole", term)
        ]
        return list(dict.fromkeys(found))


def _key(name: str) -> bytes:
    """A folder's name need not be valid text, and SQLite's must."""
    return name.encode(errors="surrogateescape")


def _name(key: bytes) -> str:
    return key.decode(errors="surrogateescape")
