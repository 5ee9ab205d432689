"""migrate: adopt the skills in agents' folders, whoever put them there."""

import os
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import Tree, link_to
from skillctl.base.hints import command
from skillctl.base.results import Failure, Record, Result, Skipped, by_cause, failures, internal
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.transaction import change
from skillctl.operations.migrate.base_version import find_base, without_traces
from skillctl.operations.migrate.origins import Origin, embedded_origin, recorded_origins
from skillctl.operations.migrate.places import Place, foreign_places, one_version
from skillctl.sources.fetcher import Fetcher
from skillctl.store.agents import agent_of
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.store import Store
from skillctl.store.transaction.plan import PendingEntry, Plan


class Adoption(NamedTuple):
    name: str
    places: list[Place]
    tree: Tree
    # The manager that installed it; None for a plain skill.
    tool: str | None = None
    pending: PendingEntry | None = None
    base_known: bool = True

    @property
    def is_edited(self) -> bool:
        return self.pending is not None and digest(self.tree) != digest(self.pending.upstream)


class MigratedSkill(Record):
    name: str
    # The manager that installed it, and its source; None for a plain skill.
    tool: str | None
    source: str | None
    modified: bool
    base_known: bool
    entry: Entry | None = internal()


class Migrated(Result):
    migrated: list[MigratedSkill]
    skipped: list[Skipped]
    failed: list[Failure]


def migrate(store: Store, *, dry_run: bool = False) -> Migrated:
    """Move the skills in agents' folders into the store, with their origins and edits."""
    if not read_lock(store.root / LOCK).agents:
        store.serve_this_project()
    origins = recorded_origins(store.project, store.is_global)
    adoptions: list[Adoption] = []
    skipped: dict[Path, str] = {}
    failed: dict[str, SkillError] = {}
    with fetcher_for(store) as fetcher:
        taken = Plan(store, "migrate")
        for name, places in sorted(foreign_places(store, taken.lock.agents, origins).items()):
            places = one_version(places, skipped)
            if places and taken.holder_of(name):
                skipped[places[0].path] = f"the store already has a skill called {name}"
            elif places:
                try:
                    adoptions.append(_adoption(store, fetcher, places, origins.get(name)))
                except SkillError as error:
                    failed[name] = error
        failed |= change(store, "migrate", lambda plan: _fill(plan, adoptions), dry_run)
        migrated = [_described(each) for each in adoptions if each.name not in failed]
    for path, reason in skipped.items():
        report.warn("skipped", f"skipped {report.short_path(path)}: {reason}")
    if names := [each.name for each in migrated if each.tool == "skills"]:
        report.warn(
            "other-manager",
            f"npm's `skills` still lists {report.some(names)} in its lock file, so `skills update` "
            f"would replace the links with copies. Use {command('update')} from now on",
        )
    return Migrated(
        migrated=migrated,
        skipped=[Skipped(path=str(path), message=reason) for path, reason in skipped.items()],
        failed=failures(failed),
        errors=by_cause("could not adopt", failed),
    )


def _described(adoption: Adoption) -> MigratedSkill:
    name = adoption.name
    entry = adoption.pending.entry if adoption.pending else None
    if not adoption.base_known:
        report.warn(
            "base-unknown",
            f"the base of {name} is unknown: no upstream version matches. It is locked to "
            f"the closest, and all that {command('diff', name)} shows counts as your edits",
        )
    return MigratedSkill(
        name=name,
        tool=adoption.tool,
        source=entry.source if entry else None,
        modified=adoption.is_edited,
        base_known=adoption.base_known,
        entry=entry,
    )


def _adoption(
    store: Store, fetcher: Fetcher, places: list[Place], recorded: Origin | None
) -> Adoption:
    name, local = places[0].path.name, places[0].tree
    origin = embedded_origin(local) or recorded
    if origin is None:
        return Adoption(name, places, local)
    if os.path.isabs(origin.source) and (
        not os.path.exists(origin.source) or any(is_within(origin.source, p.path) for p in places)
    ):
        report.warn(
            "gone-upstream",
            f"{name} is adopted as a local skill: its source, {origin.source}, is gone",
        )
        return Adoption(name, places, local, origin.tool)
    report.progress(f"Finding the origin of {name}")
    match = find_base(fetcher, store.root.parent, name, origin, local)
    entry = Entry(match.spec.location, match.spec.ref, match.folder or ".", match.commit, "")
    tree = without_traces(origin.tool, local, match.tree)
    pending = PendingEntry(entry, match.tree, match.tree)
    return Adoption(name, places, tree, origin.tool, pending, match.is_base)


def _with_links_retargeted(store: Store, adoption: Adoption, names: dict[str, str]) -> Tree:
    """Rewrite the symlinks that lead out of a skill, so that they still work from the store.

    `names` has the name of each adopted skill, by the real path of its old folder.
    """
    tree = dict(adoption.tree)
    root = Path(os.path.realpath(store.root))
    old_folder = os.path.realpath(adoption.places[0].path)
    for path, node in adoption.tree.items():
        if node.kind != "link":
            continue
        written = os.fsdecode(node.read())
        target = Path(os.path.normpath(os.path.join(old_folder, os.path.dirname(path), written)))
        if not os.path.isabs(written) and target.is_relative_to(old_folder):
            continue
        real = Path(os.path.realpath(target))
        if adopted := next((each for each in (real, *real.parents) if str(each) in names), None):
            target = root / names[str(adopted)] / real.relative_to(adopted)
        elif real.is_relative_to(root):
            target = real
        elif os.path.isabs(written):
            continue
        tree[path] = link_to(os.path.relpath(target, (root / adoption.name / path).parent))
    return tree


def _fill(plan: Plan, adoptions: list[Adoption]) -> dict[str, SkillError]:
    """Plan the adoptions, and return the refusals."""
    refused = {}
    names = {os.path.realpath(place.path): each.name for each in adoptions for place in each.places}
    for each in adoptions:
        plan.check_free(each.name, "Run it again.")
        content = _with_links_retargeted(plan.store, each, names)
        try:
            plan.put_skill(each.name, content, each.pending, files=each.tree, is_own=True)
        except SkillError as error:
            refused[each.name] = error
            continue
        for place in each.places:
            plan.remove(place.key, fingerprint(place.tree))
            plan.lock.agents.setdefault(agent_of(place.agent), "link")
    return refused
