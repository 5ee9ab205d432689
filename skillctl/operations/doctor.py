"""doctor: whatever would keep an agent from seeing a skill."""

from collections.abc import Iterator

from skillctl.base.results import Problem, Result, internal, passes
from skillctl.engine.lint.doctor import Doctor, header_problems, missing_problem
from skillctl.engine.lint.overlap import overlap_problems
from skillctl.engine.needs.installed import need_problems
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import read_lock
from skillctl.store.scan import Scanner
from skillctl.store.store import Store


class Diagnosis(Result):
    problems: list[Problem]
    fixed: list[Problem]
    disabled: list[str] = internal()


def doctor(store: Store, *, fix: bool = False, dry_run: bool = False) -> Diagnosis:
    """Find what keeps agents from seeing skills. It passes when no error is left."""
    examiner = Doctor(store, "doctor")

    def look() -> Iterator[Problem]:
        scan = Scanner(store).scan()
        yield from header_problems(store, scan)
        if unreadable := examiner.lock_problem():
            yield unreadable
            return
        lock = read_lock(store.root / LOCK)
        yield from missing_problem(store, lock)
        yield from need_problems(store, lambda _: False)
        yield from examiner.setup_problems(lock, scan)
        yield from overlap_problems(store, scan.skills)

    problems, fixed = examiner.examine(lambda: list(look()), fix, dry_run)
    disabled = sorted(store.disabled().intersection(store.skill_names()))
    return Diagnosis(problems=problems, fixed=fixed, disabled=disabled, passed=passes(problems))
