"""Taking back the newest change of a stack: the history for undo, its undone changes for redo."""

from typing import Literal

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree
from skillctl.base.names import random_suffix
from skillctl.base.results import Record
from skillctl.engine.applying import change
from skillctl.engine.past import DAMAGED, PastChange, described
from skillctl.engine.reversal import Reversal
from skillctl.store import history
from skillctl.store.history import HISTORY, UNDONE, ChangeRecord
from skillctl.store.keeping import kept_trees
from skillctl.store.layout import KEPT, Store
from skillctl.store.plan import Move, Plan


class ArchiveId(Record):
    id: str


def take_back(
    store: Store, verb: Literal["undo", "redo"], force: bool, dry_run: bool
) -> tuple[PastChange, list[ArchiveId]]:
    """Reverse the newest change. Returns it, and the archives that `force` made of edits."""
    stack, other = (HISTORY, UNDONE) if verb == "undo" else (UNDONE, HISTORY)

    held_back: list[str] = []

    def fill(plan: Plan) -> tuple[PastChange, list[ArchiveId], SkillError | None]:
        if not (past := history.change_ids(store, stack)):
            raise _nothing_to(verb)
        folder, record = f"{stack}/{past[-1]}", DAMAGED
        try:
            record = history.read_change(store, folder)
            for name in record.names:
                store.whitelist.require(name)
            kept = _kept_for(store, folder, record)
        except SkillError as error:
            if not force or error.code not in ("invalid-history", "invalid-snapshot"):
                raise
            plan.steps.append(Move(folder, f"{KEPT}/{past[-1]}-{random_suffix()}"))
            return described(past[-1], record), [], error
        plan.takes_back, plan.stack = folder, other
        plan.action, plan.names = record.action, record.names
        reversal = Reversal(plan, verb, record, kept, force)
        reversal.plan_steps()
        reversal.plan_records()
        held_back[:] = reversal.held_back.values()
        archives = [ArchiveId(id=each) for each in reversal.archived.values()]
        return described(past[-1], record), archives, None

    past_change, archives, damage = change(store, verb, fill, dry_run)
    for message in held_back:
        report.warn("policy", message)
    if damage is not None:
        past_change._is_skipped = True
        report.warn("change-skipped", f"{damage.message}, so that change is skipped, not reversed")
    return past_change, archives


def _nothing_to(verb: str) -> SkillError:
    if verb == "undo":
        return SkillError("nothing-to-undo", "there is nothing to undo", "The history is empty.")
    return SkillError("nothing-to-redo", "there is nothing to redo", "No change has been undone.")


def _kept_for(store: Store, folder: str, record: ChangeRecord) -> dict[str, Tree]:
    removals = [step for step in record.steps if step.kind == "remove"]
    kept = kept_trees(store, folder) if removals else {}
    if lost := [step.path for step in removals if step.detail not in kept]:
        raise SkillError("invalid-snapshot", f"the history lacks {lost[0]}", history.SKIP_IT)
    return kept
