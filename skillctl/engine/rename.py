"""Moving a skill to another name, inside and out, with its provenance."""

from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.ignored import never_checked
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.upstream.locked import local_pristine
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.plugin import is_plugin, keeps_its_name
from skillctl.formats.set_name import name_edits, with_name
from skillctl.sources.fetcher import Fetcher
from skillctl.store.files import stored_tree
from skillctl.store.holdings import outline
from skillctl.store.lockfile import Entry
from skillctl.store.lookup import Found
from skillctl.store.policy import approval_digest
from skillctl.store.records import Placed
from skillctl.store.selectors import Selectors
from skillctl.store.skill_files import SkillFiles
from skillctl.store.transaction.plan import Plan


def move_and_name(plan: Plan, found: Found, entry: Entry | None, name: str) -> None:
    """Move a live or archived skill to `name`, setting the name inside it if that is new."""
    if name != found.name and is_plugin(outline(found.folder)):
        raise keeps_its_name(found.name)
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


def carry_settings(plan: Plan, found: Found, entry: Entry | None, name: str) -> None:
    """Have a skill's settings follow it, its approval too: its name is among its bytes."""
    rename_in_config(plan, found.name, name, entry.source if entry else None)
    if (approved := plan.config.approved.get(found.name)) and found.folder.is_dir():
        files = stored_tree(plan.store, found.folder, never_checked)
        for tree in (files, SkillFiles(plan.store).split(found.folder, files).own):
            if approval_digest(tree) == approved:
                named = tree if is_link(found.folder) else with_name(tree, name)
                plan.set_config(f"approved/{name}", approval_digest(named))


def rename_in_config(plan: Plan, old: str, name: str, source: str | None) -> None:
    """Have every key of skillctl.toml that goes by a skill's name follow it to the new one."""
    config, selectors = plan.config, Selectors(plan.store.root)
    plan.set_config(f"approved/{old}", None)
    plan.set_config(f"packages/{old}", None)
    plan.set_config(f"packages/{name}", config.packages.get(old) or config.packages.get(name))
    spelled = {old: name, f"!{old}": f"!{name}"}
    for table, lists in (("sets", config.sets), ("agents", config.agents)):
        for key, listed in lists.items():
            new = [spelled.get(each, each) for each in plan.config_value(f"{table}/{key}")]
            # A set that the list names follows by itself.
            was_in, is_in = (
                selectors.test_of(each for each in its if "set:" not in each)(skill, source)
                for its, skill in ((listed, old), (new, name))
            )
            if was_in != is_in:
                new.append(name if was_in else f"!{name}")
            plan.set_config(f"{table}/{key}", new)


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
