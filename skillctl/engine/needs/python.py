"""The Python packages of a skill's scripts, and the command that would add the missing ones."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import own_place, replacing
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import plain_command
from skillctl.base.ignored import is_unshareable, never_watched
from skillctl.engine.needs import venv
from skillctl.formats.needs import python
from skillctl.formats.needs.model import Need
from skillctl.formats.needs.requirements import (
    Declaration,
    asked_for,
    checked,
    declaration_of,
    name_of,
    without_secrets,
)
from skillctl.formats.source.spec import python_name
from skillctl.store import versions
from skillctl.store.config import read_config
from skillctl.store.files import stored_tree
from skillctl.store.layout import CONFIG
from skillctl.store.lookup import live_entry
from skillctl.store.records import identity_of
from skillctl.store.store import Store


class SkillPackages:
    """The Python packages that one skill declares, or that were added to it."""

    def __init__(self, store: Store, name: str, folder: StrPath | None = None) -> None:
        """`folder` is where to read the skill, if that is a copy."""
        self.store, self.name = store, name
        self._folder = folder or store.root / name
        entry = live_entry(store, name)
        source = entry.source if entry else None
        # It follows a rename, and does not pass to a stranger's skill of the same name.
        key = userdirs.key_for(store.root.resolve(), source, identity_of(store, name))
        self._record = userdirs.state_dir() / "packages" / f"{key}.json"

    @cached_property
    def tree(self) -> Tree:
        def is_skipped(path: str) -> bool:
            is_readable = os.access(os.path.join(self._folder, path), os.R_OK)
            return is_unshareable(path) or never_watched(path) or not is_readable

        return stored_tree(self.store, self._folder, is_skipped)

    @cached_property
    def needs(self) -> list[Need]:
        """Its needs, read with its source if that is cached: a module there is no package."""
        from skillctl.engine.needs.installed import stored_needs

        with stored_needs(self.store) as stored:
            return stored.skill_needs(self.name, self.tree).needs

    @cached_property
    def declaration(self) -> Declaration:
        return declaration_of(self.tree)

    @cached_property
    def saved(self) -> list[str]:
        """What skillctl.toml adds, as it is written there."""
        try:
            return list(read_config(self.store.root).packages.get(self.name, ()))
        except SkillError as error:
            report.warn("ignored-file", f"{error.message}; its packages are left out")
            return []

    @cached_property
    def added(self) -> list[str]:
        """What the user has added on this machine."""
        return versions.read_record(self._record, versions.PACKAGES, _added) or []

    @property
    def was_installed(self) -> bool:
        return self._record.exists()

    def change(self, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
        """Add and drop packages of the user's. It is for this object alone, until `remember`."""
        self.added = changed(self.added, asked_for(list(add)), drop)

    def remember(self) -> None:
        self._record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self._record, own_place) as file:
            file.write(versions.dump(versions.PACKAGES, skill=self.name, added=self.added))

    @property
    def requirements(self) -> list[str]:
        saved, _ = self._checked_saved()
        return sorted({*self.declaration.requirements, *changed(saved, self.added)})

    @property
    def _refused(self) -> list[str]:
        _, refused = self._checked_saved()
        return self.declaration.refused + refused

    def _checked_saved(self) -> tuple[list[str], list[str]]:
        """Sort the saved packages into those for this machine, and those that are refused."""
        wanted, refused = [], []
        for each in self.saved:
            try:
                wanted.append(checked(each))
            except ValueError as reason:
                refused.append(f"'{without_secrets(each)[:100]}' ({CONFIG}) is {reason}")
        return list(filter(None, wanted)), refused

    def environment(self) -> Path | None:
        """Find its environment, if that has been built."""
        if venv.venvs_dir().is_dir() and self.requirements and not self._refused:
            place = venv.place_of(self.requirements)
            return place if venv.is_built(place) else None
        return None

    def check(self) -> None:
        """Refuse a declaration that would tell the installer what to do, or where to go."""
        if refused := self._refused:
            rest = f"; and {len(refused) - 5:,} more" if len(refused) > 5 else ""
            raise SkillError(
                "invalid-requirement",
                f"only names and versions are installed, and {'; '.join(refused[:5])}{rest}",
                "Take that out of the file, and add what it stood for with --with.",
            )

    def build(self, *, allow_builds: bool) -> bool:
        """Build its environment. Returns false if it was there, or if it needs none."""
        self.check()
        for file, wanted in self.declaration.other_python.items():
            message = f"{file} of {self.name} wants Python {wanted}, but gets skillctl's own"
            report.warn("odd-content", message)
        requirements = self.requirements
        return bool(requirements) and venv.build(requirements, allow_builds=allow_builds)

    def provided(self) -> set[str]:
        """List the modules and distributions that its environment has, if it has one."""
        environment = self.environment()
        return venv.names_in(environment) if environment else set()


def changed(listed: Iterable[str], add: Sequence[str], drop: Iterable[str] = ()) -> list[str]:
    """Add and drop requirements. A new one replaces any other of its package."""
    leaving = set(map(name_of, (*add, *drop)))
    return [*(each for each in listed if name_of(each) not in leaving), *add]


def _added(record: Any) -> list[str]:
    return asked_for(list(record["added"]))


def provided_to(store: Store, name: str) -> set[str]:
    """List what a skill's environment has. It costs nothing while there are no environments."""
    with suppress(SkillError, OSError):
        if venv.venvs_dir().is_dir():
            return SkillPackages(store, name).provided()
    return set()


def install_command(packages: SkillPackages, more: Sequence[str] = ()) -> str:
    # Or other copies of the store would go on without them.
    save = bool(more and packages.saved)
    return packages.store.command("deps", packages.name, install=True, with_=more, save=save)


def for_imports(packages: SkillPackages) -> str:
    """Say how to install what a skill's scripts need and do not get, if anything."""
    lacking = [each for each in _lacking(packages) if each.required]
    unbuilt = [] if packages.environment() else packages.requirements
    if unbuilt:
        # An unknown module is most likely in one of those packages.
        lacking = [each for each in lacking if each.spelling]
    names = [*map(name_of, unbuilt), *(each.name for each in lacking)]
    if not names:
        return ""
    how = _how_to_add(packages, lacking)
    run = plain_command("run")
    return f"If you use {run}, {packages.name} needs {report.some(names)} there too. {how}"


def for_failed_import(packages: SkillPackages, modules: list[str], once: Sequence[str]) -> str:
    """Say how to add the last of the modules that a script could not import.

    The command also has the other packages that the skill is known to need, and `once`, those
    that were given for one run, since an environment holds nothing that it was not asked for.
    """
    not_packages = {*sys.stdlib_module_names, *python.own_modules(packages.tree)}
    not_packages.update(
        name
        for e in packages.needs
        if e.kind == "file" or e.basis == "module"
        for name in e.choices
    )
    # `a.b` is missing from a package that is there, unless it is known for a package of its own.
    modules = [
        each
        for each in modules
        if each not in not_packages
        and ("." not in each or python.package_of(each) in python.known_packages())
    ]
    if not modules:
        return ""
    module = modules[-1]
    lacking = _lacking(packages)
    failed = [e for e in lacking if any(f"{c}.".startswith(f"{module}.") for c in e.choices)]
    name = python.package_of(module)
    if not failed and name not in map(name_of, packages.requirements):
        spelling = name if name in python.known_packages() else ""
        failed = [Need("python", name, True, "", 0, spelling=spelling)]
    if packages.declaration.requirements and not packages.environment():
        # An unknown module is most likely in one of the declared packages.
        failed = [each for each in failed if each.spelling]
    wanted = [*failed, *(each for each in lacking if each.required and each.spelling)]
    if not wanted and packages.environment():
        return ""
    return f"The script could not import {module}. {_how_to_add(packages, wanted, once)}"


def _lacking(packages: SkillPackages) -> list[Need]:
    """Find the packages that a skill imports or mentions, and that it does not get."""
    has = {*packages.provided(), *map(name_of, packages.requirements)}
    return [
        each
        for each in packages.needs
        if each.kind == "python" and (each.spelling or each.basis == "import")
        if has.isdisjoint(map(python_name, (each.name, *each.choices)))
    ]


def _how_to_add(packages: SkillPackages, needs: list[Need], once: Sequence[str] = ()) -> str:
    spellings = {name_of(e.name): e.spelling or python_name(e.name) for e in needs}
    command = install_command(packages, [*once, *sorted(spellings.values())])
    guessed = sorted({python_name(each.name) for each in needs if not each.spelling})
    if not guessed:
        return f"Run {command}."
    right = "are the right packages" if len(guessed) > 1 else "is the right package"
    return f"Check that {report.some(guessed)} {right}, which is only a guess, and run {command}."
