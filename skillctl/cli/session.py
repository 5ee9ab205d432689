"""What every command is handed: the store, the output, and the exit status to set."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from skillctl.base.errors import SkillError
from skillctl.base.hints import rerun
from skillctl.base.report import count, short_path, some
from skillctl.base.results import Result, StoreResult, fields_of
from skillctl.cli.output import Output
from skillctl.store.layout import DEFAULT_NAME
from skillctl.store.store import Store

S = TypeVar("S", bound=StoreResult)
FAILED = 1
WRONG_USAGE = 2
CHECK_FAILED = 3
INTERRUPTED = 130


class Session:
    def __init__(self, as_json: bool) -> None:
        self.out = Output(as_json)
        self.status = 0
        self._errors: list[SkillError] = []
        self.folder: str | None = None
        self.per_user = False
        self.whitelist: str | None = None
        # Every spelling of each flag that is not at its default.
        self.flags_given: set[str] = set()

    @cached_property
    def store(self) -> Store:
        if self.folder:
            self.warn_of_unused("-g", "beside --dir")
        store = Store.locate(self.folder, self.whitelist, per_user=self.per_user)
        if store.has_lagging_links and not self.out.dry_run:
            from skillctl.engine.transaction import finish_links

            finish_links(store)
        return store

    def store_flags(self) -> list[str]:
        return Store.locate(self.folder, per_user=self.per_user).flags

    def check_folder(self, is_needed: bool) -> None:
        """Say so if --dir names no folder."""
        if self.folder and not self.store.root.exists():
            message = f"--dir names '{self.folder}', which does not exist"
            if is_needed:
                raise SkillError("not-found", message, "Check its spelling, or leave out --dir.")
            self.out.warn("not-checked", message)

    def given(self, flags: str) -> list[str]:
        """Pick those of some flags, such as "--as -e", that were given."""
        return [flag for flag in flags.split() if flag in self.flags_given]

    def warn_of_unused(self, flags: str, why: str) -> None:
        """Name the flags that were given and can have no effect."""
        if given := self.given(flags):
            self.out.warn("unused-flag", f"{' and '.join(given)} can have no effect {why}")

    def confirm(self, question: str, otherwise: str) -> None:
        """Ask, and without a yes fail with the message `otherwise`."""
        if not self.out.ask(question):
            raise SkillError("cancelled", otherwise, f"To go ahead, run {rerun('--yes')}.")

    def fall_back(self) -> None:
        """Take the per-user store if the project has none. A script has to say -g."""
        is_watched = self.out.is_terminal and not self.out.as_json
        if is_watched and self.global_store() and not self.store.root.exists():
            self.out.note(("There is no .skills here, so this is about ~/.skills.", "dim"))
            self.per_user = True
            del self.store

    def global_store(self) -> Store | None:
        """Give the per-user store, if it is another one and no store was asked for."""
        other = self.store.beside(Path.home() / DEFAULT_NAME)
        is_chosen = self.folder or os.environ.get("SKILLS_DIR") or self.store.is_global
        return other if other.root.is_dir() and not is_chosen else None

    def mention_global_skills(self, query: str = "") -> None:
        """Name the skills that only the per-user store has: all, or those that fit a query."""
        if self.out.as_json or not (other := self.global_store()):
            return
        names = other.skill_names()
        if query:
            from skillctl.operations.search import search

            names = [each.name for each in search(other, query, limit=3).results]
        here = set(self.store.skill_names())
        if names := [name for name in names if name not in here]:
            self.out.hint(f"~/.skills also has {some(names, 3)}; add -g to work there.")

    def shows(self, result: Result) -> bool:
        """Take a verb's result. Returns whether to render it, since JSON was not asked for."""
        self.out.data(**fields_of(result))
        self.take_outcome(result)
        return not self.out.as_json

    def show_stores(self, result: S, render: Callable[[S], object]) -> None:
        """Show a result that may be of several stores: each under its path, with its hints."""
        if not self.shows(result):
            return
        if not result.stores:
            render(result)
        for each in result.stores:
            self.out.line((short_path(str(each.path)), "bold"))
            with self.store.beside(Path(str(each.path))).in_hand():
                render(each)

    def count_skills(
        self, names: Iterable[str], root: str | None = None, noun: str = "skill"
    ) -> str:
        """Say how many skills these folders of the store hold, or of the one at `root`."""
        from skillctl.store.files import count_skills

        return count(count_skills(f"{root or self.store.root}/{each}" for each in names), noun)

    def take_outcome(self, result: Result) -> None:
        self._errors += result.errors
        if not result.ok:
            self.status = CHECK_FAILED

    def conclude(self) -> None:
        """Say what has failed, after all that a command shows. The last error ends it."""
        for error in self._errors[:-1]:
            self.out.error(error)
        if self._errors:
            raise self._errors[-1]


def wrong_usage(message: str, hint: str) -> SkillError:
    return SkillError("usage", message, hint)
