"""Following a library: what `[[follow]]` in skillctl.toml asks for, beside what is installed."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from skillctl.base.filetree.nodes import is_below
from skillctl.base.names import fold, fold_pick
from skillctl.formats.source.canonical import is_local
from skillctl.formats.source.spec import SourceSpec, check_ref, same_source
from skillctl.formats.source.syntax import parse, parse_remote
from skillctl.store.config import Follow, follow_keys
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Followed(NamedTuple):
    wish: Follow
    spec: SourceSpec

    def covers(self, name: str, entry: Entry) -> bool:
        """Whether an installed skill is one that this wish asks for, by its name or its folder."""
        is_inside = is_below(entry.folder, self.spec.path)
        if not (is_inside and same_source(entry.source, self.spec.location)):
            return False
        parts = fold(entry.path).split("/")
        folders = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
        spellings = {fold(name), *parts, *folders}

        def any_of(selectors: Sequence[str]) -> bool:
            wanted = (fold_pick(each) for each in selectors)
            return any(fnmatchcase(it, each) for each in wanted for it in spellings)

        return any_of(self.wish.skills) and not any_of(self.wish.excepted)


def followed_in(store: Store, wishes: Iterable[Follow]) -> list[Followed]:
    followed = []
    for wish in wishes:
        # A folder is spelled as in the lock, from the store's parent.
        is_folder = is_local(wish.source) and "://" not in wish.source
        spec = _folder(wish, store) if is_folder else parse_remote(wish.source)
        wish = wish._replace(skills=[spec.skill]) if spec.skill else wish
        followed.append(
            Followed(wish, spec._replace(ref=check_ref(wish.ref or "") or spec.ref, skill=None))
        )
    return followed


def _folder(wish: Follow, store: Store) -> SourceSpec:
    path = os.path.normpath(store.root.parent / os.path.expanduser(wish.source))
    if not os.path.exists(path):
        return SourceSpec("local", wish.source, path)
    return parse(f"{path}#{wish.ref}" if wish.ref else path, store.root.parent)


def record_wish(
    plan: Plan, spec: SourceSpec, skills: Sequence[str], excepted: Sequence[str]
) -> None:
    """Follow a source, or more of one that is followed already."""
    below = [spec.path] if spec.path else []
    wanted = [*filter(None, [spec.skill]), *skills] or below or ["*"]
    tables = _tables_for(plan, spec.location)
    old = min(tables, key=lambda each: each.spec.ref != spec.ref, default=None)
    if old is not None:
        wanted = [*old.wish.skills, *wanted]
        excepted = [*(each for each in old.wish.excepted if each not in wanted), *excepted]
    wish = Follow(
        old.wish.source if old else spec.location,
        # A package's ref is only the version that happens to be installed.
        None if spec.kind == "package" else spec.ref,
        ["*"] if "*" in wanted else list(dict.fromkeys(wanted)),
        list(dict.fromkeys(excepted)),
        old.wish.key if old else follow_keys([spec.location])[0],
    )
    plan.follow(wish)


def _tables_for(plan: Plan, source: str) -> list[Followed]:
    followed = followed_in(plan.store, plan.follows.values())
    return [each for each in followed if same_source(each.spec.location, source)]


def stop_following(plan: Plan, names: list[str]) -> list[str]:
    """Put removed skills in `except`, or the next update would bring them back. Returns those."""
    excepted: list[str] = []
    for each in followed_in(plan.store, plan.follows.values()):
        entries = ((name, plan.lock_before.skills.get(name)) for name in names)
        if gone := {n: entry for n, entry in entries if entry and each.covers(n, entry)}:
            theirs = [e.folder.rpartition("/")[2] or n if e.renamed else n for n, e in gone.items()]
            plan.follow(each.wish._replace(excepted=[*each.wish.excepted, *theirs]))
            excepted += gone
    return list(dict.fromkeys(excepted))


def resume_following(plan: Plan, spec: SourceSpec, names: list[str]) -> None:
    """Take skills that were installed again out of `except`."""
    for table, _ in _tables_for(plan, spec.location):
        if set(names) & set(table.excepted):
            plan.follow(table._replace(excepted=[n for n in table.excepted if n not in names]))


def move_wish(plan: Plan, followed: Followed, ref: str | None) -> None:
    if ref != followed.spec.ref and (table := plan.follows.get(followed.wish.key)):
        plan.follow(table._replace(ref=ref))
