"""The new skills of followed libraries. One that cannot come holds up no other."""

from functools import cache

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.hashing import digest
from skillctl.base.names import fold
from skillctl.engine.deliveries import copied
from skillctl.engine.needs.arriving import needers_of
from skillctl.engine.needs.finding import Home
from skillctl.engine.needs.siblings import Siblings
from skillctl.engine.placing import Delivery, check_name_is_free, take_in
from skillctl.engine.selection import Choice, Selection
from skillctl.store.plan import Plan

_TAKEN = "Rename the skill that has the name, or add the new one to `except` in skillctl.toml."


class Additions:
    """Fetches the skills before the store is locked; then plans for them."""

    def __init__(self, choices: list[Choice]) -> None:
        self.failed: dict[str, SkillError] = {}
        siblings, delivered = cache(Siblings), []
        Selection(choices).prefetch()
        for choice in choices:
            (spec, source), candidate = choice.opened, choice.candidate
            try:
                with os_errors():
                    home = Home(spec, siblings(source), candidate.folder)
                    delivery = copied(home, candidate, candidate.name, bundles=False)
                    # A file that cannot be read must fail here, not in the middle of the change.
                    digest(delivery.files)
                delivered.append((choice, delivery))
            except SkillError as error:
                self.failed[candidate.name] = error
        self.deliveries = [delivery for _, delivery in delivered]
        self.needers = needers_of(delivered)

    def place(self, plan: Plan) -> tuple[list[Delivery], dict[str, SkillError]]:
        """Add the skills to a plan. Returns those that are added, and the refusals."""
        added: dict[str, Delivery] = {}
        refused = {}
        for each in self.deliveries:
            try:
                if fold(each.name) in added:
                    raise SkillError("name-taken", "two followed sources have that name", _TAKEN)
                _place(plan, each)
                added[fold(each.name)] = each
            except SkillError as error:
                refused[each.name] = error
        return list(added.values()), refused


def _place(plan: Plan, delivery: Delivery) -> None:
    holder = plan.holder_of(delivery.name)
    is_leaving = holder in plan.lock_before.skills and holder not in plan.lock.skills
    if not is_leaving:
        check_name_is_free(plan, delivery.name, _TAKEN)
    take_in(plan, delivery)
