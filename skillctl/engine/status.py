"""Comparing a store's skills with its lock. It needs no network."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import fold
from skillctl.engine.git import is_tracked
from skillctl.store.consistency import reading
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.lookup import find_skills
from skillctl.store.records import read_placed
from skillctl.store.skill_files import SkillFiles
from skillctl.store.state import SkillState, cached_state, compare, state_of
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.store.content_cache import ContentCache


def skill_states(
    store: Store, names: Sequence[str] = (), cache: "ContentCache | None" = None
) -> Iterator[SkillState]:
    """Compare the named skills with the lock, or all that are in the store or the lock.

    With a `cache`, a clean skill may come without its files.
    """
    if names:
        chosen = [found.name for found in find_skills(store, list(names), or_locked=True)]
    else:
        chosen = store.skill_names(read_lock(store.root / LOCK).skills)
        store.whitelist.warn_of_unmatched(chosen)
    return states_of(store, chosen, cache)


def states_of(
    store: Store, chosen: list[str], cache: "ContentCache | None"
) -> Iterator[SkillState]:
    entries, placed = read_lock(store.root / LOCK).skills, read_placed(store)
    if cache:
        cache.prepare(name for name in chosen if name in entries)
    files = SkillFiles(store)
    for done, name in enumerate(chosen):
        report.progress("Checking skills", done, len(chosen))
        about = (name, entries.get(name), placed.get(name))
        found = cached_state(store, cache, *about) if cache else state_of(store, *about)
        if found.state in ("modified", "local"):
            own, caches = files.split(store.root / name, found.tree)
            if caches:
                found = compare(found._replace(tree=own, caches=caches))
        yield found


def locked_states(
    store: Store, names: Sequence[str] = (), *, or_once_locked: bool = False
) -> list[SkillState]:
    """Compare the skills that have a source with the lock. Naming another is an error."""
    found = reading(store, lambda: list(skill_states(store, names)))
    local = [e.name for e in found if e.entry is None and not (or_once_locked and e.placed)]
    # A glob or a set means those of its skills that have a source.
    typed = {fold(name.removesuffix("/")) for name in names}
    found = [each for each in found if each.name not in local or fold(each.name) in typed]
    if local := [name for name in local if fold(name) in typed]:
        raise SkillError(
            "not-locked",
            f"'{local[0]}' is a local skill, with no source to compare it with",
            "Only a skill that was installed or imported has one.",
        )
    return found if names else [each for each in found if each.entry is not None]


def lags_behind(store: Store, found: SkillState) -> bool:
    """Whether a folder has edits, and was made from another version than the lock's.

    A folder that git tracks came along with the lock.
    """
    if found.state != "modified" or not found.is_behind:
        return False
    return not is_tracked(store, found.name)
