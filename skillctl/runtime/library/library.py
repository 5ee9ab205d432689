"""The skills on offer to one agent, and what is derived from them and kept while they last."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from skillctl.base import report
from skillctl.engine.prompt import descriptions_for_model
from skillctl.runtime.events import EventBus
from skillctl.runtime.library.content import SkillMetadata, metadata_of
from skillctl.store.layers import Layers, View
from skillctl.store.layout import DEFAULT_NAME
from skillctl.store.scan import warn_of

if TYPE_CHECKING:
    from skillctl.base.codes import WarningCode
    from skillctl.runtime.tools.loader import ToolLoader
    from skillctl.runtime.tools.registry import SkillRegistry
    from skillctl.search.ranker import Ranker
    from skillctl.search.router import Match


class Library:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.events = EventBus()
        self._guard = threading.RLock()
        self._view: View | None = None
        self._warned: set[str] = set()
        self.loaders: list[ToolLoader] = []
        self._metadata: tuple[View, list[SkillMetadata]] = (View([], [], {}), [])

    def view(self) -> View:
        """Give the skills as they are on the disk now."""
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
        """Log the problems that are new, and tell the handlers if the list of skills changed."""
        if before is None:
            self._warn_of_missing_folders(view)
            warn_of(view.problems)
        elif view is not before:
            warn_of(each for each in view.problems if each not in before.problems)
            descriptions = descriptions_for_model(view)
            if descriptions != descriptions_for_model(before):
                self.events.publish("tool_manual_updated", skills=list(descriptions))

    def _warn_of_missing_folders(self, view: View) -> None:
        """Warn of missing folders. A project needs no store while others give it skills."""
        stores = self.layers.stores
        if view.skills and stores[0].root.name == DEFAULT_NAME:
            stores = stores[1:]
        for store in stores:
            if not store.root.is_dir():
                report.warn("missing", f"there is no folder {store.root}, so it gives no skills")

    def metadata(self) -> list[SkillMetadata]:
        view = self.view()
        last_view, listed = self._metadata
        if view is not last_view:
            # The scanner gives the same object for a skill that has not changed.
            kept = dict(zip(map(id, last_view.skills), listed, strict=True))
            listed = [kept.get(id(skill)) or metadata_of(skill) for skill in view.skills]
            self._metadata = (view, listed)
        return list(listed)

    def route_for_model(self, query: str, top_k: int) -> list["Match"]:
        return self.ranker.rank_for_model(self.view(), query, top_k)

    def tool_loader(self, registry: "SkillRegistry | None") -> "ToolLoader":
        """Give a registry's loader. None means the registry last loaded into, or the shared one."""
        from skillctl.runtime.tools.loader import ToolLoader
        from skillctl.runtime.tools.registry import SKILL_REGISTRY

        with self._guard:
            for loader in reversed(self.loaders):
                if registry in (None, loader.registry):
                    return loader
            self.loaders.append(ToolLoader(self.layers, registry or SKILL_REGISTRY, self.events))
            return self.loaders[-1]

    def warn_once(self, code: "WarningCode", message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            report.warn(code, message)

    @cached_property
    def ranker(self) -> "Ranker":
        from skillctl.search.ranker import Ranker

        return Ranker(self.layers)
