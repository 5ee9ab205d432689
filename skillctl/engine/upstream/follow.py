"""Following a library: what `[[follow]]` in skillctl.toml asks for, beside what is installed."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from skillctl.base.filetree.nodes import is_below
from skillctl.base.names import fold, selects, split_commas, split_exclusions
from skillctl.engine.resolve.plugins import PREFIX
from skillctl.formats.source.canonical import is_local, same_source
from skillctl.formats.source.spec import SourceSpec, check_ref
from skillctl.formats.source.syntax import parse, parse_remote
from skillctl.store.config import Follow, follow_keys, read_config
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Followed(NamedTuple):
    table: Follow
    spec: SourceSpec

    def moved_to(self, to: str | None) -> SourceSpec:
        """Give its source at the ref that `--to` asks for."""
        if not to or self.spec.kind in ("local", "web"):
            return self.spec
        return self.spec._replace(ref=None if to == "HEAD" else to.removeprefix("#"))

    def covers(self, name: str, entry: Entry) -> bool:
        """Whether an installed skill is one that this table asks for, by its name or its folder."""
        is_inside = is_below(entry.folder, self.spec.path)
        if not (is_inside and same_source(entry.source, self.spec.location)):
            return False
        # The lock does not record a skill's plugin, which is usually one of these folders.
        folders = fold(entry.path).split("/")

        def any_of(selectors: Sequence[str]) -> bool:
            return any(
                selects(each, (name, folders[-1]), entry.path)
                or fold(each.removeprefix(PREFIX)) in folders
                for each in selectors
            )

        return any_of(self.table.skills) and not any_of(self.table.excepted)


def followed_in(store: Store, config: Iterable[Follow]) -> list[Followed]:
    followed = []
    for table in config:
        if is_local(table.source) and "://" not in table.source:
            spec = _folder_spec(table, store)
        else:
            spec = parse_remote(table.source)
        typed = [spec.skill] if spec.skill else table.skills
        wanted, excluded = split_exclusions(part for each in typed for part in split_commas(each))
        table = table._replace(skills=wanted, excepted=[*excluded, *table.excepted])
        ref = check_ref(table.ref or "") or spec.ref
        followed.append(Followed(table, spec._replace(ref=ref, skill=None)))
    return followed


class Libraries:
    """The libraries that a store follows."""

    def __init__(self, store: Store) -> None:
        self.all = followed_in(store, read_config(store.root).follow)

    def covering(self, name: str, entry: Entry) -> list[Followed]:
        return [each for each in self.all if each.covers(name, entry)]

    def at(self, source: str) -> list[Followed]:
        return [each for each in self.all if same_source(each.spec.location, source)]

    def edited_refs(self, entries: dict[str, Entry]) -> dict[str, str]:
        """Give the ref that each skill moves to because its table's ref was edited by hand."""
        refs: dict[str, str] = {}
        for each in self.all:
            own = {n: e for n, e in entries.items() if e.commit and each.covers(n, e)}
            if all(entry.ref != each.spec.ref for entry in own.values()):
                refs |= dict.fromkeys(own, each.spec.ref or "HEAD")
        return refs


def _folder_spec(table: Follow, store: Store) -> SourceSpec:
    """Parse a local source. It is spelled as in the lock, from the store's parent."""
    path = os.path.normpath(store.root.parent / os.path.expanduser(table.source))
    if not os.path.exists(path):
        return SourceSpec("local", table.source, path)
    return parse(f"{path}#{table.ref}" if table.ref else path, store.root.parent)


def start_following(
    plan: Plan, spec: SourceSpec, skills: Sequence[str], excepted: Sequence[str]
) -> None:
    """Follow a source, or more of one that is followed already."""
    wanted = [spec.skill, *skills] if spec.skill else list(skills)
    if not wanted:
        wanted = [spec.path or "*"]
    tables = _tables_for(plan, spec.location)
    at_same_ref = [each for each in tables if each.spec.ref == spec.ref]
    old = next(iter(at_same_ref or tables), None)
    if old is not None:
        wanted = [*old.table.skills, *wanted]
        excepted = [*(each for each in old.table.excepted if each not in wanted), *excepted]
    table = Follow(
        old.table.source if old else spec.location,
        # A package's ref is only the version that happens to be installed.
        None if spec.kind == "package" else spec.ref,
        ["*"] if "*" in wanted else list(dict.fromkeys(wanted)),
        list(dict.fromkeys(excepted)),
        old.table.key if old else follow_keys([spec.location])[0],
    )
    plan.follow(table)


def _tables_for(plan: Plan, source: str) -> list[Followed]:
    followed = followed_in(plan.store, plan.follows.values())
    return [each for each in followed if same_source(each.spec.location, source)]


def stop_following(plan: Plan, removed: dict[str, Entry]) -> list[str]:
    """Put removed skills in `except`, or the next update would bring them back. Returns those."""
    excepted: list[str] = []
    for each in followed_in(plan.store, plan.follows.values()):
        gone = {n: _name_in_source(n, e) for n, e in removed.items() if each.covers(n, e)}
        if gone:
            plan.follow(each.table._replace(excepted=[*each.table.excepted, *gone.values()]))
            excepted += gone
    return list(dict.fromkeys(excepted))


def _name_in_source(name: str, entry: Entry) -> str:
    return entry.folder.rpartition("/")[2] if entry.renamed and entry.folder else name


def resume_following(plan: Plan, spec: SourceSpec, names: list[str]) -> None:
    """Take skills that were installed again out of `except`."""
    for table, _ in _tables_for(plan, spec.location):
        if set(names) & set(table.excepted):
            plan.follow(table._replace(excepted=[n for n in table.excepted if n not in names]))


def follow_rename(plan: Plan, old: str, name: str, entry: Entry) -> None:
    """Put a renamed skill's new name in the tables that would lose it."""
    for each in _tables_for(plan, entry.source):
        if each.covers(old, plan.before.lock.skills[old]) and not each.covers(name, entry):
            others = [selector for selector in each.table.skills if selector != old]
            plan.follow(each.table._replace(skills=[*others, name]))


def follow_ref(plan: Plan, followed: Followed, to: str | None) -> None:
    ref = followed.moved_to(to).ref
    if ref != followed.spec.ref and (table := plan.follows.get(followed.table.key)):
        plan.follow(table._replace(ref=ref))
