"""Which skills each agent's folder gets: those in its `[agents]` entry that are not disabled."""

import os
from collections.abc import Iterator

from skillctl.links.survey import AgentFolder
from skillctl.store.layout import Store
from skillctl.store.lockfile import Lock
from skillctl.store.selectors import Selectors
from skillctl.store.wishes import read_wishes


class Assignment:
    def __init__(self, store: Store, lock: Lock) -> None:
        self._only = read_wishes(store).agents
        self._selectors = Selectors(store, lock.skills)
        self._disabled = store.disabled()
        self._absent = {name for name in lock.skills if not os.path.lexists(f"{store.root}/{name}")}

    def skills_of(self, folder: AgentFolder, skills: set[str]) -> set[str]:
        """Pick a folder's skills. Agents that share a folder all get what any of them gets."""
        wanted = [self._only.get(agent, ["*"]) for agent in folder.readers]
        if ["*"] not in wanted:
            skills = set(self._selectors.pick((s for each in wanted for s in each), skills))
        return skills - self._disabled

    def awaited_in(self, folder: AgentFolder) -> set[str]:
        """List the locked skills that `sync` has yet to restore. Their committed links stay."""
        return self.skills_of(folder, self._absent) if folder.mode else set()

    def disagreements(self, folder: AgentFolder) -> Iterator[str]:
        agents = folder.readers
        if len({frozenset(self._only.get(agent, ["*"])) for agent in agents}) > 1:
            yield (
                f"{' and '.join(agents)} share {folder.path}, "
                "so each also sees the skills that were chosen for the others"
            )
