"""From a task to the best skills for it, by words and optionally by meaning."""

import heapq
import math
import sqlite3
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillctl.base import report
from skillctl.base.filetree.delete import discard, own_place
from skillctl.base.names import fold
from skillctl.formats.encoding import well_formed
from skillctl.formats.model import Header
from skillctl.search import words
from skillctl.search.index import Index, Searchable

if TYPE_CHECKING:
    from skillctl.search.embedding import Model

# Below this cosine, and with no word in common, a skill is no match.
_LEAST_SIMILARITY = 0.2
# Each pair is for a few words and for a long task. A long task's details are found in a skill's
# body and not in its description, and they blur in an embedding.
_HEAD_SHARE = (0.8, 0)
_MEANING_SHARE = (0.85, 0.35)
_FEW_TERMS = 15
_MANY_TERMS = 60
# Of each example request in a skill's vector, where its description weighs 1.
_EXAMPLE_WEIGHT = 0.4


@dataclass(frozen=True)
class Match:
    """Scores order the matches of one query, and mean nothing between queries."""

    name: str
    description: str
    score: float
    terms: list[str]


class Router:
    """Keeps its index in `path`, or in memory if that is None or cannot be used."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._index: Index | None = None
        self._documents: Sequence[Searchable] | None = None
        self._data_version = None
        self._vectors: tuple[object, Any] | None = None
        self._guard = threading.Lock()

    def route(
        self,
        documents: Sequence[Searchable],
        query: str,
        top_k: int,
        tags: Iterable[str] = (),
        exclude: Iterable[str] = (),
        semantic: bool = False,
        among: Mapping[str, Header] | None = None,
    ) -> list[Match]:
        """Rank the documents. Pass the same list for as long as the skills are unchanged.

        With `among`, only those skills can match, and their headers describe them.
        """
        if among is None:
            among = {each.name: each.header for each in documents}
        needed = set(map(fold, tags))
        unwanted = set(map(fold, exclude))
        eligible = among
        if needed or unwanted:
            eligible = {
                name: header
                for name, header in among.items()
                if fold(name) not in unwanted and needed <= set(map(fold, header.tags))
            }
        query = well_formed(query)
        if not (eligible and documents) or not words.words_of(query):
            return []
        with self._guard:
            while True:
                try:
                    return self._rank(documents, eligible, query, top_k, semantic)
                except (sqlite3.Error, OSError) as error:
                    if self._path is None:
                        raise
                    self._abandon_file(self._path, error)

    def _abandon_file(self, path: Path, error: Exception) -> None:
        report.debug(f"the search index {path} is unusable, so one is built in memory: {error}")
        if self._index is not None:
            self._index.database.close()
        with suppress(OSError):
            discard(path, own_place)
        self._path = self._index = self._documents = None

    def _current_index(self, documents: Sequence[Searchable]) -> Index:
        if self._index is None:
            if self._path is not None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            self._index = Index(self._path)
        # It moves when another process writes, whose view of the skills may have been older.
        data_version = self._index.database.execute("PRAGMA data_version").fetchone()
        if documents is not self._documents or data_version != self._data_version:
            self._index.refresh(documents)
            self._documents = documents
            self._data_version = data_version
            self._vectors = None
        return self._index

    def _rank(
        self,
        documents: Sequence[Searchable],
        eligible: Mapping[str, Header],
        query: str,
        top_k: int,
        semantic: bool,
    ) -> list[Match]:
        index = self._current_index(documents)
        terms = words.query_terms(query)
        # A query of nothing but stop words may still be a skill's name.
        names_only = not terms
        terms = terms or dict.fromkeys(words.words_of(query), 1.0)
        by_words = index.score(terms, _for_length(_HEAD_SHARE, len(terms)), names_only)
        scores = by_words.totals
        if semantic:
            share = _for_length(_MEANING_SHARE, len(terms))
            scores = self._fused(index, documents, query, scores, share)
        if not scores.keys() <= eligible.keys():
            scores = {name: score for name, score in scores.items() if name in eligible}
        least = min(heapq.nlargest(top_k, scores.values()), default=math.inf)
        best = sorted((-score, name) for name, score in scores.items() if score >= least)[:top_k]
        return [
            Match(name, eligible[name].description, round(-score, 6), by_words.terms_of(name))
            for score, name in best
        ]

    def _fused(
        self,
        index: Index,
        documents: Sequence[Searchable],
        query: str,
        by_words: dict[str, float],
        share: float,
    ) -> dict[str, float]:
        """Blend the scores by meaning and by words, each as a z-score since their scales differ."""
        from skillctl.search.embedding import current_model

        model = current_model()
        import numpy

        if self._vectors is None or self._vectors[0] is not model:
            self._vectors = (model, _skill_vectors(model, index, documents))
        similarity = self._vectors[1] @ model.embed([query])[0]
        lexical = numpy.array([by_words.get(each.name, 0.0) for each in documents])
        meaning, wording = (
            (each - each.mean()) / (each.std() or 1) for each in (similarity, lexical)
        )
        fused = share * meaning + (1 - share) * wording
        matching = numpy.flatnonzero((similarity >= _LEAST_SIMILARITY) | (lexical > 0)).tolist()
        # Shifted so that every match scores above zero.
        shifted = (fused.astype(float) - fused.min() + 1).round(6).tolist()
        return {documents[at].name: shifted[at] for at in matching}


def _for_length(values: tuple[float, float], terms: int) -> float:
    """Interpolate between the values for a few words and for a long task."""
    for_short, for_long = values
    length = min(max((terms - _FEW_TERMS) / (_MANY_TERMS - _FEW_TERMS), 0), 1)
    return for_short + (for_long - for_short) * length


def _skill_vectors(model: "Model", index: Index, documents: Sequence[Searchable]) -> Any:
    """Give a unit vector for each skill: that of its description, drawn towards its examples."""
    import numpy

    groups = [[_text_of(each), *each.examples()] for each in documents]
    vectors = model.cached_vectors(index, [text for group in groups for text in group])
    rows = []
    for group in numpy.split(vectors, numpy.cumsum(list(map(len, groups)))[:-1]):
        row = group[0] + _EXAMPLE_WEIGHT * group[1:].sum(axis=0)
        rows.append(row / (numpy.linalg.norm(row) or 1))
    return numpy.array(rows)


def _text_of(document: Searchable) -> str:
    header = document.header
    name = words.split_compounds(header.name or document.name).replace("-", " ").replace("_", " ")
    description = words.without_exclusions(header.description)
    return well_formed(f"{name}: {description} {', '.join(header.tags)}".strip())
