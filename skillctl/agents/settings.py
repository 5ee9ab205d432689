"""An agent's own variables and settings: its folders, the skills that are off, and its room."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within, read_regular
from skillctl.base.names import is_passable
from skillctl.base.userdirs import git_root
from skillctl.formats import jsontext
from skillctl.formats.encoding import decode
from skillctl.store.agents import Agent

_STATES = {"off": "refused", "deny": "refused", "user-invocable-only": "manual"}


class AgentSettings:
    """For an agent that starts in `project`. With None, only what is per-user counts."""

    def __init__(self, agent: Agent, project: Path | None) -> None:
        self.agent, self._project = agent, project

    def fixed_folders(self) -> Iterator[tuple[Path, bool]]:
        """Yield the folders that need no settings, each with whether it is the project's."""
        agent, project = self.agent, self._project
        set_aside = [each for name, each in agent.ignores.items() if _is_set(name)]
        projects = [project] if project else []
        if project and agent.reads_parents and (top := git_root(project)):
            projects += [each for each in project.parents if each.is_relative_to(top)]
        for folder in agent.reads:
            if any(folder in each for each in set_aside):
                continue
            if folder.startswith("~"):
                yield agent.per_user(folder), False
            elif folder.startswith("$"):
                variable, _, below = folder[1:].partition("/")
                for each in filter(None, os.environ.get(variable, "").split(",")):
                    yield Path(os.path.abspath(each), below), False
            else:
                yield from ((each / folder, True) for each in projects)

    def folders(self) -> Iterator[tuple[Path, bool]]:
        """Yield all the folders that it reads, the one that wins first."""
        yield from self.fixed_folders()
        for _, added in self._values(self.agent.settings.folders):
            if isinstance(added, list):
                start = self._project or Path.home()
                for each in filter(is_passable, map(str, added)):
                    yield start / os.path.expanduser(each), False

    def switch(self, name: str, folder: str) -> tuple[str, Path] | None:
        """Give the state that the settings put a skill in, and the file that does so."""
        found = None
        for file, pattern, state in self._switches:
            if os.path.isabs(pattern):
                applies = pattern == os.path.realpath(folder)
            else:
                applies = fnmatchcase(name, pattern)
            if applies:
                found = (state, file) if state else None
        return found

    @cached_property
    def _switches(self) -> list[tuple[Path, str, str | None]]:
        spec = self.agent.settings
        switches = [
            (file, pattern, _STATES.get(str(value)))
            for file, values in self._values(spec.switches)
            for pattern, value in _as_patterns(values)
        ]
        if enabled := self._values(spec.enabled):
            file, is_enabled = enabled[-1]
            if not is_enabled:
                switches.append((file, "*", "refused"))
        return switches

    @cached_property
    def trusts_project(self) -> bool:
        spec, project = self.agent.settings, self._project
        if not (spec.trust_file and project):
            return True
        if (forced := os.environ.get(spec.trust_variable)) in ("true", "false"):
            return forced == "true"
        # A project cannot declare itself trusted.
        if _lookup(_read(self.agent.per_user(spec.files[0])), spec.trust_enabled) is False:
            return True
        rules = _read(self.agent.per_user(spec.trust_file))
        covering = [
            path
            for path, level in rules.items()
            if is_passable(path)
            and is_within(project, os.path.dirname(path) if level == "TRUST_PARENT" else path)
        ]
        return bool(covering) and rules[max(covering, key=len)] != "DO_NOT_TRUST"

    def room_size(self) -> int:
        room = self.agent.room
        assert room is not None
        if (chosen := os.environ.get(room.variable, "")).isdecimal():
            return int(chosen)
        model = os.environ.get(room.model_variable) or str(self._last("model"))
        size = next((size for word, size in room.by_model.items() if word in model), room.size)
        share = self._last(room.share_setting)
        if isinstance(share, int | float):
            # JSON reads 1e999 as infinity.
            with suppress(OverflowError):
                return round(size * share * 100)
        return size

    def _last(self, key: str) -> Any:
        return next((value for _, value in reversed(self._values(key))), None)

    def _values(self, key: str) -> list[tuple[Path, Any]]:
        values = ((file, _lookup(document, key)) for file, document in self.documents.items())
        return [(file, value) for file, value in values if value is not None]

    @cached_property
    def documents(self) -> dict[Path, Mapping[str, Any]]:
        files = []
        for each in self.agent.settings.files:
            if each.startswith("~"):
                files.append(self.agent.per_user(each))
            elif self._project and self.trusts_project:
                files.append(self._project / each)
        return {file: _read(file) for file in files}


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")


def _read(file: Path) -> Mapping[str, Any]:
    if not os.path.exists(file):
        return {}
    import tomllib

    try:
        content = read_regular(file, limits.HEADER_FILE)
        if file.suffix == ".toml" or not content.strip():
            return tomllib.loads(decode(content).text)
        return jsontext.parse_object(content, numbers_as_text=False)[0]
    except (OSError, SkillError, ValueError, RecursionError):
        message = f"{report.short_path(file)} cannot be read, so its settings were not counted"
        report.warn("ignored-file", message)
        return {}


def _lookup(value: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _as_patterns(switches: Any) -> Iterator[tuple[str, Any]]:
    """Read one value for all, a value for each pattern, or a list of names or of Codex's tables."""
    if isinstance(switches, dict):
        yield from switches.items()
    elif isinstance(switches, str):
        yield "*", switches
    elif isinstance(switches, list):
        for each in switches:
            if not isinstance(each, dict):
                yield str(each), "off"
                continue
            skill = str(each.get("name", ""))
            if "path" in each:
                path = str(each["path"])
                if not is_passable(path):
                    continue
                skill = os.path.dirname(os.path.realpath(os.path.expanduser(path)))
            yield skill, "on" if each.get("enabled", True) else "off"
