"""Which skills each agent's folder should hold, after `--only`, `disable` and revoking."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from skillctl.agents.folders import AgentFolder
from skillctl.agents.on_demand import FINDER, FINDER_PATH
from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.names import is_among, plugin_of, top_of
from skillctl.formats.header import main_file
from skillctl.store.config import read_config
from skillctl.store.holdings import has_skill_md, holdings
from skillctl.store.lockfile import Lock
from skillctl.store.revoked import revoked_skills
from skillctl.store.scan import lost_target
from skillctl.store.selectors import Selectors
from skillctl.store.store import Store


class Share(NamedTuple):
    """What one folder should hold, by the names there."""

    wanted: set[str]
    # The skills that have yet to be restored or linked again. Their links stay.
    awaited: set[str]
    # The skills of plugins whose names others have, each with that other.
    clashes: dict[str, str]


class Assignment:
    def __init__(self, store: Store, lock: Lock) -> None:
        config = read_config(store.root)
        self._store, self._only = store, config.selectors()
        self.on_demand = lock.agents.keys() & config.on_demand
        self._selectors = Selectors(store.root, lock.skills)
        self._off = store.disabled().union(revoked_skills(store))
        held, self.plugins, _ = holdings(store)
        # A whitelist may show a skill and not its plugin, whose links are then left as they are.
        held = {n: at for n, at in held.items() if n == at or plugin_of(n) in (None, *self.plugins)}
        whole = holdings(Store(store.root)).folders if store.whitelist.hides_any else {}
        self._hidden = whole.keys() - held.keys()
        self._hidden_parts = {name.partition(":")[2] for name in self._hidden}
        self.skills = {n: path for n, path in held.items() if _has_header(f"{store.root}/{path}")}
        unlocked = (name for name in store.every_folder() if name not in lock.skills)
        lost = (name for name in unlocked if lost_target(f"{store.root}/{name}"))
        self._absent = {*store.absent(lock.skills), *lost}

    def chosen(self, agents: list[str], names: Collection[str]) -> list[str]:
        """Pick what some agents get. Those that share a folder all get what any of them gets."""
        wanted = [self._only.get(agent, ["*"]) for agent in agents]
        if ["*"] not in wanted:
            names = {name for each in wanted for name in self._selectors.pick(each, names)}
        return sorted(name for name in names if not is_among(name, self._off))

    def whole_plugins(self, agents: list[str]) -> list[str]:
        """List the plugins of which some agents get any skill, or that have none."""
        members = [name for name in self.skills if plugin_of(name) in self.plugins]
        bare = set(self.plugins).difference(map(top_of, members))
        return sorted(set(map(top_of, self.chosen(agents, [*members, *bare]))))

    def share_of(self, folder: AgentFolder) -> Share:
        """Settle what a folder should hold, and tell it where in the store each of those is."""
        if not folder.mode:
            return Share(set(), self._hidden | self._hidden_parts, {})
        chosen = self.chosen(folder.readers, self.skills)
        members = [name for name in chosen if plugin_of(name) in self.plugins]
        owners = {name: name for name in set(chosen).difference(members)}
        clashes = {}
        if folder.takes_whole:
            owners |= {name: name for name in self.whole_plugins(folder.readers)}
        for name in () if folder.takes_whole else members:
            if (owner := owners.setdefault(name.partition(":")[2], name)) != name:
                clashes[name] = owner
        paths = ((name, self.skills.get(owner, owner)) for name, owner in owners.items())
        folder.inner.update((name, path) for name, path in paths if path != name)
        if self.on_demand.intersection(folder.readers):
            # A stored skill of this name is then on demand too.
            owners[FINDER] = folder.inner[FINDER] = FINDER_PATH
        awaited = set(self.chosen(folder.readers, self._absent))
        # A link into a plugin that has yet to be restored stays too.
        for name in self._store.names_in(folder.path) if awaited else ():
            if is_link(path := folder.path / name) and awaited & set(Path(read_link(path)).parts):
                awaited.add(name)
        awaited |= self._hidden | self._hidden_parts.difference(owners)
        return Share(set(owners), awaited, clashes)


def _has_header(folder: str) -> bool:
    return has_skill_md(folder) or (
        os.path.isdir(folder) and os.access(folder, os.R_OK) and bool(main_file(os.listdir(folder)))
    )
