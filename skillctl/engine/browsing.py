"""Looking at a source's skills before installing any."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

from skillctl.base.filetree.nodes import join
from skillctl.engine.choosing import select
from skillctl.engine.fetching import fetcher_for
from skillctl.engine.opening import open_sources
from skillctl.engine.selection import Choice
from skillctl.formats.header import read_body
from skillctl.search.index import Searchable, namesake
from skillctl.search.router import Match, Router
from skillctl.store.layout import Store


def rank_sources(
    store: Store, typed: Sequence[str], query: str, limit: int, tags: Iterable[str], semantic: bool
) -> list[tuple[Match, Choice]]:
    with fetcher_for(store) as fetcher:
        selection = select(open_sources(store, fetcher, typed), prefetch_up_to=0)
        selection.hide_what_is_outside(store)
        choices, documents, seen = {}, [], Counter[str]()
        for choice in selection.chosen:
            name, header = choice.candidate.name, choice.candidate.header
            if header is not None:
                choices[key := namesake(name, seen[name])] = choice
                documents.append(Searchable(key, header, "", partial(body_in, choice)))
                seen[name] += 1
        matches = Router(None).route(documents, query, limit, tags, (), semantic)
    return [(match, choices[match.name]) for match in matches]


def body_in(choice: Choice) -> str:
    """Read a skill's instructions. A web index lists no files, and so has none to give."""
    source, skill = choice.opened.source, choice.candidate
    file = skill.header.file if skill.header else ""
    path = source.resolve(join(skill.folder, file)) if file else None
    return read_body(file, source.nodes[path].read()) if path else ""
