"""deps: what skills need, and whether they have it."""

from collections.abc import Iterable

from skillctl.base import report
from skillctl.base.names import as_list
from skillctl.base.results import Problem, Result
from skillctl.engine.needs.meeting import NeedStatus
from skillctl.engine.needs.stored import stored_needs
from skillctl.store.consistency import reading
from skillctl.store.layout import Store
from skillctl.store.lookup import find_skills
from skillctl.store.scan import read_skill


class Needs(Result):
    needs: list[NeedStatus]
    # The skills that were asked about.
    _roots: list[str]


def deps(store: Store, names: Iterable[str] = ()) -> Needs:
    """List the needs of the named skills and of the skills that they require, or of all."""
    typed = as_list(names)
    return reading(store, lambda: _walk(store, typed))


def _walk(store: Store, typed: list[str]) -> Needs:
    roots = [found.name for found in find_skills(store, typed)] if typed else store.skill_names()
    for name in roots:
        if isinstance(problem := read_skill(str(store.root / name), name).result, Problem):
            report.warn("unreadable", f"the needs of {name} are unknown: {problem.message}")
    pending, seen, found = list(roots), set(roots), []
    with stored_needs(store) as needs:
        for done, name in enumerate(pending):
            report.progress("Reading needs", done, len(pending))
            for each in needs.statuses(name):
                found.append(each)
                if each.required and each._met_by and each._met_by not in seen:
                    seen.add(each._met_by)
                    pending.append(each._met_by)
    return Needs(needs=found, _roots=roots)
