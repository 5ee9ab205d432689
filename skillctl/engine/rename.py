"""Moving a skill to another name, inside and out, with its provenance."""

from contextlib import suppress

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.upstream.locked import local_pristine
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.set_name import name_edits, with_name
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import CONFIG
from skillctl.store.lockfile import Entry
from skillctl.store.lookup import Found
from skillctl.store.records import Placed
from skillctl.store.selectors import Selectors
from skillctl.store.transaction.plan import Plan


def move_and_name(plan: Plan, found: Found, entry: Entry | None, name: str) -> None:
    """Move a live or archived skill to `name`, setting the name inside it if that is new."""
    plan.move_skill(found.key, name)
    plan.names = list(dict.fromkeys([found.name, name]))
    if entry is not None:
        plan.lock.skills[name] = entry
    if name == found.name or is_link(found.folder):
        return
    headers = read_tree(found.folder, skip=lambda path: path.lower() not in HEADER_FILES)
    for path, node in name_edits(headers, name).items():
        plan.replace_file(f"{name}/{path}", node, fingerprint({"": headers[path]}))
    with fetcher_for(plan.store, offline=True) as fetcher:
        placed = plan.placed.pop(name, None)
        if placed is not None:
            plan.placed[name] = _renamed(plan, fetcher, found, placed.entry, name, placed.digest)
        if entry is not None:
            if placed is not None and placed.entry == entry:
                renamed = plan.placed[name]
            else:
                renamed = _renamed(plan, fetcher, found, entry, name, entry.expected_digest)
            plan.lock.skills[name] = renamed.entry


def move_packages(plan: Plan, old: str, name: str) -> None:
    # A file that cannot be read does not stand in the way.
    with suppress(SkillError):
        if packages := plan.config.packages.get(old):
            plan.set_config(f"packages/{old}", None)
            plan.set_config(f"packages/{name}", packages)


def warn_of_lists(plan: Plan, old: str, name: str, source: str) -> None:
    """Name the sets and agents' lists that treat a skill's new name unlike its old one."""
    selectors = Selectors(plan.store.root)
    places = []
    for table, lists in (("sets", plan.config.sets), ("agents", plan.config.agents)):
        for key, listed in lists.items():
            selects = selectors.test_of(listed)
            if {old, f"!{old}"} & set(listed) or selects(old, source) != selects(name, source):
                places.append(f"{key} in [{table}]")
    if places:
        message = f"{old} is now {name}, but {CONFIG} goes by the old name for {', '.join(places)}"
        report.warn("renamed-upstream", f"{message}; edit that, then run {command('sync')}")


def _renamed(
    plan: Plan, fetcher: Fetcher, found: Found, entry: Entry, name: str, untouched: str | None
) -> Placed:
    """The record of one version under a new name. Out of reach, its digest stays unknown."""
    pristine = local_pristine(plan.store, fetcher, found, entry, untouched)
    if pristine is None:
        return Placed(entry._replace(renamed=True, renamed_digest=None), "", "")
    named = with_name(pristine, name)
    is_edited = digest(named) != entry.digest
    entry = entry._replace(renamed=is_edited, renamed_digest=digest(named) if is_edited else None)
    return Placed.of(entry, named)
