"""usage: which skills the agents have used, by their own records."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from skillctl.agents.detect import agents_in_use
from skillctl.base import userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.names import as_list, fold
from skillctl.base.results import Record, Result, internal
from skillctl.engine.prompt import TokenCost, token_cost
from skillctl.engine.workspaces import TEST_PROJECTS
from skillctl.store.agents import find_agent, known_agents
from skillctl.store.layers import Layers
from skillctl.store.layout import DEFAULT_NAME
from skillctl.store.lookup import find_skills
from skillctl.store.scan import StoredSkill, warn_of
from skillctl.store.store import Store
from skillctl.store.transaction.history import HISTORY, change_ids, read_change, time_of

if TYPE_CHECKING:
    from skillctl.agents.sessions import ShownList, Use

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


class SkillUsage(Record):
    name: str
    uses: int
    last_used: str | None
    # The uses by each agent's id.
    agents: dict[str, int]
    tokens: TokenCost
    # "used", "unused", "disabled", or "new" for one that came too late to be called unused.
    state: str = internal()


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
    records: list[AgentRecords]
    # The agents, linked or asked for, whose records skillctl cannot read, and those with none.
    unreadable: list[str] = internal()
    unrecorded: list[str] = internal()
    too_new: list[str] = internal()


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
        chosen = {each.name for each in find_skills(store, typed)}
        skills = [each for each in skills if each.name in chosen]
    tally = _Tally(store, view.skills, start)
    linked = agents_in_use(store)
    for agent in READABLE_AGENTS:
        if not asked or agent in asked:
            tally.read(agent)
    rows = tally.rows(skills)
    offered = [each for each, row in zip(skills, rows, strict=True) if row.tokens.standing]
    rows.sort(key=lambda row: -row.uses)
    without = sorted((asked or linked).difference(tally.began))
    return UsageReport(
        skills=[row for row in rows if not unused or (tally.began and row.state == "unused")],
        records=[tally.records(agent, offered, agent in linked) for agent in tally.began],
        unreadable=[each for each in without if each not in READABLE_AGENTS],
        unrecorded=[each for each in without if each in READABLE_AGENTS],
        too_new=[row.name for row in rows if row.state == "new"],
    )


class _Tally:
    """What the agents' records say of a store's skills."""

    def __init__(self, store: Store, skills: list[StoredSkill], start: datetime | None) -> None:
        self._store, self._start = store, start
        # Some agents call a skill by its folder, and some by its header.
        self._by_name = {fold(each.header.name): each for each in skills if each.header.name}
        self._by_name |= {fold(each.name): each for each in skills}
        self._skill_of = cache(self._find_skill)
        self._per_user_folders = _per_user_folders()
        # For each skill, the time of each use by its agent and its id.
        self._uses: dict[str, dict[tuple[str, str], datetime]] = defaultdict(dict)
        self._shown: dict[str, ShownList] = {}
        self.began: dict[str, datetime] = {}

    def read(self, agent: str) -> None:
        from skillctl.agents.sessions import read_sessions

        is_here = cache(self._is_here)
        for folder, began, uses, shown in read_sessions(agent, is_here):
            if folder is None and not self._store.is_global:
                uses = [use for use in uses if use.folder and is_here(os.path.dirname(use.folder))]
                if not uses:
                    continue
            self.began[agent] = min(began, self.began.get(agent, began))
            if shown and shown.time >= self._shown.get(agent, shown).time:
                self._shown[agent] = shown
            for use in uses:
                self._count(agent, use)

    def _is_here(self, folder: str) -> bool:
        if "\0" in folder:
            return self._store.is_global
        if is_within(folder, userdirs.state_dir() / TEST_PROJECTS):
            return False
        return self._store.is_global or is_within(folder, self._store.project)

    def _count(self, agent: str, use: "Use") -> None:
        if name := self._skill_of(use.name, use.folder):
            times = self._uses[name]
            times[agent, use.id] = min(use.time, times.get((agent, use.id), use.time))

    def _find_skill(self, name: str, folder: str | None) -> str | None:
        """Give the skill that was used, unless its folder shows it to be a namesake."""
        folder_name = os.path.basename(folder or "")
        skill = self._by_name.get(fold(folder_name)) or self._by_name.get(fold(name))
        if skill is None:
            return None
        if folder is None or "\0" in folder or is_within(folder, skill.folder):
            return skill.name
        # A copy, or a link that has gone since.
        parent = os.path.dirname(folder)
        if self._store.is_global:
            is_ours = any(
                is_within(each, parent) and is_within(parent, each)
                for each in self._per_user_folders
            )
        else:
            is_ours = not any(is_within(parent, each) for each in self._per_user_folders)
        return skill.name if is_ours else None

    def rows(self, skills: list[StoredSkill]) -> list[SkillUsage]:
        disabled = self._store.disabled()
        arrivals = _arrivals(self._store)
        start = self._start or min(self.began.values(), default=datetime.now(UTC))
        rows = []
        for skill in skills:
            uses = [
                (agent, time)
                for (agent, _), time in self._uses[skill.name].items()
                if self._start is None or time >= self._start
            ]
            # Either may be later than the install: an update renews the one, and the other expires.
            changed = os.lstat(skill.folder).st_mtime
            if skill.name in disabled:
                state = "disabled"
            elif uses:
                state = "used"
            else:
                is_new = min(changed, arrivals.get(skill.name, changed)) > start.timestamp()
                state = "new" if is_new else "unused"
            rows.append(
                SkillUsage(
                    name=skill.name,
                    uses=len(uses),
                    last_used=_iso_time(max(time for _, time in uses)) if uses else None,
                    agents=dict(Counter(agent for agent, _ in uses).most_common()),
                    tokens=token_cost(skill, skill.name not in disabled),
                    state=state,
                )
            )
        return rows

    def records(self, agent: str, offered: list[StoredSkill], is_linked: bool) -> AgentRecords:
        unlisted, undescribed = [], []
        has_names_only = False
        if shown := self._shown.get(agent):
            room = known_agents()[agent].room
            has_names_only = bool(room and not room.describes) and not any(shown.described.values())
            for skill in offered:
                described = shown.described.get(skill.name, shown.described.get(skill.header.name))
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
        spelled = (agent.global_dir, agent.alone_dir, *agent.other_dirs(per_user=True))
        folders.update(agent.per_user(each) for each in spelled if each)
    return folders


def _arrivals(store: Store) -> dict[str, float]:
    """Give the time when each skill came, as far as the history still knows."""
    times: dict[str, float] = {}
    for change in change_ids(store, HISTORY):
        with suppress(SkillError, OSError):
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
