"""Skills in a project's `skills/`, where they were kept before there was a `.skills/`."""

from collections.abc import Collection, Iterator

from skillctl.base import report
from skillctl.base.filetree.disk import is_within
from skillctl.base.hints import command
from skillctl.base.results import Problem, skill_problem
from skillctl.formats.source.spec import spell_path
from skillctl.store.scan import Scanner
from skillctl.store.store import Store


def old_folder_problems(store: Store, linked: Collection[str] = ()) -> Iterator[Problem]:
    old = store.project / "skills"
    is_read = "openclaw" in linked or is_within(old, store.root)
    if is_read or store.is_global or not old.is_dir():
        return
    present = set(store.skill_names())
    for name, folder, _ in Scanner(store.beside(old)).scan().skills:
        if name not in present:
            where = report.short_path(folder)
            message = f"{where} is in the old skills/ folder, where agents do not look"
            install = command("install", spell_path(folder))
            hint = f"Run {install}, with -e to keep editing it there."
            yield skill_problem("old-folder", "error", folder, message, hint)


def warn_of_old_folder(store: Store) -> None:
    """Warn of skills in the old folder, for a store that does not exist."""
    if problems := list(old_folder_problems(store)):
        first, *rest = problems
        others = f"; likewise {report.count(len(rest), 'other')}" if rest else ""
        report.warn("old-folder", f"{first.message}{others}. {first.hint}")
