"""Moving skills to another source."""

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashing import digest
from skillctl.base.names import fold
from skillctl.engine.choosing import select
from skillctl.engine.deliveries import copied
from skillctl.engine.needs.finding import Home
from skillctl.engine.needs.siblings import Siblings
from skillctl.engine.opening import open_sources
from skillctl.engine.recipient import Recipient
from skillctl.engine.selection import Choice
from skillctl.engine.upstream import Upstream
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import Store
from skillctl.store.state import Standing


def in_new_source(
    store: Store, fetcher: Fetcher, standings: list[Standing], typed: str
) -> list[Upstream]:
    """Find each skill in another source, which then counts as its next version."""
    opened = open_sources(store, fetcher, [typed])
    offered = select(opened, prefetch_up_to=0, recipient=Recipient(store, fetcher)).chosen
    return [_upstream(each, _counterpart(each, offered, len(standings) == 1)) for each in standings]


def _counterpart(standing: Standing, offered: list[Choice], is_alone: bool) -> Choice:
    """Take the skill of the same name, else of the same folder's name, else the only one."""
    assert standing.entry is not None
    folder = standing.entry.folder.rpartition("/")[2]
    fitting = (
        [each for each in offered if each.candidate.name == fold(standing.name)]
        or [each for each in offered if folder in (each.candidate.name, each.candidate.folder_name)]
        or (offered if is_alone else [])
    )
    if len(fitting) != 1:
        message = f"no one skill of the new source stands for {standing.name}"
        raise SkillError("not-found", message, "Name it: write the source as SOURCE#@SKILL.")
    return fitting[0]


def _upstream(standing: Standing, choice: Choice) -> Upstream:
    old, (spec, source), skill = standing.entry, choice.opened, choice.candidate
    assert old is not None
    home = Home(spec, Siblings(source), skill.folder)
    delivery = copied(home, skill, standing.name, bundles=bool(old.bundled))
    assert delivery.entry is not None
    entry = delivery.entry._replace(digest=digest(delivery.upstream), unknown=old.unknown)
    if entry[:5] == old[:5]:
        return Upstream(standing, "current", old)
    return Upstream(standing, "outdated", entry, delivery.upstream)
