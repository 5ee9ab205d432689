"""The command that would give a skill the packages that it imports. It is printed, never run."""

import sys
from collections.abc import Iterable, Sequence

from skillctl.base import report
from skillctl.engine.environments.wanted import SkillPackages
from skillctl.engine.needs.finding import find_needs_among
from skillctl.formats.needs import python
from skillctl.formats.needs.model import NameSet, Need
from skillctl.formats.needs.requirements import name_of
from skillctl.formats.sourcespec import python_name
from skillctl.store.layout import Store


def install_command(store: Store, name: str, packages: Iterable[str] = ()) -> str:
    added = (word for each in packages for word in ("--with", each))
    return store.command("deps", name, "--install", *added)


def for_imports(packages: SkillPackages) -> str:
    """Say how to install what a skill's scripts need and do not get, if anything."""
    lacking = [each for each in _lacking(packages) if each.required]
    unbuilt = [] if packages.environment() else packages.requirements
    if unbuilt:
        # An unknown module is most likely in one of those packages.
        lacking = [each for each in lacking if each.spelling]
    if not (names := [*map(name_of, unbuilt), *(each.name for each in lacking)]):
        return ""
    how = _how_to_add(packages, lacking)
    return f"If you use `skillctl run`, {packages.name} needs {report.some(names)} there too. {how}"


def for_failed_import(packages: SkillPackages, modules: list[str], once: Sequence[str]) -> str:
    """Say how to add the last of the modules that a script could not import.

    The command also has the other packages that the skill is known to need, and `once`, those
    that were given for one run, since an environment holds nothing that it was not asked for.
    """
    not_packages = {*sys.stdlib_module_names, *python.own_modules(packages.tree)}
    # `a.b` is missing from a package that is there, unless it is known for a package of its own.
    modules = [
        each
        for each in modules
        if each not in not_packages
        and ("." not in each or python.package_of(each) in python.known_packages())
    ]
    if not modules:
        return ""
    module, lacking = modules[-1], _lacking(packages)
    failed = [e for e in lacking if any(f"{c}.".startswith(f"{module}.") for c in e.choices)]
    name = python.package_of(module)
    if not failed and name not in map(name_of, packages.requirements):
        spelling = name if name in python.known_packages() else ""
        failed = [Need("python", name, True, "", 0, spelling=spelling)]
    if packages.declaration.requirements and not packages.environment():
        # An unknown module is most likely in one of the declared packages.
        failed = [each for each in failed if each.spelling]
    wanted = [*failed, *(each for each in lacking if each.required and each.spelling)]
    if not wanted and packages.environment():
        return ""
    return f"The script could not import {module}. {_how_to_add(packages, wanted, once)}"


def _lacking(packages: SkillPackages) -> list[Need]:
    """Find the packages that a skill imports or mentions, and that it does not get."""
    has = {*packages.provided(), *map(name_of, packages.requirements)}
    needs = find_needs_among(packages.tree, NameSet())
    return [
        each
        for each in needs
        if each.kind == "python" and (each.spelling or each.basis == "import")
        if has.isdisjoint(map(python_name, (each.name, *each.choices)))
    ]


def _how_to_add(packages: SkillPackages, needs: list[Need], once: Sequence[str] = ()) -> str:
    spellings = {name_of(e.name): e.spelling or python_name(e.name) for e in needs}
    command = install_command(packages.store, packages.name, [*once, *sorted(spellings.values())])
    guessed = sorted({python_name(each.name) for each in needs if not each.spelling})
    if not guessed:
        return f"Run {command}."
    right = "are the right packages" if guessed[1:] else "is the right package"
    return f"Check that {report.some(guessed)} {right}, which is only a guess, and run {command}."
