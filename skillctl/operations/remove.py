"""remove: take skills or archives out of the store. History keeps them for undo."""

from collections.abc import Iterable, Sequence

from skillctl.base.hints import command
from skillctl.base.names import as_list, plugin_of
from skillctl.base.results import Named, Result, internal, named
from skillctl.engine.needs.dependents import dependents_of, warn_of_links
from skillctl.engine.status import locked_states
from skillctl.engine.transaction import change
from skillctl.store.layout import CONFIG
from skillctl.store.lockfile import Entry
from skillctl.store.lookup import entry_of, find_archive, find_skills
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
    if archived:
        return change(store, "remove", lambda plan: _remove_archives(plan, typed), dry_run)

    def fill(plan: Plan) -> Removed:
        chosen = find_skills(store, typed, or_locked=True, inner=True)
        parts: dict[str, list[str]] = {}
        for found in chosen:
            if found.is_inner and (plugin := plugin_of(found.name)):
                parts.setdefault(plugin, []).append(found.folder.name)
            else:
                plan.remove_skill(found.key)
        for plugin in parts.keys() - {found.name for found in chosen}:
            from skillctl.engine.install.parts import remove_parts

            remove_parts(plan, plugin, parts[plugin])
        plan.names = [found.name for found in chosen]
        excepted = _stop_following(plan, {n: plan.before.lock.skills.get(n) for n in plan.names})
        return Removed(removed=named(plan.names), excepted=excepted)

    dependents = dependents_of(store, typed, and_spare=True)
    result = change(store, "remove", fill, dry_run)
    removed = {each.name for each in result.removed}
    dependents.warn(removed, f"{command('undo')} brings it back")
    warn_of_links(store, removed)
    if spare := dependents.unneeded(removed):
        # An edited one has become the user's own work.
        unneeded = [each.name for each in locked_states(store, spare) if each.state != "modified"]
        if unneeded:
            result.unneeded = named(unneeded)
    return result


def _remove_archives(plan: Plan, typed: list[str]) -> Removed:
    chosen = list(dict.fromkeys(find_archive(plan.store, name) for name in typed))
    for found in chosen:
        plan.remove_skill(found.key)
        plan.remove(found.sidecar)
    plan.names = [found.name for found in chosen]
    gone = {e.name: entry_of(plan.store, e) for e in chosen if e.name not in plan.lock.skills}
    excepted = _stop_following(plan, gone)
    return Removed(removed=named(found.folder.name for found in chosen), excepted=excepted)


def _stop_following(plan: Plan, entries: dict[str, Entry | None]) -> list[str]:
    removed = {name: entry for name, entry in entries.items() if entry}
    if not removed or not plan.exists(CONFIG):
        return []
    from skillctl.engine.upstream.follow import stop_following

    return stop_following(plan, removed)
