"""What is left to say once skills have arrived with their dependencies."""

from skillctl.base import report
from skillctl.engine.deliveries import warn_of_content
from skillctl.engine.needs.bringing import Brought
from skillctl.engine.needs.finding import Needer
from skillctl.engine.needs.meeting import NeedStatus, Stock
from skillctl.store.plan import Plan


def conclude(plan: Plan, asked: list[Needer], brought: Brought) -> list[NeedStatus]:
    """Warn of what was left out or broke, and return the needs that the plan leaves unmet.

    It goes by the plan and not by the disk, so a dry run gets the same answer.
    """
    warn_of_content([each.delivery for each in brought.placed])
    for each in brought.left_out:
        report.warn("dependency-left-out", f"left out {each.path}: {each.message}")
    needers = [*{each.name: each for each in asked}.values(), *(e.needer for e in brought.placed)]
    trees = {each.name: each.files for each in plan.arrivals}
    entries = plan.lock.skills | {name: pin.entry for name, pin in plan.pins.items()}
    unmet = Stock(plan.store, entries, trees).unmet(needers)
    _warn_of_names(plan, needers, unmet)
    return unmet


def _warn_of_names(plan: Plan, needers: list[Needer], unmet: list[NeedStatus]) -> None:
    """Say so if a skill is not called after its folder in the source, and a link expects that."""
    arrived = {each.name for each in plan.arrivals}
    present = {*arrived, *plan.store.every_folder()}
    new = arrived - plan.lock_before.skills.keys()
    moves = {
        old: each.name
        for each in needers
        if each.name in new and each.home and (old := each.home.folder.rpartition("/")[2])
        if old not in present
    }
    if not moves:
        return
    from skillctl.engine.needs.dependents import warn_of_links

    # The links of the skills that have just been read are known, and need no second reading.
    known = {name: set[str]() for name in arrived}
    for status in unmet:
        known.setdefault(status.skill, set()).add(status._need.path)
    warn_of_links(plan.store, moves, known)
