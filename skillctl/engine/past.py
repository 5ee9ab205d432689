"""Past changes as `history`, `undo` and `redo` describe them."""

from datetime import UTC, datetime

from skillctl.base.results import Record
from skillctl.store import history
from skillctl.store.history import ChangeRecord

# Stands in for a record that cannot be read.
DAMAGED = ChangeRecord("damaged", [], [], {}, {}, ({}, {}), False, {}, {}, {})


class PastChange(Record):
    number: int
    # In ISO 8601.
    time: str
    action: str
    names: list[str]
    _is_skipped: bool = False


def described(change_id: str, record: ChangeRecord) -> PastChange:
    return PastChange(
        number=history.number_of(change_id),
        time=datetime.fromtimestamp(history.time_of(change_id), UTC).isoformat(),
        action=record.action,
        names=record.names
        or list(history.differences(*record.agents))
        or [w.partition("/")[2] for w in record.wishes],
    )
