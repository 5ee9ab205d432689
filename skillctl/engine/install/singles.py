"""Replacing the skills that were installed one by one with the plugin that they are from."""

from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.caches import split_off
from skillctl.base.filetree.nodes import Tree, in_memory, join
from skillctl.base.hints import command
from skillctl.engine.install.place import PreparedSkill
from skillctl.engine.plugin import declared_skills
from skillctl.engine.rename import rename_in_config
from skillctl.engine.resolve.selection import Choice
from skillctl.engine.status import locked_states
from skillctl.engine.upstream.locked import check_unmoved, retire
from skillctl.engine.upstream.merge_base import merge_base
from skillctl.formats.plugin import members_of
from skillctl.formats.source.canonical import same_source
from skillctl.merging.trees import merge_trees
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.state import SkillState
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan


class Singles(NamedTuple):
    # The plugin with their edits, and each with the name that it has in the plugin.
    plugin: PreparedSkill
    replaced: list[tuple[SkillState, str]]

    def make_way(self, plan: Plan) -> None:
        for found, name in self.replaced:
            check_unmoved(plan, found)
            if found.name in plan.disabled:
                plan.disabled.add(name)
            retire(plan, found)
            rename_in_config(plan, found.name, name, found.entry.source if found.entry else None)


def singles_of(store: Store, fetcher: Fetcher, choice: Choice, plugin: PreparedSkill) -> Singles:
    (spec, source), candidate, _ = choice
    assert candidate.whole is not None
    folders, inside = declared_skills(source, candidate.whole), members_of(plugin.files)
    by_path = {folders[name]: name for name in inside.keys() & folders.keys()}
    entries = read_lock(store.root / LOCK).skills
    members = {
        name: by_path[entry.path]
        for name, entry in entries.items()
        if entry.path in by_path and not entry.plugin and same_source(entry.source, spec.location)
    }
    files, replaced = plugin.files, []
    for found in locked_states(store, list(members)) if members else ():
        member = members[found.name]
        replaced.append((found, f"{plugin.name}:{member}"))
        if found.state == "modified":
            files = _with_edits(files, inside[member], found, merge_base(store, fetcher, found))
    if files is plugin.files:
        return Singles(plugin, replaced)
    if plugin.entry is None:
        raise _cannot(replaced[0][0].name, "an editable plugin cannot take")
    return Singles(plugin._replace(files=files, is_relayed=True), replaced)


def _with_edits(files: Tree, folder: str, found: SkillState, base: Tree | None) -> Tree:
    others, inside = split_off(files, [folder])
    new = {path[len(folder) + 1 :]: node for path, node in inside.items()}
    # The edits are read again after their folder has gone.
    merged, conflicts = merge_trees(base or {}, in_memory(found.tree), new, None)
    if conflicts or base is None:
        raise _cannot(found.name, "cannot be merged into the plugin's version")
    return others | {join(folder, path): node for path, node in merged.items()}


def _cannot(name: str, why: str) -> SkillError:
    message = f"nothing was changed, since {name} has edits that {why}"
    return SkillError("conflict", message, f"Run {command('update', name)}, or archive it first.")
