"""The skills that were chosen from some sources, less those that --except names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean, selects
from skillctl.base.results import Skipped
from skillctl.engine.resolve.plugins import Listed
from skillctl.engine.resolve.siblings import Siblings
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Opened
from skillctl.sources.marketplace.manifests import Plugin
from skillctl.sources.source import Source
from skillctl.store.store import Store

_TOLD_TOGETHER = {
    "fixture": ("test fixture", "; --skill takes one"),
    "undeclared": ("skill", " that the source's plugin does not declare; --all takes them"),
}


class Choice(NamedTuple):
    opened: Opened
    candidate: Candidate
    # Asked for by name, so a fault in it fails the command instead of skipping it.
    named: bool = False


class PluginPick(NamedTuple):
    source: Source
    plugin: Plugin
    members: list[Candidate]


@dataclass
class Selection:
    chosen: list[Choice] = field(default_factory=list)
    # Duplicates, nested skills, and skills that cannot be installed.
    set_aside: list[Candidate] = field(default_factory=list)
    # The plugins that were asked for, by name or along with their whole source.
    plugins: list[PluginPick] = field(default_factory=list)
    # Plugins that live in other sources, and were not fetched.
    elsewhere: list[Listed] = field(default_factory=list)

    @property
    def sources(self) -> list[Opened]:
        """List where the chosen skills are, which for a plugin may be a source of its own."""
        return list({id(each.opened): each.opened for each in self.chosen}.values())

    def prefetch(self) -> None:
        """Fetch the files of the chosen skills, in one batch for each source."""
        for source in dict.fromkeys(each.opened.source for each in self.chosen):
            source.prefetch(c.candidate.folder for c in self.chosen if c.opened.source is source)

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
    skipped, duplicates, nested = [], [], []
    for each in set_aside:
        message = f"{each.reason}. {each.hint}" if each.hint else each.reason
        record = Skipped(path=each.path, message=message)
        if each.status == "duplicate":
            duplicates.append(record)
        elif each.status == "nested":
            nested.append(record)
        else:
            skipped.append(record)
            if warns and each.status not in _TOLD_TOGETHER:
                report.warn("skipped", f"skipped {each.path}: {message}")
    for status, (noun, way) in _TOLD_TOGETHER.items():
        if warns and (paths := [each.path for each in set_aside if each.status == status]):
            what = f"{report.count(len(paths), noun)} ({report.some(paths, 3)})"
            report.warn("skipped", f"skipped {what}{way}")
    return skipped, duplicates, nested


class Excludes:
    """The selectors of --except. Each is a name, a folder, a plugin or a glob, as for --skill."""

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
            if not any(_matches(selector, each) for each in chain(seen, _all_skills(selection))):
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
    names = (candidate.name, candidate.folder_name)
    return selects(selector, names, candidate.path) or candidate.plugin == selector
