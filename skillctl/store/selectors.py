"""Naming installed skills by a name, a glob, `set:NAME` or `from:SOURCE`."""

import os
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import did_you_mean, fold
from skillctl.formats.source import canonical
from skillctl.store.config import Config, read_config
from skillctl.store.layout import CONFIG, LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.store import Store
from skillctl.store.whitelist import is_selector

# It takes a skill's name, and the source of one that is not installed yet.
Test = Callable[[str, str | None], bool]


class Selectors:
    """Reads the lock and skillctl.toml once, and only if a selector needs them."""

    def __init__(self, store: Store, entries: dict[str, Entry] | None = None) -> None:
        self._store, self._given = store, entries

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return read_lock(self._store.root / LOCK).skills if self._given is None else self._given

    @cached_property
    def _config(self) -> Config:
        return read_config(self._store)

    def pick(self, selectors: Iterable[str], names: Iterable[str]) -> list[str]:
        test = self.test_of(selectors)
        return [name for name in names if test(name, None)]

    def unmatched(self, selectors: Iterable[str], names: Iterable[str]) -> list[str]:
        known = list(names)
        folded = set(map(fold, known))
        return [
            each
            for each in selectors
            if fold(each) not in folded and not (is_selector(each) and self.pick([each], known))
        ]

    def test_of(self, selectors: Iterable[str], _within: tuple[str, ...] = ()) -> Test:
        listed = list(selectors)
        names = set(map(fold, listed))
        patterns = [each for each in listed if is_selector(each) and not self.is_a_name(each)]
        tests = [self._test(each, _within) for each in patterns]
        return lambda name, source: fold(name) in names or any(t(name, source) for t in tests)

    def is_a_name(self, typed: str) -> bool:
        """Whether a skill has this name. An existing name always means itself."""
        return "/" not in typed and os.path.lexists(os.path.join(self._store.root, typed))

    def no_match(self, selector: str) -> SkillError:
        message, hint = f"no skill matches '{selector}'", f"{command('list')} shows the skills."
        kind, _, rest = selector.partition(":")
        if kind == "set" and rest not in self._config.sets:
            message = f"there is no set called '{rest}'"
            hint = did_you_mean(rest, self._config.sets, f"Define it under [sets] in {CONFIG}.")
        elif kind == "from":
            sources = {entry.source for entry in self._entries.values()}
            hint = did_you_mean(rest, sources, f"{command('status')} shows each skill's source.")
        return SkillError("not-found", message, hint)

    def _test(self, selector: str, within: tuple[str, ...]) -> Test:
        kind, _, rest = selector.partition(":")
        if kind == "set":
            # Sets may hold sets. One that comes round to itself adds nothing more.
            members = () if rest in within else self._config.sets.get(rest, ())
            return self.test_of(members, (*within, rest))
        if kind != "from":
            return lambda name, _: fnmatchcase(fold(name), fold(selector))
        is_from = cache(lambda source: self._is_from(source, rest))

        def test(name: str, source: str | None) -> bool:
            entry = self._entries.get(name)
            return is_from(source or entry.source) if entry else bool(source) and is_from(source)

        return test

    def _is_from(self, source: str, typed: str) -> bool:
        if canonical.is_local(source) and typed != canonical.LOCAL:
            # A folder may be typed as the lock has it, or from where the user stands.
            place = os.path.realpath(self._store.root.parent / source)
            return typed == source or place == os.path.realpath(os.path.expanduser(typed))
        return not (canonical.is_local(typed) and typed != canonical.LOCAL) and canonical.matches(
            source, typed
        )
