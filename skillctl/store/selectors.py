"""Naming installed skills by a name, a glob, `set:NAME`, `from:SOURCE` or `!SELECTOR`."""

import os
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import did_you_mean, fold, is_among, is_glob, is_selector, selects, top_of
from skillctl.formats.source import canonical
from skillctl.store.config import Config, read_config
from skillctl.store.layout import CONFIG, LOCK
from skillctl.store.lockfile import Entry, read_lock

# It takes a skill's name, and the source of one that is not installed yet.
Test = Callable[[str, str | None], bool]


class _List(NamedTuple):
    """A list of selectors, sorted by kind."""

    names: set[str]
    globs: list[str]
    sources: list[str]
    sets: list[str]
    excluded: "_List | None"


class Selectors:
    """Reads a store's lock and skillctl.toml once, and only if a selector needs them."""

    def __init__(self, root: Path, entries: dict[str, Entry] | None = None) -> None:
        self._root, self._given = root, entries
        self._is_from = cache(self._compare_source)
        self._set = cache(lambda name: self._parse(self._config.sets.get(name, ())))

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return read_lock(self._root / LOCK).skills if self._given is None else self._given

    @cached_property
    def _config(self) -> Config:
        return read_config(self._root)

    def pick(self, selectors: Iterable[str], names: Iterable[str]) -> list[str]:
        test = self.test_of(selectors)
        return [name for name in names if test(name, None)]

    def unmatched(self, selectors: Iterable[str], names: Iterable[str]) -> list[str]:
        """List the selectors that mean no skill. An excluded glob may wait for skills to come."""
        known = list(names)
        folded = {fold(each) for name in known for each in (name, top_of(name))}

        def is_matched(selector: str) -> bool:
            plain = selector.removeprefix("!")
            if fold(selector) in folded or fold(plain) in folded:
                return True
            is_waiting = plain != selector and is_glob(plain)
            return is_waiting or (is_selector(plain) and bool(self.pick([plain], known)))

        return [each for each in selectors if not is_matched(each)]

    def test_of(self, selectors: Iterable[str]) -> Test:
        parsed = self._parse(selectors)
        return lambda name, source: self._holds(parsed, name, source, set(), {})

    def is_a_name(self, typed: str) -> bool:
        """Whether a skill has this name. An existing name always means itself."""
        return "/" not in typed and os.path.lexists(os.path.join(self._root, typed))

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

    def _parse(self, selectors: Iterable[str]) -> _List:
        parsed, excluded = _List(set(), [], [], [], None), []
        for each in selectors:
            kind, _, rest = each.partition(":")
            parsed.names.add(fold(each))
            if not is_selector(each) or self.is_a_name(each):
                continue
            if each.startswith("!"):
                excluded.append(each[1:])
            elif kind == "set":
                parsed.sets.append(rest)
            elif kind == "from":
                parsed.sources.append(rest)
            else:
                parsed.globs.append(each)
        return parsed._replace(excluded=self._parse(excluded)) if excluded else parsed

    def _holds(
        self, listed: _List, name: str, source: str | None, seen: set[str], barred: dict[int, bool]
    ) -> bool:
        """Whether a list selects a skill. Sets may name each other, so each is visited once.

        `seen` has the sets that were visited, and `barred` the answer of each list of exclusions.
        """
        if listed.excluded and id(listed) not in barred:
            barred[id(listed)] = False
            barred[id(listed)] = self._holds(listed.excluded, name, source, set(), barred)
        if barred.get(id(listed)):
            return False
        names = {name, top_of(name)}
        if is_among(fold(name), listed.names) or any(selects(e, names) for e in listed.globs):
            return True
        if listed.sources and source is None and top_of(name) in self._entries:
            source = self._entries[top_of(name)].source
        if source and any(self._is_from(source, each) for each in listed.sources):
            return True
        unseen = [each for each in listed.sets if each not in seen]
        seen.update(unseen)
        return any(self._holds(self._set(each), name, source, seen, barred) for each in unseen)

    def _compare_source(self, source: str, typed: str) -> bool:
        if canonical.is_local(source) and typed != canonical.LOCAL:
            # A folder may be typed as the lock has it, or from where the user stands.
            place = os.path.realpath(self._root.parent / source)
            return typed == source or place == os.path.realpath(os.path.expanduser(typed))
        is_path = canonical.is_local(typed) and typed != canonical.LOCAL
        return not is_path and canonical.matches(source, typed)
