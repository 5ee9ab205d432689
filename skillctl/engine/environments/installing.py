"""What `deps --install` does."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.results import Record
from skillctl.engine.environments.advice import for_imports
from skillctl.engine.environments.wanted import SkillPackages
from skillctl.engine.needs.meeting import NeedStatus
from skillctl.formats.needs.requirements import asked_for, name_of
from skillctl.store.consistency import reading
from skillctl.store.layout import Store

_MOST_HINTS = 5


class Environment(Record):
    skill: str
    packages: list[str]
    # None for a skill that declares no packages and was given none.
    path: str | None
    # False if it was there already, perhaps from another skill.
    built: bool
    # The command that adds what the skill imports and still lacks, if there is any.
    hint: str


def install_environments(
    store: Store, names: list[str], add: Sequence[str], drop: Sequence[str], allow_builds: bool
) -> tuple[list[Environment], dict[str, SkillError]]:
    """Build each skill's environment. One that fails does not stop the others."""
    asked_for([*add, *drop])
    done, failed = [], {}
    for name in names:
        try:
            with os_errors():
                done.append(_install(store, name, add, drop, allow_builds))
        except SkillError as error:
            failed[name] = error
    return done, failed


def ways_to_install(store: Store, needs: Iterable[NeedStatus]) -> list[str]:
    """Give the command for each of the first few skills whose Python packages are missing."""
    unmet = (each for each in needs if each.kind == "python" and each.required and not each.met)
    hints = []
    for name in list(dict.fromkeys(each.skill for each in unmet))[:_MOST_HINTS]:
        with suppress(SkillError, OSError):
            hints.append(for_imports(SkillPackages(store, name)))
    return list(filter(None, hints))


def _install(
    store: Store, name: str, add: Sequence[str], drop: Sequence[str], allow_builds: bool
) -> Environment:
    def read() -> SkillPackages:
        packages = SkillPackages(store, name)
        packages.check()
        return packages

    packages = reading(store, read)
    if unknown := set(map(name_of, drop)) - set(map(name_of, packages.added)):
        hint = f"It was given {', '.join(packages.added) or 'no package'}."
        raise SkillError("not-found", f"{min(unknown)} was never added", hint)
    packages.change(add, drop)
    built = packages.build(allow_builds=allow_builds)
    # Only now, so that a misspelled name is not remembered.
    if packages.requirements or packages.was_installed:
        packages.remember()
    path = packages.environment()
    return Environment(
        skill=name,
        packages=packages.requirements,
        path=str(path) if path else None,
        built=built,
        hint=for_imports(packages),
    )
