"""remove: take skills or archives out of the store. History keeps them for undo."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import as_list
from skillctl.base.results import Named, Result, internal, named
from skillctl.engine.needs.dependents import dependents_of, warn_of_symlinks
from skillctl.engine.status import locked_states
from skillctl.engine.transaction import change
from skillctl.store.layout import CONFIG
from skillctl.store.lookup import find_archive, find_skills
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Removed(Result):
    removed: list[Named]
    # Skills that came as dependencies, and that nothing requires any more. They are kept.
    unneeded: Sequence[Named] = ()
    # Those of a followed library, which are now under `except`.
    excepted: Sequence[str] = internal(default=())


def remove(
    store: Store, names: Iterable[str], *, archived: bool = False, dry_run: bool = False
) -> Removed:
    """Remove skills, or with `archived` archives."""
    typed = as_list(names)
    excepted: list[str] = []

    def fill(plan: Plan) -> list[str]:
        if archived:
            chosen = list(dict.fromkeys(find_archive(store, name) for name in typed))
        else:
            chosen = find_skills(store, typed, or_locked=True)
        for found in chosen:
            plan.remove_skill(found.key)
            if archived:
                plan.remove(found.sidecar)
        if not archived:
            excepted[:] = _stop_following(plan, [found.name for found in chosen])
        plan.names = [found.name for found in chosen]
        return [found.folder.name for found in chosen]

    dependents = None if archived else dependents_of(store, typed, and_spare=True)
    removed = change(store, "remove", fill, dry_run)
    result = Removed(removed=named(removed), excepted=excepted)
    if dependents is not None:
        dependents.warn(set(removed), f"{command('undo')} brings it back")
        warn_of_symlinks(store, set(removed))
        spare = dependents.unneeded(set(removed))
        # An edited one has become the user's own work.
        states = locked_states(store, spare) if spare else []
        if unneeded := [each.name for each in states if each.state != "modified"]:
            result.unneeded = named(unneeded)
    return result


def _stop_following(plan: Plan, names: list[str]) -> list[str]:
    """Put skills under `except`, if skillctl.toml can be read. Removing never waits for that."""
    if plan.exists(CONFIG):
        from skillctl.engine.upstream.follow import stop_following

        with suppress(SkillError):
            return stop_following(plan, names)
    return []
