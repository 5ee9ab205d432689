"""Keeping a registry in step with the trusted skills on the disk.

Each skill is loaded under a lock of its own, so that a slow one holds up only those who need it.
It is loaded by the thread that asks, since its code may make objects that are bound to a thread.
"""

import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Literal

from skillctl.base import report, system
from skillctl.base.errors import SkillError
from skillctl.base.names import fold
from skillctl.engine import trust
from skillctl.engine.trust import Verdict
from skillctl.runtime.events import EventBus
from skillctl.runtime.tools.meta import SkillMeta
from skillctl.runtime.tools.registry import Registration, SkillRegistry
from skillctl.runtime.tools.trust_check import Judged, Judgement, judge
from skillctl.runtime.tools.version import LoadedVersion
from skillctl.store.layers import Layers, View
from skillctl.store.store import Store
from skillctl.store.transaction.journal import paths_on_the_move

# Which skills to wait for while another thread is loading them. A "new" one has no tools yet.
Patience = Literal["all", "new", "none"]
_GLANCE_SECONDS = 0.005
_GIVE_WAY_SECONDS = 0.2


class _Slot:
    """What the loader knows and has loaded under one skill's name."""

    def __init__(self) -> None:
        self.guard = threading.RLock()
        self.judgement = Judgement()
        self.is_loading = False
        # What answers calls. It is older than the judgement while the skill's code is broken.
        self.version: LoadedVersion | None = None
        self.faults: list[str] = []


class ToolLoader:
    def __init__(
        self, layers: Layers, registry: SkillRegistry, owner: EventBus | None = None
    ) -> None:
        self._layers = layers
        self.store = layers.store
        self.registry = registry
        self.owner = owner or EventBus()
        # Trusted by the host, in code. "*" is every skill.
        self.trusted: Collection[str] = ()
        # Which servers to start. `skillctl call` needs at most one.
        self.wants_server: Callable[[str], bool] = lambda _: True
        self.warns_of_faults = True
        self._slots: dict[str, _Slot] = {}
        self._with_tools: tuple[View, list[str]] | None = None
        self._trust_revision = trust.revision()
        # What `_mark` gave at the last refresh that waited for new skills.
        self._surveyed: object = None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        judged = {name: slot.judgement.judged for name, slot in self._slots.copy().items()}
        return {name: each.verdict for name, each in judged.items() if each}

    @property
    def faults(self) -> list[str]:
        return [fault for slot in self._slots.copy().values() for fault in slot.faults]

    def owns(self, found: Registration | None) -> bool:
        return found is not None and found.origin is not None and found.origin.owner is self.owner

    def tools(self) -> list[SkillMeta]:
        """List the tools that it has loaded, even where another manager's has the same name."""
        return [each.meta for each in self.registry._chosen(self.owns)]

    def follow_trust(self) -> None:
        """Refresh if trust has been given or revoked. It is cheap, so a watcher can poll it."""
        if trust.revision() != self._trust_revision:
            self.refresh()

    def refresh(self, patience: Patience = "all") -> None:
        """Bring every skill's tools up to date."""
        mark = self._mark()
        self._trust_revision = trust.revision()
        present = self._skills_with_tools()
        for name in [*(self.verdicts.keys() - set(present)), *present]:
            slot = self._slots.get(name) or self._slots.setdefault(name, _Slot())
            is_new = slot.version is None
            self._refresh(name, slot, patience == "all" or (patience == "new" and is_new))
        if patience != "none":
            self._surveyed = mark

    def refresh_for(self, find: Callable[[], Registration | None]) -> None:
        """Bring up to date only what a call of one tool needs. `find` looks that tool up."""
        found = find()
        if found is not None and self.owns(found):
            name = found.meta.skill or ""
            self._refresh(name, self._slots[name], waits=True)
            if self.owns(find()):
                return
        elif found is not None and found.origin is None:
            # It is the host's own. Only a skill that has just come or been trusted can cover it.
            if self._surveyed != self._mark():
                self.refresh("new")
            return
        self.refresh("none")
        if not self.owns(find()):
            self.refresh("all")

    def close(self) -> None:
        for slot in self._slots.copy().values():
            with slot.guard:
                if (version := slot.version) is not None:
                    self._replace(slot, None)
                    version.stop_servers()
                slot.judgement, slot.faults = Judgement(), []
        self._surveyed = None

    def _mark(self) -> object:
        """Give a value that differs once a skill has come, gone, or been trusted or enabled."""
        times = []
        for store in self._layers.stores:
            with suppress(OSError):
                times.append(os.stat(store.root).st_mtime_ns)
        return (times, trust.revision(), self.trusted, self.store.disabled())

    def _skills_with_tools(self) -> list[str]:
        """Name the skills that have a tools.py or an mcp.json.

        The list is kept as long as the view, since adding either file makes a new view.
        """
        view, known = self._layers.view(), self._with_tools
        if known is None or known[0] is not view:
            names = [skill.name for skill in view.skills if trust.brings_tools(skill)]
            known = self._with_tools = (view, names)
        return known[1]

    def _refresh(self, name: str, slot: _Slot, waits: bool) -> None:
        """Bring one skill up to date. Without `waits`, skip it if another thread is loading it."""
        while not slot.guard.acquire(timeout=_GLANCE_SECONDS):
            if slot.is_loading and not waits:
                return
        try:
            # A tools.py that uses its own manager comes back here while it loads.
            announce = None if slot.is_loading else self._reload(name, slot)
        finally:
            slot.guard.release()
        # Outside the lock, since the handlers of the event may use this loader.
        if announce is not None:
            announce()

    def _reload(self, name: str, slot: _Slot) -> Callable[[], None] | None:
        """Judge a skill, and load or withdraw its tools if the judgement has changed.

        If the tools have changed, it returns the function that announces that.
        """
        by_host = not {"*", fold(name)}.isdisjoint(map(fold, self.trusted))
        try:
            judged, sources, marks = self._layers.with_skill(
                name, partial(judge, by_host=by_host, before=slot.judgement)
            )
        except SkillError:
            judged, sources, marks = Judgement()
        if judged == slot.judgement.judged:
            slot.judgement = Judgement(judged, marks=marks)
            return None
        slot.is_loading, slot.faults = True, []
        try:
            version = self._version_for(name, slot, judged, sources) if judged else None
            slot.judgement = Judgement(judged, marks=marks)
            if version is slot.version:
                return None
            announce = self._replace(slot, version)
            if version is not None and version.servers and system.IS_WINDOWS:
                arguments = (name, slot, version)
                threading.Thread(target=self._give_way, args=arguments, daemon=True).start()
            return announce
        finally:
            slot.is_loading = False

    def _give_way(self, name: str, slot: _Slot, version: LoadedVersion) -> None:
        """Stop a skill's servers when a change is to move its folder, and then load it afresh.

        Windows cannot move a folder that a program runs in. The change keeps trying meanwhile.
        """
        store = self._layers.holder_of(name)
        while name not in paths_on_the_move(store):
            if slot.version is not version and not version.origin.is_in_use:
                return
            time.sleep(_GIVE_WAY_SECONDS)
        # Not under the guard: whoever holds it may be waiting for that very change.
        for server in version.servers:
            server.retire()
        with slot.guard:
            if slot.version is version:
                self._replace(slot, None)
                slot.judgement = Judgement()
                try:
                    self._refresh(name, slot, waits=True)
                except (SkillError, OSError) as error:
                    report.warn("tool-problem", f"the tools of {name} are not loaded: {error}")

    def _version_for(
        self, name: str, slot: _Slot, judged: Judged, sources: dict[str, bytes]
    ) -> LoadedVersion | None:
        """Load the skill, or keep its last good version if a file of it has broken since."""
        if judged.verdict.state != "trusted":
            _warn_of_distrust(self._layers.store, name, judged.verdict)
            return None
        old, new = slot.version, LoadedVersion(name, judged.folder, self.owner)
        if old is not None and not old.origin.is_in_use:
            # The new ones may need their ports or files. If these stay, they start again.
            old.stop_servers()
        try:
            new.load(sources, self.wants_server)
        except BaseException:
            new.unload()
            raise
        slot.faults = new.faults
        has_good = old is not None and old.tools and old.origin.folder == judged.folder
        keeps_old = old is not None and has_good and new.broken_files - old.broken_files
        for fault in new.faults if self.warns_of_faults else []:
            report.warn(
                "tool-problem", f"{fault}; the last good version stays" if keeps_old else fault
            )
        if keeps_old:
            new.unload()
        return old if keeps_old else new

    def _replace(self, slot: _Slot, new: LoadedVersion | None) -> Callable[[], None]:
        old, slot.version = slot.version, new
        announce = self.registry._put(
            new.tools if new else [], new.origin if new else None, old.tools if old else []
        )
        if old is not None:
            old.origin.retire(old.unload)
        return announce


def _warn_of_distrust(store: Store, name: str, verdict: Verdict) -> None:
    why = f"trust has lapsed, since {verdict.reason}" if verdict.reason else "it is not trusted"
    trust = store.command("trust", name)
    report.warn(
        "untrusted", f"the tools of {name} are not loaded: {why}. Review it, then run {trust}"
    )
