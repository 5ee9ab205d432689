"""An install's options and result. It is quick to import, so that a fetch can start early."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from skillctl.agents.detect import checked_agents
from skillctl.base.errors import SkillError
from skillctl.base.results import Result, Skipped, internal
from skillctl.store import lookup
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.engine.install.dependencies import InstalledSkill
    from skillctl.engine.install.place import PreparedSkill
    from skillctl.engine.needs.status import NeedStatus
    from skillctl.engine.resolve.selection import Choice
    from skillctl.formats.model import Severity
    from skillctl.sources.discovery import Candidate


class InstallOptions(NamedTuple):
    skills: Sequence[str] = ()
    excepted: Sequence[str] = ()
    everything: bool = False
    brings_dependencies: bool = True
    bundle: bool = False
    follow: bool = False
    plugin: bool = False
    new_name: str | None = None
    force: bool = False
    editable: bool = False
    dry_run: bool = False
    # To link along with the install, by copies if `copy` is set.
    agents: Sequence[str] = ()
    copy: bool = False
    fail_on: Severity | None = None
    approve: bool = False
    # Narrows the skills on offer, as the interactive picker does.
    choose: Callable[[list[Choice]], list[Choice]] | None = None
    # May give a skill another origin than the source that it was read from.
    relay: Callable[[Choice, PreparedSkill], PreparedSkill] | None = None


class Installed(Result):
    installed: list[InstalledSkill]
    unchanged: list[InstalledSkill]
    skipped: list[Skipped]
    duplicates: list[Skipped]
    nested: list[Skipped]
    # The unmet ones.
    needs: list[NeedStatus]
    # The agents that it linked, and that get every skill.
    new_agents: Sequence[str] = internal(default=())
    # Says which agents get the skills though `agents` did not name them.
    also_linked: str | None = internal(default=None)
    replaced: Mapping[str, bool] = internal(default={})
    # How many skills each plugin has, and the single skills that those took the place of.
    plugins: Mapping[str, int] = internal(default={})
    absorbed: Sequence[str] = internal(default=())


class NothingInstallable(SkillError):
    def __init__(self, first: Candidate, result: Installed) -> None:
        super().__init__(
            "no-skills", f"nothing could be installed: {first.path}: {first.reason}", first.hint
        )
        self.result = result


def check_early(store: Store, options: InstallOptions) -> None:
    """Refuse wrong options before anything is fetched."""
    if options.bundle and options.editable:
        message = "--bundle copies a skill, and --editable links it"
        raise SkillError("usage", message, "Give one of them.")
    if options.follow and (options.new_name or options.editable or options.choose):
        message = "--follow takes a library as it is, so it cannot go with --as, -e or -i"
        raise SkillError("usage", message, "Narrow it with --skill and --except instead.")
    if options.plugin and (options.follow or options.bundle or options.new_name or options.choose):
        message = "--plugin cannot go with --follow, --bundle, --as or -i"
        raise SkillError("usage", message, "Narrow it with --skill and --except instead.")
    if options.new_name is not None:
        lookup.new_name(store, options.new_name)
    if not read_lock(store.root / LOCK).agents:
        store.serve_this_project()
    checked_agents(store, options.agents)
