"""list: the skills of a store and of the folders behind it, or its archives."""

import os
from collections.abc import Sequence
from contextlib import suppress

from skillctl.base.errors import SkillError
from skillctl.base.results import Problem, Record, Result, Skipped, internal
from skillctl.formats.model import Summary, summary_fields
from skillctl.store.consistency import reading
from skillctl.store.layers import Layers, View
from skillctl.store.layout import LOCK
from skillctl.store.scan import Scan, StoredSkill, read_skill, sort_out
from skillctl.store.store import Store


class Tokens(Record):
    # In every prompt, and once the skill is loaded.
    standing: int
    loaded: int


class ListedSkill(Summary):
    # Of an archive.
    id: str | None = None
    enabled: bool = True
    # With folders behind the store: the one that it is from, and the namesakes that it hides.
    layer: str | None = None
    overrides: Sequence[str] = ()
    tokens: Tokens | None = None


class Listing(Result):
    skills: list[ListedSkill]
    problems: list[Skipped]
    unreadable: list[Problem] = internal()
    # For an empty store: whether its lock lists skills, and whether agents have some of their own.
    awaits_sync: bool = internal()
    agents_have_skills: bool = internal()


def list_(store: Store, *, archived: bool = False, tokens: bool = False) -> Listing:
    """List the skills, with `tokens` also what each costs a model."""
    layers = Layers(store, with_disabled=True)
    view = View(*scan_archives(store), {}) if archived else layers.recalled_view()
    items = [ListedSkill(**summary_fields(*skill)) for skill in view.skills]
    disabled = store.disabled()
    for item, skill in zip(items, view.skills, strict=True):
        if not archived:
            item.enabled = skill.name not in disabled
        if archived:
            item.id = os.path.basename(skill.folder)
        elif len(layers.stores) > 1:
            item.layer = os.path.dirname(skill.folder)
            item.overrides = view.overridden.get(skill.name, [])
        if tokens:
            item.tokens = _cost(skill, item.enabled)
    return Listing(
        skills=items,
        problems=[Skipped(path=each.path, message=each.message) for each in view.problems],
        unreadable=view.problems,
        awaits_sync=not items and _has_locked_skills(store),
        agents_have_skills=not items and _agents_have_skills(store),
    )


def _has_locked_skills(store: Store) -> bool:
    with suppress(SkillError, OSError):
        if (store.root / LOCK).exists():
            from skillctl.store.lockfile import read_lock

            return bool(read_lock(store.root / LOCK).skills)
    return False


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
        return sort_out([read_skill(str(a.folder), a.name).result for a in archives(store)])

    return reading(store, read)


def _cost(skill: StoredSkill, is_enabled: bool) -> Tokens:
    from skillctl.engine.prompt import skill_element
    from skillctl.formats.tokens import estimate_tokens
    from skillctl.store.files import body_of

    element = skill_element(skill.name, skill.header.description)
    standing = estimate_tokens(element) if skill.header.is_for_models and is_enabled else 0
    return Tokens(standing=standing, loaded=estimate_tokens(body_of(skill)))
