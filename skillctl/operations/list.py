"""list --archived. The live skills are the view that `Layers` gives."""

from skillctl.store.consistency import reading
from skillctl.store.layout import Store
from skillctl.store.lookup import archives
from skillctl.store.scan import Scan, read_skill, sort_out


def list_archived(store: Store) -> Scan:
    """Each skill's folder is named by its archive id."""

    def read() -> Scan:
        return sort_out(
            [read_skill(str(each.folder), each.name).result for each in archives(store)]
        )

    return reading(store, read)
