"""Keeping a registry in step with the trusted skills on the disk."""

import json
import os
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from skillctl.base import report, system
from skillctl.base.errors import SkillError
from skillctl.base.names import fold
from skillctl.engine import trust
from skillctl.engine.trust import TOOLS_PY, Verdict
from skillctl.formats.mcpconfig import MCP_JSON, read_servers
from skillctl.runtime.tools import importing
from skillctl.runtime.tools.childserver import ChildServer
from skillctl.runtime.tools.meta import SkillMeta, describe
from skillctl.runtime.tools.registry import SkillRegistry
from skillctl.store.consistency import reading
from skillctl.store.files import bundled_file
from skillctl.store.journal import paths_on_the_move
from skillctl.store.layers import Layers
from skillctl.store.layout import Store
from skillctl.store.scan import StoredSkill

_GIVE_WAY_SECONDS = 0.2


class _Loaded(NamedTuple):
    folder: str
    # It is loaded again only when this changes, so that a tool's own data does not restart it.
    code: dict[str, str]
    verdict: Verdict
    package: str
    servers: list[ChildServer]
    tools: list[SkillMeta]
    # What of it failed to load.
    faults: list[str]


class ToolLoader:
    def __init__(
        self, layers: Layers, registry: SkillRegistry, trusted: Collection[str] = ()
    ) -> None:
        self._layers = layers
        self.store = layers.store
        self.registry = registry
        # Trusted by the host, in code. "*" is every skill.
        self.trusted = trusted
        # Which servers to start. `skillctl call` needs at most one.
        self.wants_server: Callable[[str], bool] = lambda _: True
        self.warns_of_faults = True
        self._loaded: dict[str, _Loaded] = {}
        self._trust_revision = trust.revision()
        self._guard = threading.RLock()

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {name: loaded.verdict for name, loaded in self._loaded.items()}

    @property
    def faults(self) -> list[str]:
        return [fault for loaded in list(self._loaded.values()) for fault in loaded.faults]

    def follow_trust(self) -> None:
        """Cheap enough to call while idle: trust is kept where no watch sees it."""
        if trust.revision() != self._trust_revision:
            self.refresh()

    def refresh(self) -> None:
        with self._guard:
            self._trust_revision = trust.revision()
            found = reading(self._layers.store, self._survey)
            for name in self._loaded.keys() - found.keys():
                self.registry._put([], withdrawing=self._unload(name))
            for name, now in found.items():
                if name not in self._loaded or self._loaded[name][:3] != now[:3]:
                    old = self._unload(name)
                    self._loaded[name] = now
                    now.tools.extend(self._load(name, now))
                    for fault in now.faults if self.warns_of_faults else []:
                        report.warn("tool-problem", fault)
                    self.registry._put(now.tools, withdrawing=old)

    def close(self) -> None:
        with self._guard:
            for name in list(self._loaded):
                self.registry._put([], withdrawing=self._unload(name))

    def _survey(self) -> dict[str, _Loaded]:
        return {s.name: self._judge(s) for s in self._layers.view().skills if trust.brings_tools(s)}

    def _judge(self, skill: StoredSkill) -> _Loaded:
        by_host = not {"*", fold(skill.name)}.isdisjoint(map(fold, self.trusted))
        code, verdict = {}, Verdict("untrusted")
        try:
            if by_host or trust.was_granted(skill):
                evidence = trust.evidence_of(self._layers.holder_of(skill.name), skill)
                code = evidence.code
                verdict = Verdict("trusted") if by_host else trust.verdict_on(skill, evidence)
        except (SkillError, OSError) as error:
            verdict = Verdict("lapsed", f"it cannot be checked: {error}")
        return _Loaded(skill.folder, code, verdict, importing.new_package_name(), [], [], [])

    def _unload(self, name: str) -> list[SkillMeta]:
        """Returns the tools that are to be withdrawn."""
        loaded = self._loaded.pop(name, None)
        if loaded is None:
            return []
        importing.forget(loaded.package)
        for server in loaded.servers:
            server.stop()
        return loaded.tools

    def _load(self, name: str, skill: _Loaded) -> list[SkillMeta]:
        state, reason = skill.verdict
        if state != "trusted":
            why = f"trust has lapsed, since {reason}" if reason else "it is not trusted"
            report.warn(
                "untrusted",
                f"the tools of {name} are not loaded: {why}. "
                f"Review it, then run `skillctl trust {name}`",
            )
            return []
        tools = []
        if os.path.exists(f"{skill.folder}/{TOOLS_PY}"):
            try:
                found = importing.import_tools(name, skill.folder, skill.package)
                own = [replace(each, skill=name) for each in found]
                # Described now, so that a tool that cannot be fails here and not in every listing.
                json.dumps(list(map(describe, own)))
                tools += own
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                skill.faults.append(f"{name}/{TOOLS_PY} failed to load: {cause}")
        if os.path.exists(f"{skill.folder}/{MCP_JSON}"):
            tools += self._server_tools(name, skill)
        return tools

    def _server_tools(self, name: str, skill: _Loaded) -> list[SkillMeta]:
        try:
            configs = read_servers(bundled_file(skill.folder, MCP_JSON).read(), name)
        except SkillError as error:
            skill.faults.append(f"{name}: {error.message}. {error.hint}")
            return []
        tools = []
        for config in configs:
            if self.wants_server(config.name):
                skill.servers.append(server := ChildServer(config, os.path.realpath(skill.folder)))
                try:
                    tools += server.tools(name)
                except SkillError as error:
                    skill.faults.append(f"{name}: {error.message}. {error.hint}")
        if skill.servers and system.IS_WINDOWS:
            arguments = (self._layers.holder_of(name), name, skill)
            threading.Thread(target=self._give_way, args=arguments, daemon=True).start()
        return tools

    def _give_way(self, store: Store, name: str, skill: _Loaded) -> None:
        """Stop a skill's servers when a change is to move its folder, and then load it afresh.

        Windows cannot move a folder that a program runs in. The change keeps trying meanwhile.
        """
        while self._loaded.get(name) is skill and name not in paths_on_the_move(store):
            time.sleep(_GIVE_WAY_SECONDS)
        # Not under the guard: whoever holds it may be waiting for that very change.
        for server in skill.servers:
            server.retire()
        with self._guard:
            if self._loaded.get(name) is skill:
                self.registry._put([], withdrawing=self._unload(name))
                try:
                    self.refresh()
                except (SkillError, OSError) as error:
                    report.warn("tool-problem", f"the tools of {name} are not loaded: {error}")
