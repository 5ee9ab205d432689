"""status: how each skill stands to the lock."""

from collections.abc import Iterable
from functools import partial

from skillctl.base import report
from skillctl.base.names import as_list
from skillctl.base.results import Record, StoreResult, internal
from skillctl.engine.status import lags_behind, skill_states
from skillctl.store.consistency import reading
from skillctl.store.content_cache import open_content_cache
from skillctl.store.lockfile import Entry
from skillctl.store.revoked import revoked_skills
from skillctl.store.state import State
from skillctl.store.store import Store


class SkillStatus(Record):
    name: str
    state: State
    enabled: bool
    # Whether it is edited, and based on another version than the lock's.
    behind: bool
    # The policy's reason.
    revoked: str | None
    # From the lock, so a local skill has none.
    source: str | None
    commit: str | None
    tag: str | None
    digest: str | None
    entry: Entry | None = internal()


class Status(StoreResult):
    skills: list[SkillStatus]


def status(
    store: Store,
    names: Iterable[str] = (),
    *,
    check: bool = False,
    allow_modified: bool = False,
    recursive: bool = False,
) -> Status:
    """Compare skills with the lock. With `check`, a modified, stale or missing one fails."""
    typed = as_list(names)
    if recursive:
        from skillctl.engine.monorepo import named_in_every_store

        work = partial(status, check=check, allow_modified=allow_modified)
        return named_in_every_store(store, typed, work, Status(skills=[]))

    def read() -> list[SkillStatus]:
        disabled, revoked = store.disabled(), revoked_skills(store)
        with open_content_cache(store) as cache:
            found = list(skill_states(store, typed, cache))
        return [
            SkillStatus(
                name=each.name,
                state=each.state,
                enabled=each.name not in disabled,
                behind=lags_behind(store, each),
                revoked=revoked[each.name].reason if each.name in revoked else None,
                source=each.entry.source if each.entry else None,
                commit=each.entry.commit if each.entry else None,
                tag=each.entry.tag if each.entry else None,
                digest=each.entry.digest if each.entry else None,
                entry=each.entry,
            )
            for each in found
        ]

    skills = reading(store, read)
    if check and not store.root.is_dir():
        report.warn("not-checked", f"{report.short_path(store.root)} does not exist")
    accepted = ("clean", "local", "modified") if allow_modified else ("clean", "local")
    is_sound = all(each.state in accepted and each.revoked is None for each in skills)
    return Status(skills=skills, passed=is_sound or not check)
