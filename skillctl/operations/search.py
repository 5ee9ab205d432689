"""search: rank the skills of a store, or of a source, for a task."""

import os
from collections.abc import Iterable

from skillctl.base.filetree.disk import StrPath
from skillctl.base.names import as_list
from skillctl.base.results import (
    Record,
    Result,
)
from skillctl.store.layers import Layers
from skillctl.store.layout import Store
from skillctl.store.scan import warn_of


class Ranked(Record):
    name: str
    description: str
    score: float
    terms: list[str]


class Ranking(Result):
    results: list[Ranked]


def search(
    store: Store,
    query: str,
    *,
    limit: int = 5,
    tags: Iterable[str] = (),
    source: StrPath | None = None,
    semantic: bool = False,
) -> Ranking:
    """Rank the installed skills or, without installing any, those of `source`."""
    if source is None:
        from skillctl.search.ranker import Ranker

        layers = Layers(store)
        warn_of((view := layers.recalled_view()).problems)
        matches = Ranker(layers).rank(view, query, limit, as_list(tags), (), semantic)
    else:
        from skillctl.engine.browsing import rank_source

        matches = rank_source(store, os.fspath(source), query, limit, as_list(tags), semantic)
    return Ranking(results=[Ranked(**vars(match)) for match in matches])
