"""Which agents get which of the store's skills, also through the folders of other agents."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from skillctl.agents.folders import AgentFolder, agent_folders
from skillctl.agents.settings import AgentSettings
from skillctl.base.errors import UNREADABLE, ignoring
from skillctl.base.hints import command
from skillctl.base.report import short_path, some
from skillctl.store.agents import known_agents, title_of
from skillctl.store.config import read_config
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.selectors import Selectors
from skillctl.store.store import Store


def settings_of(store: Store, agent_id: str) -> AgentSettings:
    return AgentSettings(known_agents()[agent_id], None if store.is_global else store.project)


class Audience:
    """Which agents get each skill, as a team shares it: one that a person has disabled counts."""

    def __init__(self, store: Store, lock: Lock | None = None) -> None:
        """A damaged lock links no agent."""
        self.store = store
        self._only: dict[str, list[str]] = {}
        self.on_demand: Collection[str] = ()
        with ignoring(*UNREADABLE), suppress(OSError):
            lock = lock or read_lock(store.root / LOCK)
            config = read_config(store.root)
            self._only, self.on_demand = config.selectors(), config.on_demand
        self.lock = lock or Lock()
        self.linked = self.lock.agents
        self.agents = sorted({*self.linked, *store.readers})
        self._selectors = Selectors(store.root, self.lock.skills)
        self.settings_of = cache(partial(settings_of, store))
        self._tests = {a: self._selectors.test_of(only) for a, only in self._only.items()}

    @property
    def narrowed(self) -> set[str]:
        """The linked agents that do not list every skill."""
        return {agent for agent in self.linked if self._only.get(agent, ["*"]) != ["*"]}

    @cached_property
    def folders(self) -> list[AgentFolder]:
        return [each for each in agent_folders(self.store, self.linked, {}) if each.mode]

    @property
    def paths(self) -> list[Path]:
        return [each.path for each in self.folders]

    @cached_property
    def _reads(self) -> dict[str, set[str]]:
        return {
            agent: {os.path.realpath(p) for p, _ in self.settings_of(agent).fixed_folders()}
            for agent in self.agents
            if agent in known_agents()
        }

    def readers_of(self, folder: str | Path) -> list[str]:
        real = os.path.realpath(folder)
        return [agent for agent, folders in self._reads.items() if real in folders]

    @cached_property
    def _suppliers(self) -> dict[str, list[str]]:
        """For each agent, those whose links it reads. With none, it reads the store itself."""
        suppliers: dict[str, list[str]] = {agent: [] for agent in self.agents}
        for folder in self.folders:
            for agent in {*folder.readers, *self.readers_of(folder.path)}:
                suppliers[agent] += folder.readers
        return suppliers

    def _chose(self, agent: str, name: str) -> bool:
        return agent not in self._tests or self._tests[agent](name, None)

    def left_out(self, agent: str, name: str) -> bool:
        return not self._chose(agent, name)

    def gets(self, agent: str, name: str) -> bool:
        suppliers = self._suppliers[agent]
        return not (suppliers and self._tests) or any(self._chose(each, name) for each in suppliers)

    def of(self, name: str) -> list[str]:
        return [agent for agent in self.agents if self.gets(agent, name)]

    def excluding(self, unwanted: Mapping[str, Collection[str]]) -> str:
        """Spell the commands that keep each skill from some agents. Earlier choices stay."""
        lists: dict[str, list[str]] = {}
        for name, agents in unwanted.items():
            for supplier in sorted({each for agent in agents for each in self._suppliers[agent]}):
                if self._chose(supplier, name):
                    earlier = list(self._only.get(supplier, ()))
                    if "*" in earlier:
                        earlier = [each for each in earlier if each.startswith("!")]
                    lists.setdefault(supplier, earlier).append(f"!{name}")
        alike: dict[str, list[str]] = {}
        for supplier, selectors in lists.items():
            alike.setdefault(",".join(selectors), []).append(supplier)
        return " and ".join(command("link", *ids, only=only) for only, ids in alike.items())

    def including(self, agent: str, name: str) -> str:
        """Spell the command that gives an agent one more skill."""
        only = [each for each in self._only.get(agent, ()) if each != f"!{name}"]
        choices = (only, [*only, name], ["*"])
        chosen = next(each for each in choices if self._selectors.pick(each, [name]))
        return command("link", agent, only=",".join(chosen))

    def describe_others(self, asked_for: Collection[str], names: list[str]) -> str | None:
        """Say which other linked agents get these skills, and how to keep them from those."""
        others = [
            a for a in self.linked if a not in asked_for and any(self.gets(a, n) for n in names)
        ]
        if not others:
            return None
        message = f"{some(names, 3)} also went to {some([*map(title_of, others)])}, linked earlier"
        # One that reads the folder of an agent that was asked for cannot be kept from it.
        apart = [a for a in others if set(asked_for).isdisjoint(self._suppliers[a])]
        exclude = self.excluding(dict.fromkeys(names if len(names) <= 5 else ["NAME"], apart))
        return f"{message}; {exclude} undoes that." if exclude else f"{message}."

    def leaks(self) -> Iterator[tuple[Path, str]]:
        """Find the folders in which an agent reads skills that were left out for it."""
        for folder in self.folders:
            if len({frozenset(self._only.get(agent, ["*"])) for agent in folder.readers}) > 1:
                shared = f"{' and '.join(folder.readers)} share {short_path(folder.path)}"
                seen = "so each also sees the skills that were chosen for the others"
                yield folder.path, f"{shared}, {seen}"
            for agent in self.readers_of(folder.path):
                if agent not in self._tests or agent in folder.readers:
                    continue
                unwanted = (n for n in self.store.skill_names() if not self._chose(agent, n))
                if extra := [n for n in unwanted if any(self._chose(a, n) for a in folder.readers)]:
                    where = f"{short_path(folder.path)}, which is linked for {some(folder.readers)}"
                    seen = f"so it sees {some(extra)} too"
                    yield folder.path, f"{title_of(agent)} also reads {where}, {seen}"
