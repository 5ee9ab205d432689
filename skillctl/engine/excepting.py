"""--except: the skills to leave out of an install."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean, fold, fold_pick
from skillctl.engine.needs.siblings import Siblings
from skillctl.engine.selection import Selection
from skillctl.sources.discovery import Candidate


class Exceptions:
    """Each is a name, a folder, a plugin or a glob, as for --skill."""

    def __init__(self, selectors: Sequence[str]) -> None:
        self._selectors = selectors

    def covers(self, candidate: Candidate) -> bool:
        return any(_matches(selector, candidate) for selector in self._selectors)

    def apply(self, selection: Selection) -> None:
        """Drop what they cover. One that matches nothing is a typo, and would let the skill in."""
        if not self._selectors:
            return
        seen = [*(each.candidate for each in selection.chosen), *selection.set_aside]
        for selector in self._selectors:
            if not any(_matches(selector, each) for each in seen) and not any(
                _matches(selector, each) for each in _all_skills(selection)
            ):
                names = [each.name for each in seen]
                raise SkillError(
                    "not-found",
                    f"no skill in the source matches --except '{selector}'",
                    did_you_mean(selector, names, "See what is on offer with --list."),
                )
        selection.chosen = [each for each in selection.chosen if not self.covers(each.candidate)]
        selection.set_aside = [each for each in selection.set_aside if not self.covers(each)]
        if not (selection.chosen or selection.set_aside):
            raise SkillError("no-skills", "--except leaves no skill", "Leave out fewer.")


def _all_skills(selection: Selection) -> Iterator[Candidate]:
    """Yield every skill of the sources, since those not chosen may come as dependencies."""
    for source in {each.opened.source for each in selection.chosen}:
        yield from Siblings(source).offered


def _matches(selector: str, candidate: Candidate) -> bool:
    wanted = fold_pick(selector)
    spellings = (candidate.name, candidate.folder_name, candidate.path)
    return (
        any(fnmatchcase(fold(each), wanted) for each in spellings)
        or fold(candidate.path).startswith(f"{wanted}/")
        or candidate.plugin == selector
    )
