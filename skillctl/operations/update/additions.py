"""The skills that an update adds: a followed library's new ones, and new dependencies."""

from collections.abc import Callable
from functools import cache

from skillctl.base.errors import UNAVAILABLE, SkillError, ignoring, os_errors
from skillctl.base.filetree.hashes import digest
from skillctl.engine.install.dependencies import Dependencies, needs_of_all
from skillctl.engine.install.place import PreparedSkill, check_name_is_free, put
from skillctl.engine.install.prepare import copied
from skillctl.engine.needs.detect import SkillNeeds, find_needs
from skillctl.engine.resolve.selection import Choice, Selection
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.upstream.locked import locked_source, spec_of
from skillctl.operations.update.merge import Merge
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Fetcher
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

_TAKEN = "Rename the skill that has the name, or add the new one to `except` in skillctl.toml."


class Additions:
    """Fetches the skills before the store is locked; then plans for them."""

    def __init__(self, choices: list[Choice]) -> None:
        self.failed: dict[str, SkillError] = {}
        siblings = cache(Siblings)
        loaded = []
        Selection(choices).prefetch()
        for choice in choices:
            spec, source = choice.opened
            candidate = choice.candidate
            try:
                with os_errors():
                    location = SkillLocation(spec, siblings(source), candidate.folder)
                    prepared = copied(location, candidate, candidate.name, bundles=False)
                    # A file that cannot be read must fail here, not in the middle of the change.
                    digest(prepared.files)
                loaded.append((choice, prepared))
            except SkillError as error:
                self.failed[candidate.name] = error
        self.prepared_skills = [prepared for _, prepared in loaded]
        self.all_needs = needs_of_all(loaded)

    def place(self, plan: Plan) -> tuple[list[PreparedSkill], dict[str, SkillError]]:
        """Add the skills to a plan. Returns those that are added, and the refusals."""
        added = []
        refused = {}
        for each in self.prepared_skills:
            try:
                check_name_is_free(plan, each.name, _TAKEN)
                put(plan, each)
                added.append(each)
            except SkillError as error:
                refused[each.name] = error
        return added, refused


def needs_of_merges(
    store: Store,
    fetcher: Fetcher,
    merges: list[Merge],
    is_excepted: Callable[[SkillLocation, Candidate], bool],
) -> tuple[list[SkillNeeds], Dependencies]:
    """Read the needs from the merged files, and prepare to fetch the skills they require.

    A skill that only catches up with the lock brings none: whoever updated it has decided that.
    """
    siblings = cache(Siblings)
    all_needs = []
    bundled = set()
    for merge in merges:
        if merge.upstream.state != "outdated":
            continue
        entry = merge.pending.entry
        with ignoring(*UNAVAILABLE, "limit"):
            source = locked_source(store, fetcher, entry)
            location = SkillLocation(spec_of(store, entry), siblings(source), entry.folder)
            needs = find_needs(merge.merged, location)
            all_needs.append(SkillNeeds(merge.new_name, needs, location))
            if entry.bundled:
                bundled.add(source)

    def prepare(location: SkillLocation, candidate: Candidate) -> PreparedSkill:
        # The user wants that source's skills to stand alone.
        bundles = location.siblings.source in bundled
        return copied(location, candidate, candidate.name, bundles=bundles)

    return all_needs, Dependencies(store, prepare, is_excepted)
