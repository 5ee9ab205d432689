"""The needs of skills that an update brings to a new version."""

from collections.abc import Callable
from contextlib import suppress

from skillctl.base.errors import SkillError
from skillctl.engine.deliveries import copied
from skillctl.engine.merges import Merge
from skillctl.engine.needs.bringing import Dependencies
from skillctl.engine.needs.finding import Home, Needer, find_needs
from skillctl.engine.needs.siblings import Siblings
from skillctl.engine.placing import Delivery
from skillctl.engine.pristine import locked_source, spec_of
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.source import Source
from skillctl.store.layout import Store


def needs_of_merges(
    store: Store,
    fetcher: Fetcher,
    merges: list[Merge],
    is_excepted: Callable[[Home, Candidate], bool],
) -> tuple[list[Needer], Dependencies]:
    """Read the needs from the merged files, and prepare to fetch the skills they require.

    A skill that only catches up with the lock brings none: whoever updated it has decided that.
    """
    siblings: dict[Source, Siblings] = {}
    needers, bundled = [], set()
    for merge in (each for each in merges if each.upstream.state == "outdated"):
        entry = merge.pin.entry
        with suppress(SkillError):
            source = locked_source(store, fetcher, entry)
            if source not in siblings:
                siblings[source] = Siblings(source)
            home = Home(spec_of(store, entry), siblings[source], entry.folder)
            needers.append(Needer(merge.name, find_needs(merge.merged, home), home))
            bundled |= {source} if entry.bundled else set()

    def deliver(home: Home, candidate: Candidate) -> Delivery:
        # The lock is version 2 already, and the user wants that source's skills to stand alone.
        return copied(home, candidate, candidate.name, bundles=home.siblings.source in bundled)

    return needers, Dependencies(store, deliver, is_excepted)
