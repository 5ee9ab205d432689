"""skillctl.lock: for each installed skill, what was asked for and what that gave."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular
from skillctl.base.hints import command
from skillctl.base.names import fold, is_folder_name, is_source_path
from skillctl.base.report import short_path
from skillctl.formats.encoding import decode
from skillctl.store import versions
from skillctl.store.versions import DIGEST

_COMMIT = re.compile(r"[0-9a-f]{40}")
_CONFLICT = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)


class Entry(NamedTuple):
    source: str
    ref: str | None
    # The skill's folder in the source; "." is its root.
    path: str
    commit: str | None
    # Of the pristine upstream tree.
    digest: str
    # Whether the name inside the skill is set to the entry's name.
    renamed: bool = False
    renamed_digest: str | None = None
    # Whether it came only because another skill required it.
    dependency: bool = False
    # The paths in the source that were bundled into it. The digests are then of the bundle.
    bundled: tuple[str, ...] = ()
    # Which rules re-aimed its paths; see `formats/needs/paths.py`.
    bundle_rules: int = 1
    # Maps the digest of a bundle, or of a plugin less some skills, to that of the source's own.
    unbundled: Mapping[str, str] = {}
    # Its path before the source renamed it, by which teammates' stores know it again.
    former_path: str | None = None
    # The tag that chose the commit, by its name or through a range.
    tag: str | None = None
    # For a whole plugin: the skills that were left out, and what it needs of a marketplace's entry.
    plugin: bool = False
    without: tuple[str, ...] = ()
    listing: Mapping[str, Any] = {}
    # Keys that a later skillctl, or a person, has added. They survive a rewrite.
    unknown: Mapping[str, Any] = {}

    @property
    def folder(self) -> str:
        return "" if self.path == "." else self.path

    @property
    def expected_digest(self) -> str | None:
        """The digest of the untouched skill as it stands in the store."""
        return self.renamed_digest if self.renamed else self.digest

    def to_json(self) -> dict[str, Any]:
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value, default in zip(_KNOWN_KEYS, self, _DEFAULTS, strict=False)
            if value != default
        } | dict(self.unknown)

    @classmethod
    def from_json(cls, data: Any) -> "Entry":
        """Read an entry, or raise ValueError with the name of the wrong field."""
        if not isinstance(data, dict):
            raise ValueError("is not an object")
        fields: dict[str, Any] = {"ref": None, "path": ".", "commit": None}
        for key, value in ({"source": None, "digest": None} | data).items():
            if key in _CHECKS and not _CHECKS[key](value):
                raise ValueError(f"has no valid {key}")
            if key not in _TYPES:
                fields.setdefault("unknown", {})[key] = value
            elif value:
                fields[key] = _TYPES[key](value)
        return cls(**fields)


_KNOWN_KEYS = Entry._fields[:-1]
_DEFAULTS = [Entry._field_defaults.get(key, ...) for key in _KNOWN_KEYS]
# Texts are interned: thousands of entries may have one source, and each is also in placed.json.
_TYPES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_KNOWN_KEYS, intern),
    **dict.fromkeys(("renamed", "dependency", "plugin"), bool),
    **dict.fromkeys(("bundled", "without"), tuple),
    **dict.fromkeys(("unbundled", "listing"), dict),
    "bundle_rules": int,
}


def _is_path(value: object) -> bool:
    return isinstance(value, str) and is_source_path(value)


def _matches(pattern: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and bool(pattern.fullmatch(value))


# For each key of an entry, whether a value is valid.
_CHECKS: dict[str, Callable[[Any], object]] = {
    "bundled": lambda paths: not paths or (isinstance(paths, list) and all(map(_is_path, paths))),
    "bundle_rules": lambda rules: rules in (None, 1, 2, 3),
    "unbundled": lambda digests: (
        digests is None
        or (isinstance(digests, dict) and all(_matches(DIGEST, each) for each in digests.values()))
    ),
    "source": lambda source: source and isinstance(source, str),
    "ref": lambda ref: ref is None or isinstance(ref, str),
    "path": lambda path: not path or path == "." or _is_path(path),
    "former_path": lambda path: path is None or isinstance(path, str),
    "tag": lambda tag: tag is None or isinstance(tag, str),
    "without": lambda names: not names or (isinstance(names, list) and all(map(_is_path, names))),
    "listing": lambda fields: fields is None or isinstance(fields, dict),
    "commit": lambda commit: commit is None or _matches(_COMMIT, commit),
    "digest": lambda digest: _matches(DIGEST, digest),
    "renamed_digest": lambda digest: digest is None or _matches(DIGEST, digest),
}


@dataclass
class Lock:
    skills: dict[str, Entry] = field(default_factory=dict)
    # Agent id to "link" or "copy".
    agents: dict[str, str] = field(default_factory=dict)
    # Top-level keys that this version does not know.
    unknown: dict[str, Any] = field(default_factory=dict)

    def copy(self) -> "Lock":
        return Lock(dict(self.skills), dict(self.agents), self.unknown)

    def dump(self) -> bytes:
        """Write it sorted, one field a line and with no times, so that git merges it well."""
        document = {
            "version": versions.LOCK,
            "agents": dict(sorted(self.agents.items())),
            "skills": {name: self.skills[name].to_json() for name in sorted(self.skills)},
            **self.unknown,
        }
        text = json.dumps(document, indent=2, ensure_ascii=False)
        return f"{text}\n".encode(errors="backslashreplace")


def read_lock(path: Path, moved_to: Path | None = None) -> Lock:
    """Read the lock. An absent one is empty; a damaged one is an error, and never overwritten."""
    try:
        content = read_regular(moved_to or path, limits.LOCK)
    except (FileNotFoundError, NotADirectoryError):
        return Lock()
    return _parsed(content, path).copy()


@lru_cache(maxsize=2)
def _parsed(content: bytes, path: Path) -> Lock:
    """Parse a lock once, though a command reads it several times."""
    return parse_lock(decode(content).text, path)


def parse_lock(text: str, path: Path) -> Lock:
    if ("<<<<<<<" in text or ">>>>>>>" in text) and _CONFLICT.search(text):
        raise SkillError(
            "lock-conflict",
            f"{short_path(path)} holds merge-conflict markers",
            f"{command('doctor --fix')} merges the entries; then run {command('sync')}.",
        )
    try:
        return _parse(versions.load(text, path, versions.LOCK), path)
    except (ValueError, RecursionError) as error:
        cause = f"it is not valid JSON ({error})" if type(error) is not ValueError else error
        raise SkillError(
            "invalid-lock",
            f"cannot read {short_path(path)}: {cause}",
            "Correct it, or restore it with git.",
        ) from error


def parse_agents(agents: Any) -> dict[str, str]:
    if not isinstance(agents, dict) or any(
        mode not in ("link", "copy") for mode in agents.values()
    ):
        raise ValueError('each of its agents must be "link" or "copy"')
    return agents


def _parse(document: Any, path: Path) -> Lock:
    if not isinstance(document.get("skills"), dict):
        raise ValueError("it has no object of skills")
    unknown = {k: v for k, v in document.items() if k not in ("version", "agents", "skills")}
    lock = Lock({}, parse_agents(document.get("agents") or {}), unknown)
    seen = set()
    for name, data in document["skills"].items():
        if not is_folder_name(name) or name == path.name or fold(name) in seen:
            raise ValueError(f"'{name}' is not a valid skill name, or clashes with another")
        seen.add(fold(name))
        try:
            lock.skills[name] = Entry.from_json(data)
        except ValueError as error:
            raise ValueError(f"the entry '{name}' {error}") from None
    return lock
