"""Whether the store and this machine meet each need, and what to do if not."""

import os
import posixpath
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import Option, acting_on, command, shell_command
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import is_among, plugin_of
from skillctl.base.processes import find_program
from skillctl.base.results import Record, internal
from skillctl.engine.needs.detect import SkillNeeds
from skillctl.engine.needs.imports import installed_name
from skillctl.engine.needs.venv import other_version
from skillctl.engine.resolve.siblings import SkillLocation, location_of
from skillctl.engine.upstream.locked import spec_of
from skillctl.formats.needs.model import Need, NeedKind
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import python_name, spell_path, spell_source
from skillctl.store import lookup
from skillctl.store.holdings import holdings
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store

_SYSTEMS = {"macos": "darwin", "mac": "darwin", "osx": "darwin", "windows": "win32", "win": "win32"}
_ANY_SYSTEM = ("all", "any")
_PRINT_PATH = "import os, sys; sys.stdout.buffer.write(os.fsencode(os.pathsep.join(sys.path)))"


class NeedStatus(Record):
    skill: str
    kind: NeedKind
    name: str
    required: bool
    # False for a need that was inferred, and so may be none.
    declared: bool
    met: bool
    # A file, from the skill's folder, and a line: `SKILL.md:12`.
    evidence: str
    # What to do; empty when it is met.
    hint: str
    need: Need = internal()
    # The skill in the store that meets it.
    met_by: str | None = internal(default=None)
    # Whether `--bundle` would mend a path that leads nowhere.
    can_bundle: bool = internal(default=False)
    # For a skill of the same source that is not installed: that source, and what picks it there.
    pick: tuple[str, str] | None = internal(default=None)


def described(
    skill: str,
    need: Need,
    hint: str,
    met_by: str | None,
    can_bundle: bool,
    pick: tuple[str, str] | None,
) -> NeedStatus:
    """Make a need's status. With no hint, it is met."""
    return NeedStatus(
        skill=skill,
        kind=need.kind,
        name=need.name,
        required=need.required,
        met=not hint,
        evidence=f"{need.file}:{need.line}",
        hint=hint,
        declared=need.is_declared,
        need=need,
        met_by=met_by,
        can_bundle=can_bundle,
        pick=pick,
    )


def pip_hint(packages: Sequence[Need]) -> str:
    """Give the command that installs some packages, and say which names are guesses."""
    install = shell_command("pip install", *(each.spelling for each in packages))
    if all(each.is_declared for each in packages):
        return f"For your agent, run {install}."
    if any(each.is_declared for each in packages):
        return f"For your agent, run {install}. Some names are guessed from imports."
    return f"For your agent, run {install}. That is a guess from imports."


class NeedChecker:
    """A store as it is or, with `arriving`, as a change leaves it."""

    def __init__(
        self, store: Store, entries: Mapping[str, Entry], arriving: Mapping[str, Tree] = {}
    ) -> None:
        self._store, self._entries, self._arriving = store, entries, arriving
        self._names = {*store.skill_names(), *arriving}
        self._disabled = store.disabled()
        self._machine = Machine()
        self._provided: dict[str, set[str]] = {}

    def statuses(self, skill_needs: SkillNeeds) -> list[NeedStatus]:
        return [self._status(skill_needs, need) for need in skill_needs.needs]

    def unmet(self, all_needs: Iterable[SkillNeeds]) -> list[NeedStatus]:
        return [
            each for skill_needs in all_needs for each in self.statuses(skill_needs) if not each.met
        ]

    def _status(self, skill_needs: SkillNeeds, need: Need) -> NeedStatus:
        met_by = self._provider(skill_needs, need) if need.kind == "skill" else None
        if need.kind == "skill":
            met = met_by is not None and not is_among(met_by, self._disabled)
            met = met and (not need.path or self._has_path(skill_needs, need))
        elif need.basis == "home":
            path = os.path.expanduser(os.path.expandvars(need.name))
            met = self._store.is_global or os.path.exists(path)
        elif need.kind == "file":
            met = self._has_path(skill_needs, need)
        else:
            met = self._machine.has(need) or self._is_in_environment(skill_needs, need)
        can_bundle = not met and self._can_bundle(skill_needs, need)
        hint = "" if met else self._hint(skill_needs, need, can_bundle)
        location, pick = skill_needs.location, None
        folder = location.folder_of(need) if location and not met else None
        if location and folder and not self._is_known(need.name, location, folder):
            pick = _pick(location, folder)
        return described(skill_needs.name, need, hint, met_by, can_bundle, pick)

    def _is_known(self, name: str, location: SkillLocation, folder: str) -> bool:
        """Whether the store has or hides a sibling, so that installing it is not the way."""
        is_here = name in self._names or name in self._entries or name in self.archived
        is_hidden = not self._store.whitelist.allows(name, location.spec.location)
        return is_here or is_hidden or self.locked_as(location, folder) is not None

    def _is_in_environment(self, skill_needs: SkillNeeds, need: Need) -> bool:
        if need.kind != "python":
            return False
        if skill_needs.name not in self._provided:
            from skillctl.engine.needs.python import provided_to

            self._provided[skill_needs.name] = provided_to(self._store, skill_needs.name)
        names = map(python_name, (need.name, *need.choices))
        return not self._provided[skill_needs.name].isdisjoint(names)

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, entry in self._entries.items():
            names.setdefault(entry.folder, []).append(name)
        return names

    @cached_property
    def _parts(self) -> dict[str, str]:
        """The skills of plugins, by their own names."""
        return {n.partition(":")[2]: n for n in holdings(self._store).folders if plugin_of(n)}

    @cached_property
    def archived(self) -> set[str]:
        return {each.name for each in lookup.archives(self._store)}

    def locked_as(self, location: SkillLocation | None, folder: str | None) -> str | None:
        """The name under which the lock has a source's skill."""
        if location is None or folder is None:
            return None
        names = self._store.whitelist.keep(self._by_path.get(folder, ()))
        same = (n for n in names if same_source(self._entries[n].source, location.spec.location))
        return min(same, key=lambda name: self._entries[name].renamed, default=None)

    def _provider(self, skill_needs: SkillNeeds, need: Need) -> str | None:
        location = skill_needs.location
        folder = location.folder_of(need) if location else None
        name = self.locked_as(location, folder)
        if name in self._names and not self._entries[name].renamed:
            return name
        if need.name in self._names:
            return None if self._rival(skill_needs, need) else need.name
        if need.spelling and self._has_path(skill_needs, need._replace(path=f"../{need.spelling}")):
            return need.spelling.partition("/")[0]
        if part := self._parts.get(need.name):
            return part
        if need.basis == "plugin" or need.spelling:
            return next((name for name in self._names if self._is_from(name, need)), None)
        return None

    def _is_from(self, name: str, need: Need) -> bool:
        """Whether a skill came from the plugin or the whole repository that is needed."""
        entry = self._entries.get(name)
        if entry is None or need.name not in f"{entry.source}/{entry.path}".split("/"):
            return False
        return need.basis == "plugin" or same_source(entry.source, location_of(need.spelling))

    def _rival(self, skill_needs: SkillNeeds, need: Need) -> Entry | None:
        """A skill from elsewhere that only shares the name of the sibling that is meant."""
        entry, location = self._entries.get(need.name), skill_needs.location
        if entry is None or location is None or location.folder_of(need) is None:
            return None
        return None if same_source(entry.source, location.spec.location) else entry

    def _has_path(self, skill_needs: SkillNeeds, need: Need) -> bool:
        if not need.path:
            return False
        skill, _, inner = posixpath.normpath(f"{skill_needs.name}/{need.path}").partition("/")
        if (tree := self._arriving.get(skill)) is not None:
            return not inner or inner in tree or any(p.startswith(f"{inner}/") for p in tree)
        if skill in self._names and os.path.exists(self._store.root / skill / inner):
            return True
        if skill_needs.name in self._entries:
            # Whatever lies at that path outside the store is not the source's file.
            return False
        folder = os.path.realpath(self._store.root / skill_needs.name)
        if skill_needs.location and skill_needs.name in self._arriving:
            folder = os.path.join(skill_needs.location.spec.address, skill_needs.location.folder)
        return os.path.exists(os.path.normpath(os.path.join(folder, need.path)))

    def _can_bundle(self, skill_needs: SkillNeeds, need: Need) -> bool:
        entry = self._entries.get(skill_needs.name)
        if entry is None or entry.bundled or need.target is None or need.basis == "import":
            return False
        return (need.kind == "file" or bool(need.path)) and not is_unshareable(need.target)

    def _hint(self, skill_needs: SkillNeeds, need: Need, can_bundle: bool) -> str:
        if need.kind == "skill":
            return self._skill_hint(skill_needs, need)
        if need.kind == "file":
            return self._file_hint(skill_needs, need, can_bundle)
        if need.kind == "variable":
            return f"Set {need.name} where the agent runs."
        if need.basis == "system":
            return f"It is made for {need.name}, which this system is not."
        if need.kind == "program":
            origin = f" Its author names {need.provider}." if need.provider else ""
            return f"Install {need.name}, and put it on PATH.{origin}"
        if need.basis == "module":
            return "It may be a module of the skill's source. If so, copy it beside the script."
        if need.spelling:
            return pip_hint([need])
        return f"Install the Python package that provides {need.name}; its name may differ."

    def _file_hint(self, skill_needs: SkillNeeds, need: Need, can_bundle: bool) -> str:
        if can_bundle and (location := skill_needs.location):
            name = skill_needs.name if self._entries[skill_needs.name].renamed else None
            return f"Run {self._install(location, location.folder, as_=name, bundle=True)}."
        if need.basis == "home":
            return self._per_user_hint(skill_needs.name, skill_needs.location)
        if need.basis == "import":
            return "It is a module of the source, not a package. Copy it beside the script."
        if need.target is None and skill_needs.location:
            return "It was not found in the source either; add it, or tell the skill's author."
        return "Put it in the skill's folder, and correct the path."

    def _per_user_hint(self, name: str, location: SkillLocation | None) -> str:
        if location:
            source, pick = _pick(location, location.folder)
        elif entry := self._entries.get(name):
            source, pick = spell_source(spec_of(self._store, entry)), entry.folder
        else:
            source, pick = spell_path(str(self._store.root / name)), ""
        with acting_on(lambda: ["-g"]):
            install = command("install", source, s=pick)
        return f"Only a per-user install of {name} has that path; run {install}."

    def _skill_hint(self, skill_needs: SkillNeeds, need: Need) -> str:
        location = skill_needs.location
        folder = location.folder_of(need) if location else None
        locked = self.locked_as(location, folder)
        if not self._store.whitelist.allows(
            need.name, location.spec.location if location else None
        ):
            return "It is outside the whitelist."
        if (off := locked or need.name) in self._disabled:
            return f"It is disabled; run {self._store.command('enable', off)}."
        if locked in self._names and locked != need.name:
            rename = self._store.command("rename", locked, need.name)
            return f"It is installed as {locked}; run {rename}."
        if need.name in self._entries and need.name not in self._names:
            return f"Its folder is missing; run {self._store.command('sync')}."
        if need.name in self._names:
            rival = self._rival(skill_needs, need)
            if rival and location and folder:
                force = self._install(location, folder, force=True)
                return f"A skill from {rival.source} has that name; {force} replaces it."
            return f"The installed {need.name} lacks {need.path}."
        if need.name in self.archived:
            return f"It is archived; run {self._store.command('unarchive', need.name)}."
        if location and folder:
            return f"Run {self._install(location, folder)}."
        if need.source:
            return f"Run {self._store.command('install', need.source)}."
        if need.basis == "plugin":
            return f"It is a plugin; run {self._store.command('install MARKETPLACE', s=need.name)}."
        install = self._store.command("install SOURCE", s=need.name)
        return f"Find where it comes from, and run {install}."

    def _install(self, location: SkillLocation, folder: str, **options: Option) -> str:
        source, pick = _pick(location, folder)
        return self._store.command("install", source, s=pick, **options)


def _pick(location: SkillLocation, folder: str) -> tuple[str, str]:
    """Give the source and the --skill that install a folder."""
    name = folder.rpartition("/")[2]
    is_unique = location.siblings.by_name.get(name) == [folder]
    return spell_source(location.spec), name if is_unique else folder or "."


class Machine:
    def __init__(self) -> None:
        self._programs: dict[str, bool] = {}

    def has(self, need: Need) -> bool:
        choices = need.choices or (need.name,)
        if need.kind == "variable":
            return bool(os.environ.get(need.name))
        if need.kind == "python":
            is_there = any(python_name(each) in self._packages for each in (need.name, *choices))
            return is_there and not (need.is_declared and other_version(need.spelling, self._path))
        if need.basis == "system":
            systems = (_SYSTEMS.get(each.lower(), each.lower()) for each in choices)
            return any(each in _ANY_SYSTEM or sys.platform.startswith(each) for each in systems)
        return any(map(self._has_program, choices))

    def _has_program(self, name: str) -> bool:
        if name not in self._programs:
            self._programs[name] = shutil.which(name) is not None
        return self._programs[name]

    @cached_property
    def _path(self) -> list[str]:
        return _import_path()

    @cached_property
    def _packages(self) -> set[str]:
        """The names of modules and of distributions, as the import path lists them."""
        names: set[str] = set()
        for folder in filter(None, self._path):
            with suppress(OSError):
                names.update(map(installed_name, os.listdir(folder)))
        return names


def _import_path() -> list[str]:
    """Ask the Python that an agent would start, since skillctl often has one of its own."""
    python = find_program("python3") or find_program("python")
    if python is None or os.path.dirname(python) == os.path.dirname(sys.executable):
        return sys.path[1:]
    import subprocess

    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            [python, "-c", _PRINT_PATH],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
            check=True,
        )
        return os.fsdecode(done.stdout).split(os.pathsep)
    return sys.path[1:]
