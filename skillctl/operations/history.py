"""history: the changes that undo can take back."""

from skillctl.base.results import Result
from skillctl.engine.past import PastChange, described
from skillctl.store.consistency import reading
from skillctl.store.history import change_ids, read_change
from skillctl.store.layout import Store


class History(Result):
    changes: list[PastChange]


def history(store: Store, *, limit: int | None = None) -> History:
    """List the changes, newest first, without those that concern only hidden skills."""

    def read() -> History:
        past = []
        for change_id in change_ids(store)[::-1][:limit]:
            record = read_change(store, change_id)
            visible = store.whitelist.keep(record.names)
            if visible or not record.names:
                past.append(described(change_id, record._replace(names=visible)))
        return History(changes=past)

    return reading(store, read)
