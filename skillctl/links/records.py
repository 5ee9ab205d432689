"""Which agents' folders skillctl has written to on this machine, and the copies that it made."""

import json
from typing import TypeAlias

from skillctl.base.filetree.delete import own_place, replacing
from skillctl.base.filetree.disk import read_regular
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
    try:
        agents = json.loads(read_regular(store.path_of(RECORDS)))["agents"]
        return {
            agent: {name: list(map(str, marks)) for name, marks in copies.items()}
            for agent, copies in agents.items()
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def dump_records(records: Records) -> bytes:
    return json.dumps({"version": versions.LINKS, "agents": records}).encode()


def write_records(store: Store, records: Records) -> None:
    with replacing(store.path_of(RECORDS), own_place, durable=False) as file:
        file.write(dump_records(records))
