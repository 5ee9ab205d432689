"""The needs of the skills that were chosen from a source."""

from skillctl.base import report
from skillctl.engine.needs.bringing import needer_of
from skillctl.engine.needs.finding import Home, Needer
from skillctl.engine.needs.siblings import Siblings
from skillctl.engine.placing import Delivery
from skillctl.engine.selection import Choice
from skillctl.sources.discovery import Candidate
from skillctl.sources.source import Source


def needers_of(delivered: list[tuple[Choice, Delivery]]) -> list[Needer]:
    arriving: dict[Source, list[Candidate]] = {}
    for choice, _ in delivered:
        arriving.setdefault(choice.opened.source, []).append(choice.candidate)
    siblings = {source: Siblings(source, each) for source, each in arriving.items()}
    needers = []
    for done, (((spec, source), candidate, _), delivery) in enumerate(delivered):
        report.progress("Reading needs", done, len(delivered))
        home = Home(spec, siblings[source], candidate.folder)
        needers.append(needer_of(delivery, home, candidate))
    return needers
