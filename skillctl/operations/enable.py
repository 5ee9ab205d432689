"""enable: let agents see disabled skills again."""

from collections.abc import Iterable

from skillctl.base.names import as_list
from skillctl.base.results import Named, Result, named
from skillctl.engine.transaction import change
from skillctl.store.layout import Store
from skillctl.store.lookup import find_skills
from skillctl.store.plan import Plan


class Enabled(Result):
    # Those that were not so already.
    enabled: list[Named]


def enable(store: Store, names: Iterable[str], *, dry_run: bool = False) -> Enabled:
    """Let agents see disabled skills again."""
    typed = as_list(names)

    def fill(plan: Plan) -> Plan:
        found = find_skills(store, typed, or_locked=True)
        plan.names = [each.name for each in found if each.name in plan.disabled]
        plan.disabled.difference_update(plan.names)
        return plan

    plan = change(store, "enable", fill, dry_run)
    return Enabled(enabled=named(plan.names))
