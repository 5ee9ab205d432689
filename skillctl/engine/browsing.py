"""Ranking a source's skills before installing any."""

from collections.abc import Iterable
from functools import partial

from skillctl.base.filetree.nodes import join
from skillctl.engine.choosing import select
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.selection import open_typed
from skillctl.formats.header import read_body
from skillctl.search.index import Searchable
from skillctl.search.router import Match, Router
from skillctl.sources.source import Source
from skillctl.store.layout import Store


def rank_source(
    store: Store, typed: str, query: str, limit: int, tags: Iterable[str], semantic: bool
) -> list[Match]:
    with fetcher_for(store) as fetcher:
        selection = select([open_typed(store, fetcher, typed)], prefetch_up_to=0)
        selection.hide_what_is_outside(store)
        documents = [
            Searchable(
                each.name,
                each.header,
                "",
                partial(_body, opened.source, each.folder, each.header.file),
            )
            for opened, each, _ in selection.chosen
            if each.header
        ]
        return Router(None).route(documents, query, limit, tags, (), semantic)


def _body(source: Source, folder: str, file: str) -> str:
    """A web index lists no files, and so has only its descriptions searched."""
    path = source.resolve(join(folder, file)) if file else None
    return read_body(file, source.nodes[path].read()) if path else ""
