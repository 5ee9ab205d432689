"""Finding installed skills in another source, which then counts as their next version."""

from operator import attrgetter

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest
from skillctl.base.names import fold
from skillctl.engine.install.prepare import copied
from skillctl.engine.resolve.resolver import TargetStore, select
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.resolve.sources import open_sources
from skillctl.engine.resolve.whole import select_plugins
from skillctl.engine.upstream.latest import Upstream
from skillctl.engine.upstream.merge_base import with_likely_base
from skillctl.formats.source.canonical import same_source
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.state import SkillState, compare
from skillctl.store.store import Store


def in_other_source(
    store: Store, fetcher: Fetcher, states: list[SkillState], typed: str
) -> list[Upstream]:
    entries = read_lock(store.root / LOCK).skills
    states = [with_likely_base(store, fetcher, _as_once_locked(each)) for each in states]
    opened = open_sources(store, fetcher, [typed])
    target = TargetStore(store, fetcher, everything=True)
    if any(each.entry and each.entry.plugin for each in states):
        offered = select_plugins(opened, (), target, everything=True).chosen
    else:
        offered = select(opened, prefetch_up_to=0, target=target).chosen
    is_alone = len(states) == 1
    return [_upstream(each, _counterpart(each, offered, is_alone), entries) for each in states]


def _as_once_locked(found: SkillState) -> SkillState:
    if found.entry or not found.placed:
        return found
    return compare(found._replace(entry=found.placed.entry))


def _counterpart(installed: SkillState, offered: list[Choice], is_alone: bool) -> Choice:
    """Take the skill of the same name, else of the same folder's name, else the only one."""
    assert installed.entry is not None
    folder = installed.entry.folder.rpartition("/")[2]
    fitting = (
        [each for each in offered if each.candidate.name == fold(installed.name)]
        or [each for each in offered if folder in (each.candidate.name, each.candidate.folder_name)]
        or (offered if is_alone else [])
    )
    if len(fitting) != 1:
        message = f"no one skill of the new source stands for {installed.name}"
        raise SkillError("not-found", message, "Name it: write the source as SOURCE#@SKILL.")
    return fitting[0]


def _upstream(installed: SkillState, choice: Choice, entries: dict[str, Entry]) -> Upstream:
    (spec, source), skill, _ = choice
    old = installed.entry
    assert old is not None
    # If the lock has that skill already, under another name, the edits go there.
    holders = [
        name
        for name, each in entries.items()
        if each.path == skill.path and same_source(each.source, spec.location)
    ]
    heir = holders[0] if holders and installed.name not in holders else None
    location, skill.without = SkillLocation(spec, Siblings(source), skill.folder), old.without
    prepared = copied(location, skill, heir or installed.name, bundles=bool(old.bundled))
    assert prepared.entry is not None
    entry = prepared.entry._replace(digest=digest(prepared.upstream), unknown=old.unknown)
    version = attrgetter("source", "ref", "path", "commit", "digest")
    if version(entry) == version(old) and installed.name in entries:
        return Upstream(installed, "current", old)
    return Upstream(installed, "outdated", entry, prepared.upstream, new_name=heir)
