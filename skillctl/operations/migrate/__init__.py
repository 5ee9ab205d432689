"""migrate: adopt the skills in agents' folders, whoever put them there."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within, read_tree
from skillctl.base.filetree.hashing import digest, fingerprint
from skillctl.base.filetree.nodes import Tree, link_to
from skillctl.base.names import is_folder_name
from skillctl.engine.applying import change
from skillctl.engine.fetching import fetcher_for
from skillctl.formats.header import main_file
from skillctl.links import survey
from skillctl.links.detect import detected_agents
from skillctl.links.records import read_records
from skillctl.operations.migrate.matching import find_base
from skillctl.operations.migrate.origins import Origin, embedded_origin, recorded_origins
from skillctl.operations.migrate.traces import without_traces
from skillctl.sources.fetcher import Fetcher
from skillctl.store.agents import OPENSKILLS, known_agents
from skillctl.store.layout import AGENT, LOCK, Store
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.plan import Pin, Plan


class Place(NamedTuple):
    """A skill's folder, or a link to one, in an agent's folder."""

    agent: str
    path: Path
    tree: Tree

    @property
    def key(self) -> str:
        return f"{AGENT}/{self.agent}/{self.path.name}"


class Adoption(NamedTuple):
    name: str
    places: list[Place]
    tree: Tree
    # The manager that installed it; None for a plain skill.
    tool: str | None = None
    pin: Pin | None = None
    base_known: bool = True

    @property
    def is_edited(self) -> bool:
        return self.pin is not None and digest(self.tree) != digest(self.pin.upstream)


@dataclass
class Migration:
    adopted: list[Adoption] = field(default_factory=list)
    # By path, with the reason.
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, SkillError] = field(default_factory=dict)


def migrate(store: Store, *, dry_run: bool = False) -> Migration:
    origins = recorded_origins(store.project, store.is_global)
    result = Migration()
    with fetcher_for(store) as fetcher:
        lock = read_lock(store.root / LOCK)
        taken = Plan(store, "migrate")
        for name, places in sorted(_places(store, lock.agents, origins).items()):
            places = _one_version(places, result)
            if places and taken.holder_of(name):
                result.skipped[str(places[0].path)] = f"the store already has a skill called {name}"
            elif places:
                try:
                    result.adopted.append(_adoption(store, fetcher, places, origins.get(name)))
                except SkillError as error:
                    result.failed[name] = error
        change(store, "migrate", lambda plan: _fill(plan, result.adopted), dry_run)
    return result


def _folders(store: Store, linked: dict[str, str]) -> dict[str, Path]:
    """Each agent folder that exists, under the likeliest of the agents that share it."""
    preferred = [
        *linked,
        *detected_agents(store),
        "universal",
        "codex",
        *known_agents(),
        OPENSKILLS.id,
    ]
    by_real_path: dict[str, tuple[str, Path]] = {}
    for agent in preferred:
        path = store.agent_folder(agent)
        if path is None or not path.is_dir() or is_within(path, store.root):
            continue
        if store.is_global or is_within(path, store.project):
            by_real_path.setdefault(os.path.realpath(path), (agent, path))
    return dict(by_real_path.values())


def _places(
    store: Store, linked: dict[str, str], origins: dict[str, Origin]
) -> dict[str, list[Place]]:
    ours = {f.path: f for f in survey.agent_folders(store, linked, read_records(store))}
    places: dict[str, list[Place]] = {}
    for agent, folder in _folders(store, linked).items():
        # `skills/` is one agent's folder, but far more often the project's own work.
        is_visible = not store.is_global and not folder.relative_to(store.project).parts[
            0
        ].startswith(".")
        for path in sorted(folder.iterdir()):
            name = path.name
            if not (is_folder_name(name) and store.allows(name) and path.is_dir()):
                continue
            if is_visible and not (name in origins and path.is_symlink()):
                continue
            is_ours = folder in ours and survey.occupant(ours[folder], name) != "foreign"
            if main_file(os.listdir(path)) and not is_ours and not is_within(path, store.root):
                places.setdefault(name, []).append(Place(agent, path, read_tree(path)))
    return places


def _one_version(places: list[Place], result: Migration) -> list[Place]:
    """The first real folder, with the identical copies of it and the links to those."""
    folders = [each for each in places if not each.path.is_symlink()]
    same = [each for each in folders if fingerprint(each.tree) == fingerprint(folders[0].tree)]
    real_paths = {os.path.realpath(each.path) for each in same}
    links = [p for p in places if p.path.is_symlink() and os.path.realpath(p.path) in real_paths]
    for each in places:
        if each.path.is_symlink() and each not in links:
            result.skipped[str(each.path)] = "it links elsewhere; `skillctl install -e` adopts that"
        elif each not in same and each not in links:
            result.skipped[str(each.path)] = f"it differs from {same[0].path}, which is adopted"
    return same + links


def _adoption(
    store: Store, fetcher: Fetcher, places: list[Place], recorded: Origin | None
) -> Adoption:
    name, local = places[0].path.name, _with_links_reaimed(store, places[0])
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
    return Adoption(
        name, places, tree, origin.tool, Pin(entry, match.tree, match.tree), match.is_base
    )


def _with_links_reaimed(store: Store, place: Place) -> Tree:
    """A relative link out of the skill would miss from the store, which lies at another depth."""
    tree = dict(place.tree)
    old_home, new_home = (
        os.path.realpath(place.path),
        Path(os.path.realpath(store.root), place.path.name),
    )
    for path, node in place.tree.items():
        target = os.fsdecode(node.read()) if node.kind == "link" else ""
        aim = os.path.normpath(os.path.join(old_home, os.path.dirname(path), target))
        if not os.path.isabs(target) and not Path(aim).is_relative_to(old_home):
            tree[path] = link_to(os.path.relpath(aim, (new_home / path).parent))
    return tree


def _fill(plan: Plan, adoptions: list[Adoption]) -> None:
    for each in adoptions:
        plan.check_free(each.name, "Run it again.")
        plan.add(each.name, each.tree)
        for place in each.places:
            plan.remove(place.key, fingerprint(place.tree))
            plan.lock.agents.setdefault(place.agent, "link")
        if each.pin is not None:
            plan.pin(each.name, each.pin)
    plan.names = [each.name for each in adoptions]
