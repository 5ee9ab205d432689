"""remove: take skills or archives out of the store. History keeps them for undo."""

from skillctl.engine.applying import change
from skillctl.store.layout import Store
from skillctl.store.lookup import find_archive, find_skills
from skillctl.store.plan import Plan


def remove(
    store: Store, names: list[str], *, archived: bool = False, dry_run: bool = False
) -> list[str]:
    def fill(plan: Plan) -> list[str]:
        if archived:
            chosen = list(dict.fromkeys(find_archive(store, name) for name in names))
        else:
            chosen = find_skills(store, names, or_locked=True)
        for found in chosen:
            plan.remove_skill(found.key)
            if archived:
                plan.remove(found.sidecar)
        plan.names = [found.name for found in chosen]
        return [found.folder.name for found in chosen]

    return change(store, "remove", fill, dry_run)
