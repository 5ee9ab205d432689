"""The record of past changes, with all that is needed to take each back."""

import os
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular
from skillctl.base.names import is_folder_name
from skillctl.store import versions
from skillctl.store.layout import STATE
from skillctl.store.lockfile import Entry, parse_agents
from skillctl.store.records import Placed
from skillctl.store.store import Store

HISTORY = f"{STATE}/history"
# Undoing is a change too. Its record goes here, and taking that back is a redo.
UNDONE = f"{STATE}/undone"
RECORD_NAME = "change.json"
SKIP_IT = "Add --force to skip that change, and so reach the ones before it."
KEPT_CHANGES = 50
KEPT_DAYS = 30
_ID = re.compile(r"(\d{6,})-(\d{1,11})")
T = TypeVar("T")


class Step(NamedTuple):
    # "add", "remove" or "move".
    kind: str
    path: str
    # The added content's fingerprint, the removed content's label in the snapshot, or where to.
    detail: str


class ChangeRecord(NamedTuple):
    action: str
    names: list[str]
    steps: list[Step]
    # Each pair is the value before and after.
    entries: dict[str, tuple[Entry | None, Entry | None]]
    placed: dict[str, tuple[Placed | None, Placed | None]]
    agents: tuple[dict[str, str], dict[str, str]]
    created_lock: bool
    identities: dict[str, tuple[str | None, str | None]]
    disabled: dict[str, tuple[bool | None, bool | None]]
    config: dict[str, tuple[Any, Any]]
    # The bytes of skillctl.toml before and after, as Latin-1, if the change edited that file.
    config_text: tuple[str, str] | None = None

    def dump(self) -> bytes:
        def pairs(changed: dict[str, Any]) -> dict[str, list[Any]]:
            return {
                key: [None if each is None else each.to_json() for each in pair]
                for key, pair in changed.items()
            }

        record = self._asdict() | {"entries": pairs(self.entries), "placed": pairs(self.placed)}
        # Its key in the stored format.
        record["wishes"] = record.pop("config")
        return versions.dump(versions.HISTORY, **record)


def differences(
    before: Mapping[str, T], after: Mapping[str, T]
) -> dict[str, tuple[T | None, T | None]]:
    pairs = {key: (before.get(key), after.get(key)) for key in (*before, *after)}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def change_ids(store: Store, stack: str) -> list[str]:
    """List a stack's changes, oldest first. An id is `<number>-<Unix time>`."""
    try:
        names = os.listdir(store.folder_of(stack))
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(filter(_ID.fullmatch, names), key=number_of)


def number_of(change_id: str) -> int:
    return int(change_id.partition("-")[0])


def time_of(change_id: str) -> int:
    return int(change_id.partition("-")[2])


def next_id(existing: list[str]) -> str:
    number = number_of(existing[-1]) + 1 if existing else 1
    return f"{number:06}-{int(time.time())}"


def expired(existing: list[str]) -> list[str]:
    oldest_kept = time.time() - KEPT_DAYS * 86400
    return [each for each in existing[:-KEPT_CHANGES] if time_of(each) < oldest_kept]


def read_change(store: Store, folder: str) -> ChangeRecord:
    path = store.path_of(f"{folder}/{RECORD_NAME}")
    try:
        record = versions.load(read_regular(path), path, versions.HISTORY)
        if not all(map(is_folder_name, record["entries"])):
            raise ValueError
        return ChangeRecord(
            action=str(record["action"]),
            names=list(map(str, record["names"])),
            steps=[Step(*map(str, step)) for step in record["steps"]],
            entries=_pairs(record["entries"], Entry.from_json),
            placed=_pairs(record["placed"], Placed.from_json),
            agents=(parse_agents(record["agents"][0]), parse_agents(record["agents"][1])),
            created_lock=bool(record["created_lock"]),
            identities=_pairs(record.get("identities", {}), str),
            disabled=_pairs(record.get("disabled", {}), bool),
            config=_pairs(record.get("wishes", {}), lambda value: value),
            config_text=_texts(record.get("config_text")),
        )
    except (FileNotFoundError, *versions.DAMAGE) as error:
        message = f"the record of a past change is damaged: {path}"
        raise SkillError("invalid-history", message, SKIP_IT) from error


def _texts(pair: Any) -> tuple[str, str] | None:
    if pair is None:
        return None
    # Encoding fails here for a text that stands for no bytes.
    before, after = (each.encode("latin-1").decode("latin-1") for each in pair)
    return before, after


def _pairs(data: Any, parse: Callable[[Any], T]) -> dict[str, tuple[T | None, T | None]]:
    return {
        key: (None if before is None else parse(before), None if after is None else parse(after))
        for key, (before, after) in data.items()
    }
