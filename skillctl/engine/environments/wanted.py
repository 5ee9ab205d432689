"""The packages that one skill's scripts get: those that it declares, and those the user added."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.deleting import own_place, replacing
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.nodes import Tree
from skillctl.base.ignored import is_unshareable, never_watched
from skillctl.engine.environments import building
from skillctl.formats.needs.requirements import Declaration, asked_for, declaration_of, name_of
from skillctl.store import versions
from skillctl.store.files import stored_tree
from skillctl.store.identities import identity_of
from skillctl.store.layout import Store
from skillctl.store.lookup import live_entry


class SkillPackages:
    """`folder` is where to read the skill, if that is a copy."""

    def __init__(self, store: Store, name: str, folder: StrPath | None = None) -> None:
        self.store, self.name = store, name
        self._folder = folder or store.root / name
        entry = live_entry(store, name)
        # It follows a rename, and does not pass to a stranger's skill of the same name.
        key = userdirs.key_for(
            store.root.resolve(), entry and entry.source, identity_of(store, name)
        )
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
    def added(self) -> list[str]:
        """What the user has added on this machine."""
        try:
            record = versions.read_document(self._record, versions.PACKAGES)
            return asked_for(list(record["added"]))
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            report.warn("ignored-file", f"{self._record} is damaged, and was ignored")
            return []

    @property
    def was_installed(self) -> bool:
        return self._record.exists()

    def change(self, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
        """Add and drop packages of the user's. It is for this object alone, until `remember`."""
        new = asked_for(list(add))
        leaving = set(map(name_of, (*new, *drop)))
        self.added = [*(each for each in self.added if name_of(each) not in leaving), *new]

    def remember(self) -> None:
        self._record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        record = {"version": versions.PACKAGES, "skill": self.name, "added": self.added}
        with replacing(self._record, own_place) as file:
            file.write(json.dumps(record, indent=2).encode())

    @property
    def requirements(self) -> list[str]:
        return sorted({*self.declaration.requirements, *self.added})

    def environment(self) -> Path | None:
        """Find its environment, if that has been built."""
        if building.shelf().is_dir() and self.requirements and not self.declaration.refused:
            place = building.place_of(self.requirements)
            return place if building.is_built(place) else None
        return None

    def check(self) -> None:
        """Refuse a declaration that would tell the installer what to do, or where to go."""
        if refused := self.declaration.refused:
            rest = f"; and {len(refused) - 5:,} more" if refused[5:] else ""
            raise SkillError(
                "invalid-requirement",
                f"only names and versions are installed, and {'; '.join(refused[:5])}{rest}",
                "Take that out of the skill's file, and add what it stood for with --with.",
            )

    def build(self, *, allow_builds: bool) -> bool:
        """Build its environment. Returns false if it was there, or if it needs none."""
        self.check()
        for file, wanted in self.declaration.other_python.items():
            message = f"{file} of {self.name} wants Python {wanted}, but gets skillctl's own"
            report.warn("odd-content", message)
        wanted_now = self.requirements
        return bool(wanted_now) and building.build(wanted_now, allow_builds=allow_builds)

    def provided(self) -> set[str]:
        """List the modules and distributions that its environment has, if it has one."""
        environment = self.environment()
        return building.names_in(environment) if environment else set()


def provided_to(store: Store, name: str) -> set[str]:
    """List what a skill's environment has. It costs nothing while there are no environments."""
    with suppress(SkillError, OSError):
        if building.shelf().is_dir():
            return SkillPackages(store, name).provided()
    return set()
