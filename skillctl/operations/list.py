"""list: the skills of a store and of the folders behind it, or its archives."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.disk import is_within
from skillctl.base.names import is_among, plugin_of
from skillctl.base.results import Problem, Result, Skipped, internal
from skillctl.formats.model import Header, Summary, summary_fields
from skillctl.store.consistency import reading
from skillctl.store.layers import Layers, View
from skillctl.store.layout import DEFAULT_NAME, LOCK
from skillctl.store.scan import Scan, skill_or_plugin, sort_out
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.base.codes import ErrorCode
    from skillctl.engine.prompt import TokenCost
    from skillctl.store.lockfile import Entry

_LOCK_FAULTS: tuple["ErrorCode", ...] = (
    "invalid-lock",
    "lock-conflict",
    "newer-format",
    "limit",
    "not-a-file",
)


class ListedSkill(Summary):
    # Of an archive.
    id: str | None = None
    enabled: bool = True
    # With folders behind the store: the one that it is from, and the namesakes that it hides.
    layer: str | None = None
    overrides: Sequence[str] = ()
    tokens: "TokenCost | None" = None
    deprecated: str | None = None
    revoked: str | None = None
    plugin: str | None


class AgentSkillItem(ListedSkill):
    """A skill that an agent finds. Its `name` is its folder's or, of a plugin's, the agent's."""

    agent: str
    managed: bool
    # "offered", "manual", "shadowed" or "refused".
    state: str
    reason: str
    # Such a skill has only a name.
    builtin: bool = False


class Listing(Result):
    skills: list[ListedSkill]
    problems: list[Skipped]
    unreadable: list[Problem] = internal()
    # For an empty store: whether its lock lists skills, and whether agents have some of their own.
    awaits_sync: bool = internal(default=False)
    agents_have_skills: bool = internal(default=False)


def list_(
    store: Store, *, archived: bool = False, tokens: bool = False, agent: str | None = None
) -> Listing:
    """List the skills, with `tokens` also what each costs a model.

    With an `agent`, it lists all that this agent finds here, whoever put it there.
    """
    if agent is not None:
        if archived:
            raise SkillError("usage", "no agent reads the archives", "Leave out --archived.")
        return Listing(skills=_found_by(store, agent, tokens), problems=[], unreadable=[])
    layers = Layers(store, with_disabled=True)
    view = View(*scan_archives(store), {}) if archived else layers.recalled_view()
    items = [
        ListedSkill(**summary_fields(*skill), plugin=plugin_of(skill.name)) for skill in view.skills
    ]
    disabled, revoked = store.disabled(), layers.revoked()
    for item, skill in zip(items, view.skills, strict=True):
        if not archived:
            item.enabled = not is_among(skill.name, disabled) and skill.folder not in revoked
        if why := revoked.get(skill.folder):
            item.revoked = why.reason
        if notice := skill.header.deprecation:
            item.deprecated = notice
        if archived:
            item.id = os.path.basename(skill.folder)
        elif len(layers.stores) > 1:
            item.layer = os.path.dirname(skill.folder)
            item.overrides = view.overridden.get(skill.name, [])
        if tokens:
            from skillctl.engine.prompt import token_cost

            item.tokens = token_cost(skill, item.enabled)
    if not (items or store.root.exists()):
        store.mention_own_skills()
    return Listing(
        skills=items,
        problems=[Skipped(path=each.path, message=each.message) for each in view.problems],
        unreadable=view.problems,
        awaits_sync=not items and not locked_entries(store).keys() <= set(store.every_folder()),
        agents_have_skills=not items and _agents_have_skills(store),
    )


def _found_by(store: Store, typed: str, tokens: bool) -> list[ListedSkill]:
    from skillctl.agents.audience import settings_of
    from skillctl.agents.reading import stored_readings
    from skillctl.agents.view import AgentViews, managed_paths
    from skillctl.store.agents import find_agent

    agent, items = find_agent(typed).id, list[ListedSkill]()
    stores = (store, store.beside(Path.home() / DEFAULT_NAME))
    managed = {path for each in stores for path in managed_paths(each)}
    for skill in AgentViews(store, stored_readings(store)).skills(settings_of(store, agent)):
        place, header = skill.place, skill.reading.header
        name = skill.name if skill.plugin or ":" in skill.name else place.name
        fields = summary_fields(
            name, place.path, header or Header("", "", "", None, None, [], {}, [])
        )
        item = AgentSkillItem(**fields, enabled=True, plugin=skill.plugin, agent=agent)
        item.managed = bool(managed.intersection([place.path, str(place.top)])) or (
            bool(skill.plugin) and any(is_within(place.path, each.root) for each in stores)
        )
        item.state, item.reason = skill.state, skill.reason
        if place.is_built_in:
            item.path, item.builtin = "", True
        if tokens and (stored := skill.stored):
            from skillctl.engine.prompt import token_cost

            item.tokens = token_cost(stored, skill.state == "offered")
        items.append(item)
    return sorted(items, key=lambda each: each.name)


def edited_skills(store: Store) -> set[str]:
    """Find the installed skills that have edits. A damaged lock is for other commands to name."""
    from skillctl.engine.status import states_of
    from skillctl.store.content_cache import open_content_cache

    with suppress(OSError), ignoring(*_LOCK_FAULTS), open_content_cache(store) as cache:
        states = states_of(store, store.whitelist.keep(locked_entries(store)), cache)
        return {each.name for each in states if each.state == "modified"}
    return set()


def other_counts(store: Store) -> dict[str, int]:
    """Count, by agent, the skills that are found here and are not the store's."""
    from skillctl.agents.audience import Audience
    from skillctl.agents.view import AgentViews, other_skills

    others = other_skills(Audience(store), AgentViews(store))
    return {agent: len(places) for agent, places in others.items()}


def locked_entries(store: Store) -> "dict[str, Entry]":
    with suppress(OSError), ignoring(*_LOCK_FAULTS):
        if (store.root / LOCK).exists():
            from skillctl.store.lockfile import read_lock

            return read_lock(store.root / LOCK).skills
    return {}


def _agents_have_skills(store: Store) -> bool:
    from skillctl.store.agents import known_agents

    # A visible `skills/` is one agent's folder, but far more often the project's own work.
    agents = (each for each in known_agents().values() if each.project_dir.startswith("."))
    folders = {store.agent_folder(each.id) for each in agents}
    with suppress(OSError):
        return any(any(folder.glob("*/SKILL.md")) for folder in folders if folder)
    return False


def scan_archives(store: Store) -> Scan:
    """Read the archives' headers. Each folder is named by its archive's id."""
    from skillctl.store.lookup import archives

    def read() -> Scan:
        return sort_out([skill_or_plugin(str(a.folder), a.name) for a in archives(store)])

    return reading(store, read)
