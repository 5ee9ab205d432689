"""From what a user typed to the skills that they mean, in one source or several."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.results import Skipped
from skillctl.formats.sourcespec import parse
from skillctl.sources import picking
from skillctl.sources.discovery import Candidate, discover
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.store.layout import Store


class Choice(NamedTuple):
    opened: Opened
    candidate: Candidate
    # Asked for by name, so a fault in it fails the command instead of skipping it.
    named: bool = False


@dataclass
class Selection:
    chosen: list[Choice] = field(default_factory=list)
    # Duplicates, nested skills, and skills that cannot be installed.
    set_aside: list[Candidate] = field(default_factory=list)

    def hide_what_is_outside(self, store: Store) -> None:
        """Set aside the skills that the store's whitelist hides."""
        for choice in self.chosen:
            if not store.whitelist.allows(choice.candidate.name, choice.opened.spec.location):
                hint = "Add it to the whitelist."
                choice.candidate.set_aside("hidden", "outside the whitelist", hint)
                self.set_aside.append(choice.candidate)
        self.chosen = [each for each in self.chosen if each.candidate.status == "offered"]


def sort_set_aside(
    set_aside: list[Candidate], *, warns: bool = True
) -> tuple[list[Skipped], list[Skipped], list[Skipped]]:
    """Sort them into the skipped, the duplicates and the nested, and warn of the skipped."""
    skipped: list[Skipped] = []
    harmless: dict[str, list[Skipped]] = {"duplicate": [], "nested": []}
    for each in set_aside:
        message = f"{each.reason}. {each.hint}" if each.hint else each.reason
        harmless.get(each.status, skipped).append(Skipped(path=each.path, message=message))
        if warns and each.status not in harmless:
            report.warn("skipped", f"skipped {each.path}: {message}")
    return skipped, harmless["duplicate"], harmless["nested"]


def open_typed(store: Store, fetcher: Fetcher, typed: str) -> Opened:
    return fetcher.open(parse(typed, store.root.parent))


def select(
    sources: Sequence[Opened],
    selectors: Sequence[str] = (),
    *,
    prefetch_up_to: int = limits.SKILLS_WITHOUT_ASKING,
) -> Selection:
    """Each selector must match in at least one source; with none, every skill is chosen."""
    selection = Selection()
    seen: list[Candidate] = []
    unmatched = list(selectors)
    for opened in sources:
        spec, source = opened
        wanted = [*([spec.skill] if spec.skill else []), *selectors]
        if wanted and (picked := picking.pick_by_folder(source, spec.path, wanted)) is not None:
            selection.chosen += [Choice(opened, candidate, True) for candidate in picked]
            unmatched = []
            continue
        candidates = discover(source, spec.path, prefetch_up_to=0 if wanted else prefetch_up_to)
        if not candidates:
            raise _no_skills(opened)
        seen += candidates
        if not wanted:
            selection.chosen += [Choice(opened, c) for c in candidates if c.status == "offered"]
            selection.set_aside += [c for c in candidates if c.status != "offered"]
        for selector in wanted:
            named = not picking.is_glob(selector)
            matches = picking.matching(candidates, selector)
            if not matches and selector == spec.skill:
                raise picking.no_match(selector, candidates, after_at_sign=True)
            unmatched = [each for each in unmatched if each != selector or not matches]
            selection.chosen += [Choice(opened, c, named) for c in matches if c.status == "offered"]
            selection.set_aside += [c for c in matches if c.status != "offered"]
    if unmatched:
        raise picking.no_match(unmatched[0], seen, after_at_sign=False)
    unique = {(id(c.opened.source), c.candidate.folder): c for c in selection.chosen}
    selection.chosen = sorted(unique.values(), key=lambda choice: choice.candidate.name)
    return selection


def _no_skills(opened: Opened) -> SkillError:
    spec, source = opened
    if spec.path and source.resolve(spec.path) is None:
        wanted = spec.path.rpartition("/")[2]
        return SkillError(
            "not-found",
            f"{spec.location} has no folder '{spec.path}'",
            f"Check the path, or look for it by name with --skill {wanted}.",
        )
    submodules = [path for path, node in source.below(spec.path) if node.kind == "submodule"]
    return SkillError(
        "no-skills",
        f"{spec.location} has no skills{f' in {spec.path}' if spec.path else ''}",
        f"{submodules[0]} is a git submodule; install from its own repository."
        if submodules
        else "A skill is a folder with a SKILL.md, or with a role's skill.json.",
    )
