"""One version of one skill's tools: its tools.py and its MCP servers, loaded together."""

import json
import os
from collections.abc import Callable
from dataclasses import replace

from skillctl.base.errors import SkillError
from skillctl.engine.trust import TOOLS_PY
from skillctl.formats.mcpconfig import MCP_JSON, read_servers
from skillctl.runtime.events import EventBus
from skillctl.runtime.tools import importer
from skillctl.runtime.tools.mcp_client import ChildServer
from skillctl.runtime.tools.meta import SkillMeta, ToolOrigin, accepted_names, describe


class LoadedVersion:
    def __init__(self, skill: str, folder: str, owner: EventBus) -> None:
        self._skill, self._folder = skill, folder
        self.origin = ToolOrigin(owner, folder)
        self.tools: list[SkillMeta] = []
        # What failed to load, and which of the skill's two files were at fault themselves.
        self.faults: list[str] = []
        self.broken_files: set[str] = set()
        self._package = importer.new_package_name()
        self.servers: list[ChildServer] = []

    def load(self, sources: dict[str, bytes], wants_server: Callable[[str], bool]) -> None:
        """Load the skill from its Python files and mcp.json, as they were when it was judged."""
        if TOOLS_PY in sources:
            self._import(sources)
        if MCP_JSON in sources:
            self._start_servers(sources[MCP_JSON], wants_server)

    def stop_servers(self) -> None:
        for server in self.servers:
            server.stop()

    def unload(self) -> None:
        importer.forget(self._package)
        self.stop_servers()

    def _import(self, sources: dict[str, bytes]) -> None:
        try:
            found = importer.import_tools(self._skill, self._folder, self._package, sources)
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
                self.servers.append(server := ChildServer(config, os.path.realpath(self._folder)))
                try:
                    found += server.tools(self._skill)
                except SkillError as error:
                    self._note(error)
        names = accepted_names((meta.name for meta in found), longest=None)
        self.tools += [replace(meta, name=names[meta.name]) for meta in found]

    def _note(self, error: SkillError) -> None:
        self.faults.append(f"{self._skill}: {error.message}. {error.hint}")
