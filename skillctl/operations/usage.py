"""usage: which skills the agents have used, by their own records."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skillctl.agents.audience import Audience, settings_of
from skillctl.agents.view import AgentViews, SeenSkill
from skillctl.base import userdirs
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.disk import is_within
from skillctl.base.names import as_list, fold, is_among, is_passable
from skillctl.base.results import Record, Result, internal
from skillctl.engine.prompt import TokenCost, token_cost
from skillctl.engine.workspaces import TEST_PROJECTS
from skillctl.sources.git.worktree import git_output
from skillctl.store.agents import find_agent, known_agents
from skillctl.store.layers import Layers
from skillctl.store.layout import DEFAULT_NAME
from skillctl.store.lookup import find_skills
from skillctl.store.scan import StoredSkill, warn_of
from skillctl.store.store import Store
from skillctl.store.transaction.history import HISTORY, change_ids, read_change, time_of

if TYPE_CHECKING:
    from skillctl.agents.sessions import ShownList

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}
# Records that reach back less far say nothing of what is unused, unless --since asks for less.
_SHORTEST_PERIOD = timedelta(days=1)


class SkillUsage(Record):
    name: str
    uses: int
    last_used: str | None
    # The uses by each agent's id.
    agents: dict[str, int]
    tokens: TokenCost
    # "used", "unused" or "disabled"; or why it cannot be called unused: "new" if it came within
    # the period, "too early" if the records are too young, "required" if a used skill needs it.
    state: str = internal()


class OtherUsage(SkillUsage):
    """A skill of an agent's own plugin, or a built-in one."""

    plugin: str | None
    builtin: bool = False


class AgentRecords(Record):
    agent: str
    # When the oldest session began.
    since: str
    # Of the last list that the model was shown: its time, and what it lacked.
    listed_at: str | None = internal()
    unlisted: list[str] = internal()
    undescribed: list[str] = internal()
    # Whether this agent lists no descriptions at all, so that want of room is not the cause.
    has_names_only: bool = internal()


class UsageReport(Result):
    skills: list[SkillUsage]
    others: list[OtherUsage]
    records: list[AgentRecords]
    # The agents, linked or asked for, whose records skillctl cannot read, and those with none.
    unreadable: list[str] = internal()
    unrecorded: list[str] = internal()
    too_new: list[str] = internal()
    is_too_early: bool = internal()
    # The linked agents, and the skills that they would still list with the unused ones on demand.
    linked: list[str] = internal()
    to_keep: list[str] = internal()


def usage(
    store: Store,
    names: Iterable[str] = (),
    *,
    since: str | datetime | None = None,
    agents: Iterable[str] = (),
    unused: bool = False,
) -> UsageReport:
    """Count each skill's uses in this project or, for the per-user store, in all projects.

    `since` is a date, a time, or an age such as "30d". With `unused`, list only the unused skills.
    """
    from skillctl.agents.sessions import READABLE_AGENTS

    start = _start_of(since) if since else None
    asked = {find_agent(one).id for each in as_list(agents) for one in each.split(",")}
    view = Layers(store, (), with_disabled=True).recalled_view()
    warn_of(view.problems)
    skills = view.skills
    if typed := as_list(names):
        chosen = {each.name for each in find_skills(store, typed, inner=True)}
        skills = [each for each in skills if is_among(each.name, chosen)]
    tally = _Tally(store, view.skills, start)
    for agent in READABLE_AGENTS:
        if not asked or agent in asked:
            tally.read(agent)
    audience = Audience(store)
    linked = set(audience.agents)
    listed = {each.name for each in view.skills if not audience.on_demand or audience.of(each.name)}
    rows = tally.rows(skills, listed)
    offered = [each for each, row in zip(skills, rows, strict=True) if row.tokens.standing]
    rows.sort(key=lambda row: -row.uses)
    others = [] if typed else tally.other_rows()
    # A plugin is switched off as a whole.
    needed = {None, *(row.plugin for row in others if row.state != "unused")}
    # A skill that only the user can start costs nothing, and would be out of reach on demand.
    idle = {row.name for row in rows if row.state == "unused" and row.tokens.standing}
    without = sorted((asked or linked).difference(tally.began))
    return UsageReport(
        skills=[row for row in rows if not unused or row.state == "unused"],
        others=[row for row in others if not unused or row.plugin not in needed],
        records=[
            tally.records(a, [e for e in offered if not audience.left_out(a, e.name)], a in linked)
            for a in tally.began
        ],
        unreadable=[each for each in without if each not in READABLE_AGENTS],
        unrecorded=[each for each in without if each in READABLE_AGENTS],
        too_new=[row.name for row in rows if row.state == "new"],
        is_too_early=tally.is_too_early,
        linked=[each for each in audience.linked if not asked or each in asked],
        to_keep=sorted(name for name in listed - idle if audience.of(name)),
    )


class _Key(NamedTuple):
    name: str
    is_stored: bool = True

    @classmethod
    def of(cls, other: SeenSkill) -> "_Key":
        return cls(f"{other.plugin}:{other.place.name}" if other.plugin else other.name, False)


class _Tally:
    """What the agents' records say of a store's skills, and of the agents' own."""

    def __init__(self, store: Store, skills: list[StoredSkill], start: datetime | None) -> None:
        self._store, self._start = store, start
        # Some agents call a skill by its folder, and some by its header.
        self._by_name = {fold(each.header.name): each for each in skills if each.header.name}
        self._by_name |= {fold(each.name): each for each in skills}
        self._views = AgentViews(store)
        self._owner_of = cache(self._find_owner)
        self._per_user_folders = _per_user_folders()
        self._projects = _worktrees(store.project)
        # For each agent, the skills of its plugins and its built-in ones.
        self._others: dict[str, list[SeenSkill]] = {}
        # For each skill, the time of each use by its agent and its id.
        self._uses: dict[_Key, dict[tuple[str, str], datetime]] = defaultdict(dict)
        self._shown: dict[str, ShownList] = {}
        self.began: dict[str, datetime] = {}

    def read(self, agent: str) -> None:
        from skillctl.agents.sessions import read_sessions

        is_here = cache(self._is_here)
        for folder, began, uses, shown in read_sessions(agent, is_here):
            uses = [use for use in uses if is_passable(use.folder or "")]
            if folder is None and not self._store.is_global:
                uses = [use for use in uses if use.folder and is_here(os.path.dirname(use.folder))]
                if not uses:
                    continue
            if agent not in self._others:
                self._others[agent] = self._find_others(agent)
            self.began[agent] = min(began, self.began.get(agent, began))
            if shown and shown.time >= self._shown.get(agent, shown).time:
                self._shown[agent] = shown
            for use in uses:
                if key := self._owner_of(agent, use.name, use.folder):
                    times = self._uses[key]
                    times[agent, use.id] = min(use.time, times.get((agent, use.id), use.time))

    def _is_here(self, folder: str) -> bool:
        if not is_passable(folder):
            return self._store.is_global
        if is_within(folder, userdirs.state_dir() / TEST_PROJECTS):
            return False
        return self._store.is_global or any(is_within(folder, each) for each in self._projects)

    def _find_others(self, agent: str) -> list[SeenSkill]:
        settings = settings_of(self._store, agent)
        ours = {os.path.join(top, name) for top, _ in settings.folders() for name in self._by_name}
        loaded = [e for e in self._views.skills(settings, ours) if e.state in ("offered", "manual")]
        # A bare name means the built-in skill before it means a plugin's.
        others = [each for each in loaded if each.place.is_built_in]
        of_plugins = (each for each in loaded if each.place.loaded_by)
        return others + [e for e in of_plugins if not is_within(e.place.path, self._store.root)]

    def _find_owner(self, agent: str, name: str, folder: str | None) -> "_Key | None":
        """Give the skill that was used: the store's, unless the record shows a namesake."""
        base = os.path.basename(folder or "")
        plugin, _, bare = name.rpartition(":")
        if folder and (above := self._views.plugin_above(folder)):
            # What is in the skills folders of a project that is a plugin is still the project's.
            plugin = "" if any(is_within(e, above[1]) for e in self._projects) else above[0]
        for spelling in (f"{plugin}:{base or bare}", base, bare):
            if not (skill := self._by_name.get(fold(spelling))):
                continue
            is_meant = (not plugin or ":" in spelling) and (not folder or self._is_copy(folder))
            if is_meant or (folder and is_within(folder, skill.folder)):
                return _Key(skill.name)
        # A name alone may stand for a plugin's skill, but not if a skills folder holds it.
        holder = os.path.basename(os.path.dirname(folder or ""))
        is_loose = not plugin and holder in ("skills", DEFAULT_NAME)
        for each in self._others[agent]:
            if folder and each.plugin and is_within(folder, each.place.path):
                return _Key.of(each)
            if plugin in ("", each.plugin) and bare == each.place.name and not is_loose:
                return _Key.of(each)
        return None

    def _is_copy(self, folder: str) -> bool:
        """Whether a folder may be a copy of one of the store's, or a link that has gone since."""
        parent = os.path.dirname(folder)
        inside = [each for each in self._per_user_folders if is_within(parent, each)]
        if self._store.is_global:
            return any(is_within(each, parent) for each in inside)
        return not inside

    @property
    def is_too_early(self) -> bool:
        now = datetime.now(UTC)
        oldest = min(self.began.values(), default=now)
        return oldest > now - _SHORTEST_PERIOD and not (self._start and oldest <= self._start)

    def _fields(self, key: "_Key", came: float) -> dict[str, Any]:
        """Give what any row says. `came` is when the skill did."""
        uses = [
            (agent, time)
            for (agent, _), time in self._uses[key].items()
            if self._start is None or time >= self._start
        ]
        if uses:
            state = "used"
        elif self.is_too_early:
            state = "too early"
        else:
            start = self._start or min(self.began.values())
            state = "new" if came > start.timestamp() else "unused"
        return {
            "name": key.name,
            "uses": len(uses),
            "last_used": _iso_time(max(time for _, time in uses)) if uses else None,
            "agents": dict(Counter(agent for agent, _ in uses).most_common()),
            "state": state,
        }

    def rows(self, skills: list[StoredSkill], listed: set[str]) -> list[SkillUsage]:
        disabled = self._store.disabled()
        arrivals = _arrivals(self._store)
        rows = []
        for skill in skills:
            # Either may be later than the install: an update renews the one, and the other expires.
            changed = os.lstat(skill.folder).st_mtime
            fields = self._fields(_Key(skill.name), min(changed, arrivals.get(skill.name, changed)))
            cost = token_cost(skill, skill.name in listed and skill.name not in disabled)
            rows.append(SkillUsage(**fields, tokens=cost))
        required = self._required() if any(row.state == "unused" for row in rows) else set()
        for row in rows:
            if row.name in disabled:
                row.state = "disabled"
            elif row.state == "unused" and row.name in required:
                row.state = "required"
        return rows

    def _required(self) -> set[str]:
        """Find what the used skills require. A model reads such a skill, which leaves no use."""
        from skillctl.engine.needs.installed import stored_needs

        stored = {each.name for each in self._by_name.values()}
        pending = [name for name in stored if self._fields(_Key(name), 0)["uses"]]
        with stored_needs(self._store) as needs:
            for name in pending:
                pending += needs.required_skills(name).difference(pending)
        return set(pending)

    def other_rows(self) -> list[OtherUsage]:
        rows: dict[_Key, OtherUsage] = {}
        for skill in (each for skills in self._others.values() for each in skills):
            key, stored = _Key.of(skill), skill.stored
            came = os.lstat(skill.place.top).st_mtime if skill.plugin else 0
            cost = TokenCost(standing=0, loaded=0)
            if stored:
                cost = token_cost(stored, skill.state == "offered")
            row = OtherUsage(**self._fields(key, came), tokens=cost, plugin=skill.plugin)
            if skill.place.is_built_in:
                row.builtin = True
            rows.setdefault(key, row)
        return sorted(rows.values(), key=lambda row: (-row.uses, row.name))

    def records(self, agent: str, offered: list[StoredSkill], is_linked: bool) -> AgentRecords:
        unlisted, undescribed = [], []
        has_names_only = False
        if shown := self._shown.get(agent):
            room = known_agents()[agent].room
            has_names_only = bool(room and not room.describes) and not any(shown.described.values())
            for skill in offered:
                names = [skill.name, skill.header.name]
                if above := self._views.plugin_above(skill.folder):
                    names += [f"{above[0]}:{each}" for each in names]
                described = next((shown.described[n] for n in names if n in shown.described), None)
                if described is False and not has_names_only:
                    undescribed.append(skill.name)
                elif described is None and is_linked:
                    unlisted.append(skill.name)
        return AgentRecords(
            agent=agent,
            since=_iso_time(self.began[agent]),
            listed_at=_iso_time(shown.time) if shown else None,
            unlisted=unlisted,
            undescribed=undescribed,
            has_names_only=has_names_only,
        )


def _per_user_folders() -> set[Path]:
    from skillctl.agents.sessions import READABLE_AGENTS

    folders = {Path.home() / DEFAULT_NAME}
    for name in READABLE_AGENTS:
        agent = known_agents()[name]
        spelled = (agent.global_dir, *agent.reads, agent.plugins.folder)
        folders.update(agent.per_user(each) for each in spelled if each.startswith("~"))
    return folders


def _worktrees(project: Path) -> list[Path]:
    """List the project's folder in each worktree of its repository."""
    top = userdirs.git_root(project)
    if top is None:
        return [project]
    lines = os.fsdecode(git_output(project, "worktree", "list", "--porcelain") or b"").splitlines()
    tops = (line.removeprefix("worktree ") for line in lines if line.startswith("worktree "))
    return [project, *(each / project.relative_to(top) for each in map(Path, tops))]


def _arrivals(store: Store) -> dict[str, float]:
    """Give the time when each skill came, as far as the history still knows."""
    times: dict[str, float] = {}
    for change in change_ids(store, HISTORY):
        with suppress(OSError), ignoring("invalid-history", "newer-format"):
            for name, (before, _) in read_change(store, f"{HISTORY}/{change}").entries.items():
                if before is None:
                    times[name] = time_of(change)
    return times


def _start_of(since: str | datetime) -> datetime:
    try:
        if isinstance(since, datetime):
            return since.astimezone(UTC)
        if age := re.fullmatch(r"(\d+) ?([hdw])", since.strip().lower()):
            return datetime.now(UTC) - timedelta(hours=int(age[1]) * _HOURS[age[2]])
        return datetime.fromisoformat(since.strip()).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        message = f"'{since}' is neither a date nor an age"
        raise SkillError("usage", message, "Give one like 2026-01-31, 12h, 30d or 4w.") from None


def _iso_time(time: datetime) -> str:
    return time.isoformat(timespec="seconds")
