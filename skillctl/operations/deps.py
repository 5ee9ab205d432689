"""deps: what skills need, and whether they have it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from skillctl.base import report
from skillctl.base.errors import SkillError, ignoring, os_errors
from skillctl.base.hints import command
from skillctl.base.names import as_list, top_of
from skillctl.base.results import Failure, Record, Result, by_cause, failures, internal
from skillctl.engine.health.project import open_project
from skillctl.engine.health.targets import stored_targets
from skillctl.engine.needs.advice import for_imports
from skillctl.engine.needs.python import SkillPackages, changed
from skillctl.engine.needs.requirements import asked_for, name_of, without_secrets
from skillctl.engine.needs.status import NeedStatus
from skillctl.store.config import read_config
from skillctl.store.consistency import reading
from skillctl.store.layout import CONFIG
from skillctl.store.lookup import find_skills, is_source, warn_if_unsynced
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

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


class Needs(Result):
    needs: list[NeedStatus]
    # With `install`.
    environments: Sequence[Environment] = ()
    failed: Sequence[Failure] = ()
    # The skills that were asked about.
    roots: list[str] = internal()
    # The commands that would give scripts their packages.
    hints: Sequence[str] = internal(default=())
    # What bundled skills may still lack.
    doubts: Sequence[str] = internal(default=())
    # The skills whose entries in skillctl.toml have changed.
    saved: Sequence[str] = internal(default=())


def deps(
    store: Store,
    names: Iterable[str] = (),
    *,
    install: bool = False,
    packages: Iterable[str] = (),
    without: Iterable[str] = (),
    allow_builds: bool = False,
    save: bool = False,
    dry_run: bool = False,
) -> Needs:
    """List the needs of the named skills and of the skills that they require, or of all.

    With `install`, first build the named skills' Python environments. They keep `packages`, beside
    those that they declare, until `without` names them: on this machine or, with `save`, in
    skillctl.toml. A source may stand for a name, and its skills are then read without being
    installed.
    """
    typed, add, drop = as_list(names), as_list(packages), as_list(without)
    if (add or drop) and not (install and typed):
        message = "packages can only be added or dropped for a named skill, with --install"
        raise SkillError("usage", message, f"Run {command('deps NAME --install --with PACKAGE')}.")
    if save and not install:
        hint = f"Run {command('deps NAME --install --with PACKAGE --save')}."
        raise SkillError("usage", "packages are only saved with --install", hint)
    if sources := [each for each in typed if is_source(store, each)]:
        if install:
            message = f"--install is for installed skills, and {sources[0]} is a source"
            raise SkillError("usage", message, "Install the skill first.")
        own = [each for each in typed if each not in sources]
        result = deps(store, own) if own else Needs(needs=[], roots=[])
        theirs = _of_sources(store, sources)
        result.needs += theirs.needs
        result.roots += theirs.roots
        return result
    if not install:
        result = reading(store, lambda: _walk(store, typed))
        result.hints = _install_hints(store, result.needs)
        return result
    asked_for([*add, *drop])
    if save:
        # A file that cannot be edited is refused before anything is built.
        read_config(store.root)
    built = []
    errors = {}
    for name in _named(store, typed):
        try:
            with os_errors():
                built.append(
                    _install(_planned(store, name, add, drop, save), allow_builds, dry_run)
                )
        except SkillError as error:
            errors[name] = error
    saved = _save(store, [each.skill for each in built], add, drop, dry_run) if save else []
    result = reading(store, lambda: _walk(store, typed))
    result.environments = built
    result.failed = failures(errors)
    result.saved = saved
    result.errors = by_cause("cannot install the packages of", errors)
    result.hints = [each.hint for each in built if each.hint]
    return result


def _named(store: Store, typed: list[str]) -> list[str]:
    return (
        [found.name for found in find_skills(store, typed, inner=True)]
        if typed
        else store.skill_names()
    )


def _of_sources(store: Store, typed: list[str]) -> Needs:
    from skillctl.engine.preview import previews

    with previews(store, typed) as pending:
        roots = [each.name for each in pending]
        found = []
        seen = set(roots)
        for skill in pending:
            for each in skill.needs(store):
                found.append(each)
                if sibling := skill.sibling_for(each):
                    each.met_by = sibling.name
                    each.hint = "`install` brings it along."
                    each.pick = None
                    if sibling.name not in seen:
                        seen.add(sibling.name)
                        pending.append(sibling)
    return Needs(needs=found, roots=roots)


def _walk(store: Store, typed: list[str]) -> Needs:
    warn_if_unsynced(store)
    roots = _named(store, typed)
    with open_project(
        store, "doctor", ("header",), stored_targets(store, map(top_of, roots))
    ) as project:
        faults = [(t.name, error.message) for t, error in project.unreadable()]
        faults += ((name, each.fault[0]) for _, name, _, each in project.readings if each.fault)
        for name, message in faults:
            report.warn("unreadable", f"the needs of {name} are unknown: {message}")
        found, seen = project.needs.statuses(roots if typed else None), set(roots)
        # The list grows by the needs of each skill that a named one requires.
        for each in found if typed else ():
            if each.required and each.met_by and each.met_by not in seen:
                seen.add(each.met_by)
                found += project.needs.statuses([each.met_by])
        doubts = [doubt for name in sorted(seen) for doubt in project.needs.doubts(name, found)]
    return Needs(needs=found, roots=roots, doubts=doubts)


def _install_hints(store: Store, needs: list[NeedStatus]) -> list[str]:
    """Give the command for each of the first few skills whose Python packages are missing."""
    unmet = (each for each in needs if each.kind == "python" and each.required and not each.met)
    hints = []
    for name in list(dict.fromkeys(each.skill for each in unmet))[:_MOST_HINTS]:
        with suppress(OSError), ignoring("limit"):
            if hint := for_imports(
                SkillPackages(store, name), [e.need for e in needs if e.skill == name]
            ):
                hints.append(hint)
    return hints


def _planned(
    store: Store, name: str, add: Sequence[str], drop: Sequence[str], save: bool
) -> SkillPackages:
    """Give a skill's packages as they are to be. Nothing is written."""

    def read() -> SkillPackages:
        packages = SkillPackages(store, name)
        if save:
            packages.saved = changed(packages.saved, add, drop)
        packages.check()
        return packages

    _check_droppable(SkillPackages(store, name), drop, save)
    packages = reading(store, read)
    packages.change(add, drop)
    return packages


def _install(packages: SkillPackages, allow_builds: bool, dry_run: bool) -> Environment:
    if dry_run:
        built = bool(packages.requirements) and packages.environment() is None
    else:
        built = packages.build(allow_builds=allow_builds)
        # Only now, so that a misspelled name is not remembered.
        if packages.requirements or packages.was_installed:
            packages.remember()
    path = packages.environment()
    return Environment(
        skill=packages.name,
        packages=packages.requirements,
        path=str(path) if path else None,
        built=built,
        hint="" if dry_run else for_imports(packages),
    )


def _check_droppable(packages: SkillPackages, drop: Sequence[str], save: bool) -> None:
    unknown = set(map(name_of, drop)) - set(map(name_of, packages.added))
    saved = unknown & set(map(name_of, packages.saved))
    if saved and not save:
        how = command("deps", packages.name, install=True, without=list(drop), save=True)
        raise SkillError("not-found", f"{min(saved)} is in {CONFIG}", f"Run {how}.")
    if unknown := unknown - saved:
        given = map(without_secrets, [*packages.saved, *packages.added])
        hint = f"It was given {', '.join(given) or 'no package'}."
        raise SkillError("not-found", f"{min(unknown)} was never added", hint)


def _save(
    store: Store, names: list[str], add: Sequence[str], drop: Sequence[str], dry_run: bool
) -> list[str]:
    """Move what was added on this machine to skillctl.toml, and name the entries that changed.

    All of it moves, since another copy of the store would otherwise look for another environment.
    """
    from skillctl.engine.transaction import change

    skills = [SkillPackages(store, name) for name in names]

    def fill(plan: Plan) -> list[str]:
        for each in skills:
            before = plan.config.packages.get(each.name, [])
            # As they were typed, since their markers matter on other machines.
            after = changed(before, changed(each.added, [text.strip() for text in add]), drop)
            if set(after) != set(before):
                plan.set_config(f"packages/{each.name}", after or None)
        return [place.partition("/")[2] for place in plan.config_changes]

    saved = change(store, "deps", fill, dry_run)
    for each in skills:
        if each.added and not dry_run:
            each.added = []
            each.remember()
    return saved
