"""list: the live or archived skills, and the folders that could not be read."""

from skillctl.store import journal
from skillctl.store.layout import Store
from skillctl.store.lookup import archives
from skillctl.store.scan import Problem, Scan, Scanner, StoredSkill, read_skill


def list_skills(store: Store) -> Scan:
    return journal.reading(store, Scanner(store).scan)


def list_archived(store: Store) -> Scan:
    """Each skill's folder is named by its archive id."""

    def read() -> Scan:
        results = [read_skill(str(found.folder), found.name).result for found in archives(store)]
        return Scan(
            [result for result in results if isinstance(result, StoredSkill)],
            [result for result in results if isinstance(result, Problem)],
        )

    return journal.reading(store, read)
