"""Ranking the skills of a store, with an index in the cache."""

from collections.abc import Iterable
from functools import partial

from skillctl.base import userdirs
from skillctl.base.errors import SkillError
from skillctl.search.index import FORMAT, Searchable
from skillctl.search.router import Match, Router
from skillctl.store.files import body_of
from skillctl.store.layers import Layers, View
from skillctl.store.scan import StoredSkill


class Ranker:
    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        roots = [store.root for store in layers.stores]
        key = userdirs.key_for(FORMAT, layers.store.whitelist.patterns, *roots)
        self._router = Router(userdirs.cache_dir() / "search" / f"{key}.sqlite")
        self._documents: tuple[View, list[Searchable]] | None = None

    def rank(
        self,
        view: View,
        query: str,
        top_k: int,
        tags: Iterable[str] = (),
        exclude: Iterable[str] = (),
        semantic: bool = False,
    ) -> list[Match]:
        cached = self._documents
        if cached is None or cached[0] is not view:
            cached = self._documents = (view, list(map(self._searchable, view.skills)))
        return self._router.route(cached[1], query, top_k, tags, exclude, semantic)

    def rank_for_model(self, view: View, query: str, top_k: int) -> list[Match]:
        hidden = [skill.name for skill in view.skills if not skill.header.is_for_models]
        return self.rank(view, query, top_k, exclude=hidden)

    def _searchable(self, skill: StoredSkill) -> Searchable:
        stamps = self._layers.stamps_of(skill)
        version = ascii(stamps) if stamps else ""
        return Searchable(skill.name, skill.header, version, partial(_body_if_there, skill))


def _body_if_there(skill: StoredSkill) -> str:
    """A skill that went since the scan is put right by the next."""
    try:
        return body_of(skill)
    except (SkillError, OSError):
        return ""
