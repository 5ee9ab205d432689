"""Which agents' folders skillctl has written to on this machine, and the copies that it made."""

from typing import Any, TypeAlias

from skillctl.base.filetree.delete import own_place, replacing
from skillctl.store import versions
from skillctl.store.layout import STATE
from skillctl.store.store import Store

RECORDS = f"{STATE}/links.json"
# Agent id, then skill name, then the fingerprints that an untouched copy may have: two while
# one copy replaces another, so that a crash in between disowns neither.
Records: TypeAlias = dict[str, dict[str, list[str]]]
# Listed with the fingerprints of a copy that was made because a link could not be.
FALLBACK = "fallback"
# Listed for a folder that was found in the way, so that it is never taken for a committed copy.
FOREIGN = "foreign"
# Listed for the copy of an editable skill whose own folder has gone, until that is back.
LAST = "last"


def read_records(store: Store) -> Records:
    """Read the records. Without them every copy counts as the user's, so damage loses nothing."""
    records = versions.read_record(store.path_of(RECORDS), versions.LINKS, _records) or {}
    return {agent: dict(copies) for agent, copies in records.items()}


def _records(document: Any) -> Records:
    return {
        agent: {name: list(map(str, marks)) for name, marks in copies.items()}
        for agent, copies in document["agents"].items()
    }


def dump_records(records: Records) -> bytes:
    return versions.dump(versions.LINKS, agents=records)


def write_records(store: Store, records: Records) -> None:
    with replacing(store.path_of(RECORDS), own_place, durable=False) as file:
        file.write(dump_records(records))
