"""What a store brings to the choice among a source's skills."""

from collections.abc import Sequence
from functools import cached_property

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.formats.sourcespec import SourceSpec, same_source
from skillctl.links.choosing import checked_agents
from skillctl.sources.discovery import Candidate, Leanings
from skillctl.sources.fetcher import Fetcher
from skillctl.store.agents import known_agents
from skillctl.store.layout import LOCK, Store
from skillctl.store.lockfile import Entry, Lock, read_lock


class Recipient:
    """The store that skills are being chosen for.

    With a `fetcher`, a plugin that is picked by name is followed to where it lives. `agents` are
    those that are about to be linked, and `everything` takes test fixtures too.
    """

    def __init__(
        self,
        store: Store,
        fetcher: Fetcher | None = None,
        agents: Sequence[str] = (),
        everything: bool = False,
    ) -> None:
        self.store, self.fetcher = store, fetcher
        self._agents, self._everything = agents, everything

    @cached_property
    def _lock(self) -> Lock:
        try:
            return read_lock(self.store.root / LOCK)
        except SkillError:
            # A listing needs no lock, and an install has refused a damaged one already.
            return Lock()

    @cached_property
    def agents(self) -> list[str]:
        return list(dict.fromkeys([*self._lock.agents, *checked_agents(self.store, self._agents)]))

    def installed_from(self, spec: SourceSpec) -> dict[str, Entry]:
        entries = self._lock.skills.items()
        return {name: entry for name, entry in entries if same_source(entry.source, spec.location)}

    def leanings(self, spec: SourceSpec) -> Leanings:
        known = known_agents()
        return Leanings(
            agents=[known[each].project_dirs for each in self.agents if each in known],
            locked={name: entry.path for name, entry in self.installed_from(spec).items()},
            fixtures=self._everything,
        )

    def warn_of_moved_pin(self, spec: SourceSpec, skills: list[Candidate]) -> None:
        """Say how to follow a marketplace that has moved its pin, since `update` stays put."""
        installed = self.installed_from(spec)
        behind = [
            c.name for c in skills if c.name in installed and installed[c.name].ref != spec.ref
        ]
        if behind and spec.kind == "git" and spec.ref:
            command = f"skillctl update {' '.join(behind)} --to {spec.ref}"
            report.warn(
                "ref-changed", f"the marketplace has another pin now; `{command}` follows it"
            )
