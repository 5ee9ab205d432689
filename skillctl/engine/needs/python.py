"""The Python packages of a skill's scripts."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.delete import own_place, replacing
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import shell_command
from skillctl.base.ignored import is_unshareable, never_watched
from skillctl.engine.needs import venv
from skillctl.engine.needs.requirements import (
    Declaration,
    asked_for,
    checked,
    declaration_of,
    name_of,
    without_secrets,
)
from skillctl.store import versions
from skillctl.store.config import read_config
from skillctl.store.files import stored_tree
from skillctl.store.holdings import folder_of
from skillctl.store.layout import CONFIG
from skillctl.store.lookup import live_entry
from skillctl.store.records import identity_of
from skillctl.store.store import Store


class SkillPackages:
    """The Python packages that one skill declares, or that were added to it."""

    def __init__(self, store: Store, name: str, folder: StrPath | None = None) -> None:
        """`folder` is where to read the skill, if that is a copy."""
        self.store, self.name = store, name
        self._folder = folder or folder_of(store, name)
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

    def check_versions(self, script: str) -> None:
        """Refuse to run a script on a Python, or on a package, that is declared not to suit it."""
        # What another script declares in itself does not bind this one.
        lists = {p: node for p, node in self.tree.items() if p.endswith((".txt", ".toml"))}
        own = {"script.py": self.tree[script]} if script in self.tree else {}
        declared = declaration_of(lists | own)
        for wanted in declared.other_python.values():
            message = f"{script} wants Python {wanted}, and skillctl's is {sys.version.split()[0]}"
            how = shell_command("uv tool install --force --python", wanted, ".")
            raise SkillError("no-environment", message, f"In skillctl's source folder, run {how}.")
        if self.environment():
            return
        for each in changed(declared.requirements, [*self._checked_saved()[0], *self.added]):
            if version := venv.other_version(each, sys.path):
                message = f"{script} wants {each}, and would get {version}"
                raise SkillError("no-environment", message, f"Run {install_command(self)}.")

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
    with suppress(OSError), ignoring("limit", "invalid-lock", "lock-conflict"):
        if venv.venvs_dir().is_dir():
            return SkillPackages(store, name).provided()
    return set()


def install_command(packages: SkillPackages, more: Sequence[str] = ()) -> str:
    # Or other copies of the store would go on without them.
    save = bool(more and packages.saved)
    return packages.store.command("deps", packages.name, install=True, with_=more, save=save)
