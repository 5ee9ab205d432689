"""BM25 over skills, in an SQLite index that can be deleted at any time."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.formats.model import Header
from skillctl.search import words

# Part of the file's name, so a change here starts a new index.
FORMAT = 5
# `head` is the name, description, tags and example requests, which suits a few words. `whole` adds
# the body, and so knows far better which of a long task's words are rare.
_HEAD_SHARES = "SELECT rowid, -bm25(head, 2, 1, 1, 0.4) FROM head WHERE head MATCH :phrase"
# A word in many bodies says little, and scoring it would take most of a long task's time.
_WHOLE_SHARES = """SELECT rowid, -bm25(whole, 2, 1, 1, 0.4, 0.25) FROM whole
    WHERE whole MATCH :phrase AND NOT EXISTS (SELECT 1 FROM whole(:phrase) LIMIT 1 OFFSET :most)"""
_COMMON_ONE_IN = 4
_ALWAYS_SCORED = 100
# Pairs of a term and a skill; about 20 MB.
_MOST_REMEMBERED = 300_000
_CACHE_KB = 8000
BODY_CHARACTERS = 8000
# BM25 gives no weight to a word that half the rows have, which in a store of two is every word.
_PADDING_ROWS = 20
# BM25 holds a text's length against it, too much for a description and its examples. SQLite fixes
# how much, so each head is lengthened alike, by a character that no query can hold.
_FILLER = " \ue000" * 40
_SCHEMA = (
    "CREATE TABLE skill (id INTEGER PRIMARY KEY, name BLOB UNIQUE, version TEXT)",
    "CREATE VIRTUAL TABLE head USING "
    "fts5(name, description, tags, examples, tokenize='porter unicode61')",
    "CREATE VIRTUAL TABLE whole USING "
    "fts5(name, description, tags, examples, body, tokenize='porter unicode61')",
    "CREATE TABLE vector (key TEXT PRIMARY KEY, value BLOB)",
)


class Searchable(NamedTuple):
    name: str
    header: Header
    # Changes whenever the skill does. Empty when that cannot be told, to be indexed each time.
    version: str
    read_body: Callable[[], str]
    read_example_files: Callable[[], dict[str, bytes]] = dict

    def examples(self) -> list[str]:
        # The parsers are slow to load, and a search of a warm index needs none of them.
        from skillctl.formats.examples import example_requests

        return example_requests(self.header, self.read_example_files())


def namesake(name: str, number: int) -> str:
    """Tell skills of one name apart, as the index needs, by a mark that is no word to it."""
    return name + "/" * number


class _Part(NamedTuple):
    term: str
    factor: float
    # By row.
    shares: dict[int, float]


class Scores:
    """What one query gave each skill, and through which terms."""

    def __init__(self, parts: list[_Part], rows: dict[str, int]) -> None:
        self._parts, self._rows = parts, rows
        totals: dict[int, float] = defaultdict(float)
        for _, factor, shares in parts:
            for row, share in shares.items():
                totals[row] += share * factor
        # A row that is no skill's, being padding or another process's, is left out.
        self.totals = {name: totals[row] for name, row in rows.items() if row in totals}

    def terms_of(self, name: str) -> list[str]:
        """List the terms that matched a skill, the most telling first."""
        row = self._rows.get(name)
        gains: dict[str, float] = {}
        for term, factor, shares in self._parts:
            if row in shares:
                gains[term] = gains.get(term, 0) + factor * shares[row]
        return sorted(gains, key=lambda term: -gains[term])


class Index:
    """Not for two threads at once. Other processes may use the same file."""

    def __init__(self, path: Path | None) -> None:
        self._remembered: dict[tuple[str, str], dict[int, float]] = {}
        self._remembered_size = 0
        self._rows: dict[str, int] = {}
        self.database = sqlite3.connect(
            path or ":memory:", timeout=60, check_same_thread=False, isolation_level=None
        )
        try:
            self.database.execute("PRAGMA synchronous = OFF")
            self.database.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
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
                    self._insert(row, ("", "\u3007 " * 15, "", ""), "\u3007 " * 300)

    def _insert(self, row: int, head: tuple[str, str, str, str], body: str) -> None:
        execute = self.database.execute
        columns = "rowid, name, description, tags, examples"
        filled = (*head[:-1], head[-1] + _FILLER)
        execute(f"INSERT INTO head ({columns}) VALUES (?, ?, ?, ?, ?)", (row, *filled))
        execute(
            f"INSERT INTO whole ({columns}, body) VALUES (?, ?, ?, ?, ?, ?)", (row, *head, body)
        )

    def refresh(self, documents: Sequence[Searchable]) -> None:
        self._forget()
        wanted = {_key(each.name): each.version or None for each in documents}
        stored = dict(self.database.execute("SELECT name, version FROM skill"))
        if stored == wanted and all(wanted.values()):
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
            if len(missing) > len(current):
                for table in ("head", "whole"):
                    self.database.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")

    def _add(self, document: Searchable) -> None:
        header = document.header
        # The declared name may show where its words part, as `PdfTools` does for `pdftools`.
        name = dict.fromkeys(words.words_of(words.with_parts(f"{document.name} {header.name}")))
        description = words.with_parts(words.without_exclusions(header.description))
        head = (
            " ".join(name),
            words.without_stop_words(description),
            " ".join(words.words_of(" ".join(header.tags))),
            " ".join(map(words.distinct_words, document.examples())),
        )
        insert = "INSERT INTO skill (name, version) VALUES (?, ?)"
        row = self.database.execute(insert, (_key(document.name), document.version)).lastrowid
        self._insert(row or 0, head, words.searchable(document.read_body()[:BODY_CHARACTERS]))

    def score(self, terms: dict[str, float], head_share: float, names_only: bool) -> Scores:
        """Score a query.

        BM25 is a sum over terms, so each term's shares are asked for only once.
        """
        parts = []
        if self._remembered_size > _MOST_REMEMBERED:
            self._forget()
        with self.transaction("DEFERRED"):
            if not self._rows:
                listed = self.database.execute("SELECT id, name FROM skill")
                self._rows = {_name(key): row for row, key in listed}
            for term, weight in terms.items():
                if names_only:
                    parts.append(_Part(term, weight, self._shares("name", term)))
                    continue
                if head_share > 0:
                    parts.append(_Part(term, weight * head_share, self._shares("head", term)))
                # Vague words have the longest lists, and tell least in a body.
                if weight >= 1:
                    parts.append(
                        _Part(term, weight * (1 - head_share), self._shares("whole", term))
                    )
        return Scores(parts, self._rows)

    def _shares(self, table: str, term: str) -> dict[int, float]:
        if (table, term) not in self._remembered:
            most = max(len(self._rows) // _COMMON_ONE_IN, _ALWAYS_SCORED)
            phrase = f'name: "{term}"' if table == "name" else f'"{term}"'
            select = _WHOLE_SHARES if table == "whole" else _HEAD_SHARES
            shares = dict(self.database.execute(select, {"phrase": phrase, "most": most}))
            self._remembered[table, term] = shares
            self._remembered_size += len(shares) + 5
        return self._remembered[table, term]

    def _forget(self) -> None:
        self._remembered = {}
        self._remembered_size = 0
        self._rows = {}


def _key(name: str) -> bytes:
    """Encode a name for SQLite, since a folder's name need not be valid text."""
    return name.encode(errors="surrogateescape")


def _name(key: bytes) -> str:
    return key.decode(errors="surrogateescape")
