"""The skills in agents' folders that skillctl did not put there."""

import os
from pathlib import Path
from typing import NamedTuple

from skillctl.agents.detect import detected_agents
from skillctl.agents.folders import agent_folders, occupant
from skillctl.agents.records import read_records
from skillctl.base.filetree.disk import is_within, read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.names import is_folder_name
from skillctl.formats.header import main_file
from skillctl.formats.plugin import is_plugin
from skillctl.operations.migrate.origins import Origin
from skillctl.store.agents import OPENSKILLS, known_agents
from skillctl.store.holdings import outline
from skillctl.store.layout import AGENT
from skillctl.store.store import Store


class Place(NamedTuple):
    """A skill's folder, or a link to one, in an agent's folder."""

    # An agent's id, or the `folder_id` of another folder that it reads.
    agent: str
    path: Path
    tree: Tree

    @property
    def key(self) -> str:
        return f"{AGENT}/{self.agent}/{self.path.name}"


def _folders(store: Store, linked: dict[str, str]) -> dict[str, Path]:
    """Each agent folder that exists, under the likeliest of the agents that share it."""
    preferred = [
        *linked,
        *detected_agents(store),
        "universal",
        "codex",
        *known_agents(),
        OPENSKILLS.id,
        *(
            agent.folder_id(folder)
            for agent in known_agents().values()
            for folder in agent.other_dirs(per_user=store.is_global)
        ),
    ]
    by_real_path: dict[str, tuple[str, Path]] = {}
    for agent in preferred:
        path = store.agent_folder(agent)
        if path is None or not path.is_dir() or is_within(path, store.root):
            continue
        if store.is_global or is_within(path, store.project):
            by_real_path.setdefault(os.path.realpath(path), (agent, path))
    return dict(by_real_path.values())


def foreign_places(
    store: Store, linked: dict[str, str], origins: dict[str, Origin]
) -> dict[str, list[Place]]:
    ours = {f.path: f for f in agent_folders(store, linked, read_records(store))}
    places: dict[str, list[Place]] = {}
    for agent, folder in _folders(store, linked).items():
        # `skills/` is one agent's folder, but far more often the project's own work.
        is_visible = not store.is_global and not _is_hidden(folder.relative_to(store.project))
        for name in store.names_in(folder):
            path = folder / name
            if not (is_folder_name(name) and path.is_dir()):
                continue
            if is_visible and not (name in origins and is_link(path)):
                continue
            is_ours = folder in ours and occupant(ours[folder], name) != "foreign"
            if is_ours or is_within(path, store.root):
                continue
            if main_file(os.listdir(path)) or is_plugin(outline(path)):
                places.setdefault(name, []).append(Place(agent, path, read_tree(path)))
    return places


def _is_hidden(relative: Path) -> bool:
    return relative.parts[0].startswith(".")


def one_version(places: list[Place], skipped: dict[Path, str]) -> list[Place]:
    """The first real folder, with the identical copies of it and the links to those."""
    folders = [each for each in places if not is_link(each.path)]
    same = [each for each in folders if fingerprint(each.tree) == fingerprint(folders[0].tree)]
    real_paths = {os.path.realpath(each.path) for each in same}
    links = [p for p in places if is_link(p.path) and os.path.realpath(p.path) in real_paths]
    for each in places:
        if is_link(each.path) and each not in links:
            install = command(
                "install -e", os.path.realpath(each.path), plugin=is_plugin(outline(each.path))
            )
            skipped[each.path] = f"it links elsewhere; {install} adopts that"
        elif each not in same and each not in links:
            skipped[each.path] = f"it differs from {same[0].path}, which is adopted"
    return same + links
