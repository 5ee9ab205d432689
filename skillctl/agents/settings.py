"""An agent's own variables and settings: its folders, the skills that are off, and its room."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within, read_regular
from skillctl.base.names import is_passable
from skillctl.base.userdirs import git_root
from skillctl.formats import jsontext
from skillctl.formats.encoding import decode
from skillctl.store.agents import Agent

_Kind = TypeVar("_Kind")
_DENIAL = re.compile(r"Skill\((.+?)(?: \*)?\)")
# How each agent marks a folder as trusted.
_TRUST_MARKS = (("hasTrustDialogAccepted", True), ("trust_level", "trusted"))


class AgentSettings:
    """For an agent that starts in `project`. With None, only what is per-user counts."""

    def __init__(self, agent: Agent, project: Path | None) -> None:
        self.agent, self.project = agent, project

    def fixed_folders(self) -> Iterator[tuple[Path, bool]]:
        """Yield the folders that need no settings, each with whether it is the project's."""
        agent, project = self.agent, self.project
        set_aside = [each for name, each in agent.ignores.items() if _is_set(name)]
        projects = [project] if project else []
        if project and agent.reads_parents and self.top:
            projects += [each for each in project.parents if each.is_relative_to(self.top)]
        for folder in agent.reads:
            if not any(folder in each for each in set_aside):
                yield from self._places(folder, projects)

    @cached_property
    def top(self) -> Path | None:
        """The top of the project's repository."""
        return git_root(self.project) if self.project else None

    def _places(self, spelled: str, projects: list[Path]) -> Iterator[tuple[Path, bool]]:
        if spelled.startswith("~"):
            yield self.agent.per_user(spelled), False
        elif spelled.startswith("$"):
            variable, _, below = spelled[1:].partition("/")
            for each in filter(None, os.environ.get(variable, "").split(",")):
                yield Path(os.path.abspath(each), below), False
        elif not spelled.startswith("/"):
            yield from ((each / spelled, True) for each in projects)
        elif projects and self.top:
            yield self.top / spelled[1:], True

    def folders(self) -> Iterator[tuple[Path, bool]]:
        """Yield all the folders that it reads, the one that wins first."""
        yield from self.fixed_folders()
        for _, added in self.values(self.agent.settings.folders):
            if isinstance(added, list):
                start = self.project or Path.home()
                for each in filter(is_passable, map(str, added)):
                    yield start / os.path.expanduser(each), False

    def switch(self, name: str, folder: str, *, is_in_plugin: bool) -> tuple[str, Path] | None:
        """Give what the settings say of a skill, such as "off", and the file that says so."""
        if not self._files:
            return None
        spec = self.agent.settings
        case = str.lower if spec.ignores_case else str
        found = None
        if self.agent.plugins.obeys_switches or not is_in_plugin:
            for file, pattern, value in self._switches:
                if os.path.isabs(pattern):
                    applies = pattern == os.path.realpath(folder)
                else:
                    applies = fnmatchcase(case(name), case(pattern))
                if applies:
                    found = str(value), file
        for key, value in spec.enabled.items():
            if off := self.off_in(key):
                found = value, off
        if found and found[0] in ("off", "deny", "user-invocable-only"):
            return found
        for file, rules in self.values(spec.denials):
            for rule in map(str, as_kind(list, rules)):
                if rule == "Skill":
                    return "user-invocable-only", file
                if (denied := _DENIAL.fullmatch(rule)) and fnmatchcase(name, denied[1]):
                    found = "blocked", file
        return found

    @cached_property
    def _switches(self) -> list[tuple[Path, str, Any]]:
        return [
            (file, pattern, value)
            for key in self.agent.settings.switches
            for file, values in self.values(key)
            for pattern, value in _as_patterns(values)
        ]

    def off_in(self, key: str) -> Path | None:
        """Give the file by which a key is false."""
        return next((file for file, value in self.values(key)[-1:] if not value), None)

    @cached_property
    def trusts_project(self) -> bool:
        """Whether it reads the project's loose skills."""
        return self.agent.settings.trust_gates != "skills" or self.is_trusted

    @cached_property
    def is_trusted(self) -> bool:
        agent, spec, project = self.agent, self.agent.settings, self.project
        if not (spec.trust_file and project):
            return True
        if (forced := os.environ.get(spec.trust_variable)) in ("true", "false"):
            return forced == "true"
        # A project cannot declare itself trusted.
        user_file = agent.per_user(spec.files[0])
        if lookup(read_document(user_file), spec.trust_enabled) is False:
            return True
        # It moves with the settings, also where it otherwise lies beside their folder.
        is_moved = os.environ.get(agent.home_variable)
        file = agent.per_user(spec.trust_file)
        document = read_document(user_file.with_name(file.name) if is_moved else file)
        rules = lookup(document, spec.trust_key) if spec.trust_key else document
        if not isinstance(rules, dict):
            rules = dict.fromkeys(map(str, as_kind(list, rules)))
        covering = [
            path
            for path, level in rules.items()
            if is_passable(path)
            and is_within(project, os.path.dirname(path) if level == "TRUST_PARENT" else path)
            and (spec.trust_descends or is_within(path, self.top or project))
        ]
        if spec.trust_descends:
            return bool(covering) and rules[max(covering, key=len)] != "DO_NOT_TRUST"
        return any(lookup(rules[p], key) == mark for p in covering for key, mark in _TRUST_MARKS)

    def room_size(self) -> int:
        room = self.agent.room
        assert room is not None
        if (chosen := os.environ.get(room.variable, "")).isdecimal():
            return int(chosen)
        model = os.environ.get(room.model_variable) or str(self.last("model"))
        size = next((size for word, size in room.by_model.items() if word in model), room.size)
        share = self.last(room.share_setting)
        if isinstance(share, int | float):
            # JSON reads 1e999 as infinity.
            with suppress(OverflowError):
                return round(size * share * 100)
        return as_kind(int, self.last(room.size_setting)) or size

    def last(self, key: str) -> Any:
        return next((value for _, value in reversed(self.values(key))), None)

    def values(self, key: str) -> list[tuple[Path, Any]]:
        is_per_user = key in self.agent.settings.per_user_keys
        files = (
            f for f, is_in_project in self._files.items() if not (is_in_project and is_per_user)
        )
        values = ((file, lookup(self.documents[file], key)) for file in files)
        return [(file, value) for file, value in values if value is not None]

    @cached_property
    def _files(self) -> dict[Path, bool]:
        spec = self.agent.settings
        projects = [self.project] if self.project else []
        places = [place for each in spec.files for place in self._places(each, projects)]
        return {
            file: is_in_project
            for file, is_in_project in places
            if os.path.exists(file)
            and (not is_in_project or spec.trust_gates == "plugins" or self.is_trusted)
        }

    @cached_property
    def documents(self) -> dict[Path, Mapping[str, Any]]:
        return {file: read_document(file) for file in self._files}


def as_kind(kind: type[_Kind], value: object) -> _Kind:
    """Give a value of an agent's file, or an empty one if it is of another type."""
    return value if isinstance(value, kind) else kind()


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")


def read_document(file: Path) -> Mapping[str, Any]:
    if not os.path.exists(file):
        return {}
    import tomllib

    try:
        content = read_regular(file, limits.INDEX)
        if file.suffix == ".toml" or not content.strip():
            return tomllib.loads(decode(content).text)
        return jsontext.parse_object(content, numbers_as_text=False)[0]
    except (OSError, SkillError, ValueError, RecursionError):
        message = f"{report.short_path(file)} cannot be read, so its settings were not counted"
        report.warn("ignored-file", message)
        return {}


def lookup(value: Any, dotted_key: str) -> Any:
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
