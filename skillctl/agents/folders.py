"""What is in the agents' folders, against what should be. Nothing here writes."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import Literal, NamedTuple

from skillctl.agents.detect import serving_folder
from skillctl.agents.on_demand import FINDER_PATH, finder_text, is_finder_current
from skillctl.agents.records import FALLBACK, FOREIGN, LAST, Records
from skillctl.base.filetree.caches import cache_folders, split_off
from skillctl.base.filetree.delete import is_leftover
from skillctl.base.filetree.disk import is_within, read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.filetree.symlinks import is_junction, is_link, read_link
from skillctl.base.ignored import is_built, is_private, never_copied
from skillctl.base.system import path_from
from skillctl.base.userdirs import git_root
from skillctl.formats.header import SKILL_MD
from skillctl.sources.git.worktree import git_ignored_in, ignored
from skillctl.store.agents import known_agents
from skillctl.store.files import stored_tree
from skillctl.store.layout import DEFAULT_NAME, STATE
from skillctl.store.store import Store

Occupant = Literal["nothing", "link", "copy", "edited copy", "last copy", "unreadable", "foreign"]


class AgentFolder(NamedTuple):
    # Several agents may read one folder.
    agents: list[str]
    path: Path
    # "link" or "copy"; None once its agents are unlinked.
    mode: str | None
    # The relative path from it to the store, which starts every link.
    to_store: str
    copies: dict[str, list[str]]
    # The real paths of all the agents' folders, which no copy may hold.
    peers: list[str]
    # The linked agents that get their skills here, though some may have a folder of their own.
    readers: list[str]
    # Gives, for a skill, the test of whether git ignores a path and would stage it in a copy here.
    exposed: Callable[[str], Callable[[str], bool]]
    # For each name that is no folder of the store, as a plugin's skill is not, its path there.
    inner: dict[str, str]

    def stored_as(self, name: str) -> str:
        return self.inner.get(name, name)

    @property
    def takes_whole(self) -> bool:
        agents = filter(None, map(known_agents().get, self.readers))
        return any(each.takes_plugins == "link" for each in agents)

    def link_target(self, name: str) -> str:
        return os.path.join(self.to_store, *self.stored_as(name).split("/"))

    def junction_target(self, name: str) -> str:
        return os.path.normpath(os.path.join(os.path.realpath(self.path), self.link_target(name)))


class LinkMismatch(NamedTuple):
    """One place in an agent's folder that is not as it should be."""

    folder: AgentFolder
    name: str
    occupant: Occupant
    # False when the skill has left the store, or the agent has been unlinked.
    wanted: bool

    @property
    def path(self) -> Path:
        return self.folder.path / self.name

    @property
    def is_repairable(self) -> bool:
        return self.occupant in ("nothing", "link", "copy")


def agent_folders(store: Store, linked: dict[str, str], records: Records) -> list[AgentFolder]:
    """The folders of the agents that are linked, or were. The store itself needs no links."""
    records = _with_former_folders(store, linked, records)
    served: dict[str, list[str]] = {}
    for agent in sorted(linked):
        if path := serving_folder(store, agent, linked):
            served.setdefault(os.path.realpath(path), []).append(agent)
    sharing: dict[str, list[str]] = {}
    for agent in sorted({*linked, *records}):
        if path := store.agent_folder(agent):
            sharing.setdefault(os.path.realpath(path), []).append(agent)
    root = os.path.join(os.path.realpath(store.root.parent), store.root.name)
    folders = []
    for real, agents in sharing.items():
        if is_within(real, store.root):
            continue
        readers = served.get(real, [])
        modes = {linked[agent] for agent in readers}
        mode = next((each for each in ("copy", "link") if each in modes), None)
        copies = {name: marks for each in agents for name, marks in records.get(each, {}).items()}
        path = store.agent_folder(agents[0]) or Path(real)
        to_store = path_from(real, root)
        peers, exposed = list(sharing), _exposure(store, path)
        folders.append(
            AgentFolder(agents, path, mode, to_store, copies, peers, readers, exposed, {})
        )
    return folders


def _with_former_folders(store: Store, linked: dict[str, str], records: Records) -> Records:
    """Add the folders that agents have left, so that our links and copies leave them too."""
    if not store.is_global:
        return records
    former: Records = {}
    for agent in map(known_agents().get, {*linked, *records}):
        if agent and agent.formerly and agent.per_user(agent.formerly).is_dir():
            former[agent.folder_id(agent.formerly)] = dict(records.get(agent.id, {}))
    return former | records


def escapes(store: Store, folder: AgentFolder) -> bool:
    """Whether an agent's folder leads out of the project, as a cloned one could make it."""
    return not store.is_global and not is_within(folder.path, store.project)


def occupant(folder: AgentFolder, name: str) -> Occupant:
    path = os.path.join(folder.path, name)
    if is_link(path):
        is_ours = _leads_to_store(folder, name) or _leads_to_namesake(folder, name)
        return "link" if is_ours else "foreign"
    if os.path.isfile(path):
        # Where git may not make links, it checks one out as a file that holds the target.
        target = os.fsencode(Path(folder.link_target(name)).as_posix())
        is_stub = os.path.getsize(path) < 4096 and Path(path).read_bytes() == target
        return "link" if is_stub else "foreign"
    if not os.path.lexists(path):
        return "nothing"
    if FOREIGN in folder.copies.get(name, [FOREIGN]):
        return "foreign"
    if LAST in folder.copies[name]:
        return "last copy"
    try:
        return "copy" if is_untouched(path, folder.copies[name]) else "edited copy"
    except PermissionError:
        return "unreadable"


def is_untouched(copy: str, marks: Collection[str]) -> bool:
    """Whether a copy is one that was made, but for the caches that tools have left in it since."""
    tree = read_tree(copy)
    if fingerprint(tree) in marks:
        return True
    caches = cache_folders(tree)
    # Packages may have been copied with the skill.
    choices = (caches, {each for each in caches if not is_built(each)})
    return any(fingerprint(split_off(tree, each)[0]) in marks for each in choices if each)


def _leads_to_store(folder: AgentFolder, name: str) -> bool:
    path = os.path.join(folder.path, name)
    target = folder.junction_target(name) if is_junction(path) else folder.link_target(name)
    return os.path.normcase(read_link(path)) == os.path.normcase(target)


def _leads_to_namesake(folder: AgentFolder, name: str) -> bool:
    """Whether a link is ours from before: of a plugin's skill, or from before the project moved."""
    path = os.path.join(folder.path, name)
    target = Path(read_link(path))
    if is_junction(path) and not os.path.exists(path):
        return target.parts[-2:] == Path(folder.junction_target(name)).parts[-2:]
    store = folder.junction_target("") if is_junction(path) else folder.to_store
    return target.name == name and target.is_relative_to(store)


class AgentCopy(NamedTuple):
    tree: Tree
    left_out: list[str]


def copy_of(store: Store, folder: AgentFolder, name: str) -> AgentCopy:
    """List the files of an agent's copy. An editable skill may be the whole project."""
    if folder.stored_as(name) == FINDER_PATH:
        # A fresh clone has the copy before it has the original.
        return AgentCopy({SKILL_MD: MemoryNode(finder_text(store))}, [])
    real = os.path.realpath(store.root / folder.stored_as(name))
    inside = [each for each in folder.peers if each.startswith(os.path.join(real, ""))]
    peers = {Path(os.path.relpath(each, real)).as_posix() for each in inside}
    is_exposed, private = folder.exposed(folder.stored_as(name)), []

    def skip(path: str) -> bool:
        is_store = path.endswith(DEFAULT_NAME) and os.path.isdir(f"{real}/{path}/{STATE}")
        if never_copied(path) or path in peers or is_store:
            return True
        if is_withheld := is_private(path) or is_exposed(path):
            private.append(path)
        return is_withheld

    return AgentCopy(stored_tree(store, real, skip), sorted(private))


def _exposure(store: Store, folder: Path) -> Callable[[str], Callable[[str], bool]]:
    @cache
    def exposed_below(origin: Path, copy: Path) -> set[str]:
        paths = git_ignored_in(origin)
        if paths and git_root(folder):
            inside = Path(os.path.relpath(copy, git_root(folder))).as_posix()
            places = {f"{inside}/{p}{'/' if (origin / p).is_dir() else ''}": p for p in paths}
            paths -= {places[each] for each in ignored(git_root(folder) or folder, places)}
        return paths

    def exposed(name: str) -> Callable[[str], bool]:
        if "/" in name or is_link(store.root / name):
            own = exposed_below((store.root / name).resolve(), folder / Path(name).name)
            return lambda path: path in own
        in_store = exposed_below(store.root, folder)
        return lambda path: f"{name}/{path}" in in_store

    return exposed


def mismatches(
    store: Store,
    folder: AgentFolder,
    skills: set[str],
    awaited: set[str],
    known: Iterable[str] = (),
) -> Iterator[LinkMismatch]:
    """Look at the places that the whitelist shows, and at those of the `known` names."""
    wanted = skills if folder.mode else set()
    names = wanted.union(filterfalse(is_leftover, store.names_in(folder.path)), known) - awaited
    if folder.mode == "link":
        names -= plain_links(folder, wanted)
    for name in sorted(names):
        found = occupant(folder, name)
        if name in wanted:
            if not _is_in_step(store, folder, name, found):
                yield LinkMismatch(folder, name, found, wanted=True)
        elif found not in ("foreign", "nothing"):
            yield LinkMismatch(folder, name, found, wanted=False)


def plain_links(folder: AgentFolder, names: Iterable[str]) -> set[str]:
    """Pick the names that have just the link that skillctl makes. Most have, and one call tells."""
    here, there = os.path.join(folder.path, ""), folder.link_target("")
    found = set()
    for name in names:
        with suppress(OSError):
            if name not in folder.inner and read_link(here + name) == there + name:
                found.add(name)
    return found


def _is_in_step(store: Store, folder: AgentFolder, name: str, found: Occupant) -> bool:
    path = os.path.join(folder.path, name)
    if found == "link":
        if folder.stored_as(name) == FINDER_PATH and not is_finder_current(store):
            return False
        return folder.mode == "link" and is_link(path) and _leads_to_store(folder, name)
    if found == "copy":
        # In link mode a copy is the fallback, and stays for as long as it is current.
        is_allowed = folder.mode == "copy" or FALLBACK in folder.copies[name]
        with suppress(PermissionError):
            current = fingerprint(copy_of(store, folder, name).tree)
            return is_allowed and is_untouched(path, [current])
        return False
    # An editable skill may live in the agent's folder, or be linked there by hand.
    return found == "foreign" and os.path.realpath(path) == os.path.realpath(
        store.root / folder.stored_as(name)
    )
