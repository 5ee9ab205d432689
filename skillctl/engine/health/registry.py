"""The list of checks. A check is a function from the project to facts, and has tags."""

from collections.abc import Callable, Iterable

from skillctl.base.results import Fact
from skillctl.engine.health.project import Project

Check = Callable[[Project], Iterable[Fact]]
CHECKS: list[tuple[Check, frozenset[str]]] = []


def check(*tags: str) -> Callable[[Check], Check]:
    def register(function: Check) -> Check:
        CHECKS.append((function, frozenset(tags)))
        return function

    return register
