"""Keeping a registry in step with the trusted skills on the disk.

Each skill is loaded under a lock of its own, so that a slow one holds up only those who need it.
It is loaded by the thread that asks, since its code may make objects that are bound to a thread.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal, Self

from skillctl.base import report, system
from skillctl.base.errors import SkillError
from skillctl.base.names import fold
from skillctl.engine import trust
from skillctl.engine.trust import TOOLS_PY, Verdict
from skillctl.formats.mcpconfig import MCP_JSON, read_servers
from skillctl.runtime.events import EventBus
from skillctl.runtime.tools.importer import PrivatePackage
from skillctl.runtime.tools.mcp_client import ChildServer
from skillctl.runtime.tools.meta import SkillMeta, ToolOrigin, accepted_names, describe
from skillctl.runtime.tools.registry import Registration, SkillRegistry
from skillctl.runtime.tools.trust_check import CodeState, TrustCheck, check_trust
from skillctl.store.layers import Layers, View
from skillctl.store.transaction.journal import paths_on_the_move

# Which skills to wait for while another thread is loading them. A "new" one has no tools yet.
WaitFor = Literal["all", "new", "none"]
_LOCK_POLL_SECONDS = 0.005
_MOVE_POLL_SECONDS = 0.2


class _LoadedVersion:
    """One version of one skill's tools: its tools.py and its MCP servers, loaded together."""

    def __init__(self, skill: str, folder: str, sources: dict[str, bytes], owner: EventBus) -> None:
        self._skill, self._folder, self._sources = skill, folder, sources
        self.origin = ToolOrigin(owner, folder, self.unload)
        self.tools: list[SkillMeta] = []
        # What failed to load, and which of the skill's two files were at fault themselves.
        self.faults: list[str] = []
        self.broken_files: set[str] = set()
        self._package = PrivatePackage(folder, sources)
        self.servers: list[ChildServer] = []

    def load(self, wants_server: Callable[[str], bool]) -> None:
        """Load the skill from its Python files and mcp.json, as they were at the trust check."""
        if TOOLS_PY in self._sources:
            self._import()
        if MCP_JSON in self._sources:
            self._start_servers(self._sources[MCP_JSON], wants_server)

    def is_worse_than(self, old: Self | None) -> bool:
        """Whether a file is broken that worked in an earlier version from the same folder."""
        if old is None or not old.tools or old._folder != self._folder:
            return False
        return not self.broken_files <= old.broken_files

    def stop_servers(self) -> None:
        for server in self.servers:
            server.stop()

    def unload(self) -> None:
        self._package.forget()
        self.stop_servers()

    def _import(self) -> None:
        try:
            found = self._package.import_tools(self._skill)
            own = [replace(each, skill=self._skill) for each in found]
            # Described now, so that a tool that cannot be fails here and not in every listing.
            json.dumps(list(map(describe, own)))
            self.tools += own
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            self.faults.append(f"{self._skill}/{TOOLS_PY} failed to load: {cause}")
            self.broken_files.add(TOOLS_PY)

    def _start_servers(self, content: bytes, wants_server: Callable[[str], bool]) -> None:
        configs, found = [], []
        try:
            configs = read_servers(content, self._skill)
        except SkillError as error:
            self._note(error)
            self.broken_files.add(MCP_JSON)
        for config in configs:
            if wants_server(config.name):
                server = ChildServer(config, os.path.realpath(self._folder))
                self.servers.append(server)
                try:
                    found += server.tools(self._skill)
                except SkillError as error:
                    self._note(error)
        names = accepted_names((meta.name for meta in found), longest=None)
        self.tools += [replace(meta, name=names[meta.name]) for meta in found]

    def _note(self, error: SkillError) -> None:
        self.faults.append(f"{self._skill}: {error.message}. {error.hint}")


class _Slot:
    """What the loader knows and has loaded under one skill's name."""

    def __init__(self) -> None:
        self.guard = threading.RLock()
        self.check = TrustCheck()
        self.is_loading = False
        # What answers calls. While the skill's code is broken, it is the last good version.
        self.version: _LoadedVersion | None = None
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
        # What `_revision` gave at the last refresh that waited for new skills.
        self._refreshed_at: object = None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        state = {name: slot.check.state for name, slot in self._slots.copy().items()}
        return {name: each.verdict for name, each in state.items() if each}

    @property
    def faults(self) -> list[str]:
        return [fault for slot in self._slots.copy().values() for fault in slot.faults]

    def vouches_for(self, name: str) -> bool:
        return any(fold(each) in ("*", fold(name)) for each in self.trusted)

    def owns(self, found: Registration | None) -> bool:
        return found is not None and found.origin is not None and found.origin.owner is self.owner

    def tools(self) -> list[SkillMeta]:
        """List the tools that it has loaded, even where another manager's has the same name."""
        return [each.meta for each in self.registry._chosen(self.owns)]

    def follow_trust(self) -> None:
        """Refresh if trust has been given or revoked. It is cheap, so a watcher can poll it."""
        if trust.revision() != self._trust_revision:
            self.refresh()

    def refresh(self, wait_for: WaitFor = "all") -> None:
        """Bring every skill's tools up to date."""
        revision = self._revision()
        self._trust_revision = trust.revision()
        present = self._skills_with_tools()
        for name in [*(self.verdicts.keys() - set(present)), *present]:
            slot = self._slots.get(name) or self._slots.setdefault(name, _Slot())
            is_new = slot.version is None
            self._refresh(name, slot, wait_for == "all" or (wait_for == "new" and is_new))
        if wait_for != "none":
            self._refreshed_at = revision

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
            if self._refreshed_at != self._revision():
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
                slot.check = TrustCheck()
                slot.faults = []
        self._refreshed_at = None

    def _revision(self) -> object:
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
        view = self._layers.view()
        known = self._with_tools
        if known is None or known[0] is not view:
            names = [skill.name for skill in view.skills if trust.brings_tools(skill)]
            known = self._with_tools = (view, names)
        return known[1]

    def _refresh(self, name: str, slot: _Slot, waits: bool) -> None:
        """Bring one skill up to date. Without `waits`, skip it if another thread is loading it."""
        while not slot.guard.acquire(timeout=_LOCK_POLL_SECONDS):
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
        """Check a skill's trust, and load or withdraw its tools if the result has changed.

        If the tools have changed, it returns the function that announces that.
        """
        try:
            state, sources, marks = self._layers.with_skill(
                name, partial(check_trust, by_host=self.vouches_for(name), before=slot.check)
            )
        except SkillError:
            state, sources, marks = TrustCheck()
        if state == slot.check.state:
            slot.check = TrustCheck(state, marks=marks)
            return None
        slot.is_loading = True
        slot.faults = []
        try:
            version = self._version_for(name, slot, state, sources) if state else None
            slot.check = TrustCheck(state, marks=marks)
            if version is slot.version:
                return None
            announce = self._replace(slot, version)
            if version is not None and version.servers and system.IS_WINDOWS:
                arguments = (name, slot, version)
                threading.Thread(target=self._restart_on_move, args=arguments, daemon=True).start()
            return announce
        finally:
            slot.is_loading = False

    def _restart_on_move(self, name: str, slot: _Slot, version: _LoadedVersion) -> None:
        """Stop a skill's servers when a change is to move its folder, and then load it afresh.

        Windows cannot move a folder that a program runs in. The change keeps trying meanwhile.
        """
        store = self._layers.holder_of(name)
        while name not in paths_on_the_move(store):
            if slot.version is not version and not version.origin.holders:
                return
            time.sleep(_MOVE_POLL_SECONDS)
        # Not under the guard: whoever holds it may be waiting for that very change.
        for server in version.servers:
            server.retire()
        with slot.guard:
            if slot.version is version:
                self._replace(slot, None)
                slot.check = TrustCheck()
                try:
                    self._refresh(name, slot, waits=True)
                except (SkillError, OSError) as error:
                    report.warn("tool-problem", f"the tools of {name} are not loaded: {error}")

    def _version_for(
        self, name: str, slot: _Slot, state: CodeState, sources: dict[str, bytes]
    ) -> _LoadedVersion | None:
        """Load the skill, or keep its last good version if a file of it has broken since."""
        if state.verdict.state != "trusted":
            lapse = state.verdict.reason
            why = f"trust has lapsed, since {lapse}" if lapse else "it is not trusted"
            hint = f"Review it, then run {self._layers.store.command('trust', name)}"
            report.warn("untrusted", f"the tools of {name} are not loaded: {why}. {hint}")
            return None
        old = slot.version
        new = _LoadedVersion(name, state.folder, sources, self.owner)
        if old is not None and old.origin.holders == 1:
            # The new ones may need their ports or files. If these stay, they start again.
            old.stop_servers()
        try:
            new.load(self.wants_server)
        except BaseException:
            new.unload()
            raise
        slot.faults = new.faults
        keeps_old = new.is_worse_than(old)
        if self.warns_of_faults:
            note = "; the last good version stays" if keeps_old else ""
            for fault in new.faults:
                report.warn("tool-problem", fault + note)
        if keeps_old:
            new.unload()
            return old
        return new

    def _replace(self, slot: _Slot, new: _LoadedVersion | None) -> Callable[[], None]:
        old = slot.version
        slot.version = new
        announce = self.registry._put(
            new.tools if new else [], new.origin if new else None, old.tools if old else []
        )
        if old is not None:
            old.origin.release()
        return announce
