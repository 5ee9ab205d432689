"""The skills on offer to one agent, and what is derived from them and kept while they last."""

import threading
from collections.abc import Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError
from skillctl.formats.header import read_body
from skillctl.formats.model import is_true
from skillctl.runtime.events import EventBus
from skillctl.runtime.library.metadata import SkillMetadata, metadata_of
from skillctl.store.files import bundled_file
from skillctl.store.layers import Layers, View
from skillctl.store.scan import StoredSkill

if TYPE_CHECKING:
    from skillctl.runtime.tools.loader import ToolLoader
    from skillctl.runtime.tools.registry import SkillRegistry
    from skillctl.search.index import Searchable
    from skillctl.search.router import Match, Router


def is_for_models(skill: StoredSkill) -> bool:
    return not is_true(skill.header.fields.get("disable-model-invocation"))


def body_of(skill: StoredSkill) -> str:
    return read_body(skill.header.file, bundled_file(skill.folder, skill.header.file).read())


class Library:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.events = EventBus()
        self._guard = threading.RLock()
        self._view: View | None = None
        self._loaders: list[ToolLoader] = []
        self._metadata: tuple[View, list[SkillMetadata]] | None = None
        self._documents: tuple[View, list[Searchable]] | None = None

    def view(self) -> View:
        """The disk as it is now."""
        with self._guard:
            before, view = self._view, self.layers.view()
            self._view = view
        self._announce(before, view)
        return view

    def notice(self, view: View) -> None:
        """Take up a view that the watcher made, unless there has been a newer one since."""
        with self._guard:
            if not self.layers.is_latest(view):
                return
            before, self._view = self._view, view
        self._announce(before, view)

    def _announce(self, before: View | None, view: View) -> None:
        """Each problem is logged when it appears, not at every call."""
        if view is not before:
            known = set(before.problems if before else ())
            for problem in view.problems:
                if problem not in known:
                    report.warn("skipped", f"skipped {problem.path}: {problem.message}")
            if before is not None and _manual(before) != (manual := _manual(view)):
                self.events.publish("tool_manual_updated", skills=list(manual))

    def offered(self) -> list[StoredSkill]:
        return list(filter(is_for_models, self.view().skills))

    def metadata(self) -> list[SkillMetadata]:
        view, cached = self.view(), self._metadata
        if cached is None or cached[0] is not view:
            pairs = zip(cached[0].skills, cached[1], strict=True) if cached else ()
            kept = {id(skill): metadata for skill, metadata in pairs}
            listed = [kept.get(id(skill)) or metadata_of(skill) for skill in view.skills]
            cached = self._metadata = (view, listed)
        return list(cached[1])

    def route(
        self,
        query: str,
        top_k: int,
        tags: Iterable[str] = (),
        exclude: Iterable[str] = (),
        semantic: bool = False,
    ) -> list["Match"]:
        from skillctl.search.index import Searchable

        view, cached = self.view(), self._documents
        if cached is None or cached[0] is not view:
            documents = [
                Searchable(
                    each.name, each.header, self._version(each), partial(_body_if_there, each)
                )
                for each in view.skills
            ]
            cached = self._documents = (view, documents)
        with self._guard:
            router = self._router
        return router.route(cached[1], query, top_k, tags, exclude, semantic)

    def route_for_model(self, query: str, top_k: int, semantic: bool = False) -> list["Match"]:
        hidden = [skill.name for skill in self.view().skills if not is_for_models(skill)]
        return self.route(query, top_k, exclude=hidden, semantic=semantic)

    def tool_loader(self, registry: "SkillRegistry | None") -> "ToolLoader":
        """With no registry: the one that was last loaded into, or else the shared one."""
        from skillctl.runtime.tools.loader import ToolLoader
        from skillctl.runtime.tools.registry import SKILL_REGISTRY

        with self._guard:
            for loader in reversed(self._loaders):
                if registry in (None, loader.registry):
                    return loader
            self._loaders.append(ToolLoader(self.layers, registry or SKILL_REGISTRY))
            return self._loaders[-1]

    def refresh_tools(self) -> None:
        for loader in self._loaders:
            loader.refresh()

    def follow_trust(self) -> None:
        for loader in self._loaders:
            loader.follow_trust()

    def unload_tools(self) -> None:
        while self._loaders:
            self._loaders.pop().close()

    def _version(self, skill: StoredSkill) -> str:
        stamps = self.layers.stamps_of(skill)
        return ascii(stamps) if stamps else ""

    @cached_property
    def _router(self) -> "Router":
        from skillctl.search.index import FORMAT
        from skillctl.search.router import Router

        whitelist = self.layers.store.whitelist
        roots = [store.root for store in self.layers.stores]
        key = userdirs.key_for(FORMAT, whitelist and sorted(whitelist), *roots)
        return Router(userdirs.cache_dir() / "search" / f"{key}.sqlite")


def _manual(view: View) -> dict[str, str]:
    return {each.name: each.header.description for each in view.skills if is_for_models(each)}


def _body_if_there(skill: StoredSkill) -> str:
    """A skill that went since the scan is put right by the next."""
    try:
        return body_of(skill)
    except (SkillError, OSError):
        return ""
