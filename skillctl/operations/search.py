"""search: rank the skills of a store, or of a source, for a task."""

from collections.abc import Iterable

from skillctl.base.names import StrPaths, as_list, as_paths
from skillctl.base.results import Record, Result, internal
from skillctl.store.layers import Layers
from skillctl.store.lookup import warn_if_unsynced
from skillctl.store.scan import warn_of
from skillctl.store.store import Store


class Ranked(Record):
    name: str
    description: str
    score: float
    terms: list[str]
    # For a skill of `source`: which source it is in.
    source: str | None = None
    install: str = internal(default="")


class Ranking(Result):
    results: list[Ranked]


def search(
    store: Store,
    query: str,
    *,
    limit: int = 5,
    tags: Iterable[str] = (),
    source: StrPaths | None = None,
    semantic: bool = False,
) -> Ranking:
    """Rank the installed skills or, without installing any, those of one source or several."""
    if source is not None:
        return _in_sources(store, as_paths(source), query, limit, as_list(tags), semantic)
    from skillctl.search.ranker import Ranker

    warn_if_unsynced(store)
    layers = Layers(store)
    view = layers.recalled_view()
    warn_of(view.problems)
    matches = Ranker(layers).rank(view, query, limit, as_list(tags), (), semantic)
    return Ranking(results=[Ranked(**vars(match)) for match in matches])


def _in_sources(
    store: Store, typed: list[str], query: str, limit: int, tags: list[str], semantic: bool
) -> Ranking:
    from skillctl.engine.preview import rank_sources
    from skillctl.formats.source.spec import spell_pick

    results = []
    for match, (opened, skill, _) in rank_sources(store, typed, query, limit, tags, semantic):
        ranked = Ranked(**vars(match), source=opened.spec.location)
        ranked.name = skill.name
        ranked.install = spell_pick(opened.spec, skill.name)
        results.append(ranked)
    return Ranking(results=results)
