"""The command that would give a skill's scripts the Python packages that they lack."""

import sys
from collections.abc import Sequence

from skillctl.base import report
from skillctl.base.hints import plain_command
from skillctl.engine.needs import imports
from skillctl.engine.needs.installed import stored_needs
from skillctl.engine.needs.python import SkillPackages, install_command
from skillctl.engine.needs.requirements import name_of
from skillctl.formats.needs.model import Need
from skillctl.formats.source.spec import python_name


def for_imports(packages: SkillPackages, needs: list[Need] | None = None) -> str:
    """Say how to install what a skill's scripts need and do not get, if anything."""
    lacking = [each for each in _lacking(packages, needs or _needs_of(packages)) if each.required]
    unbuilt = [] if packages.environment() else packages.requirements
    if unbuilt:
        # An unknown module is most likely in one of those packages.
        lacking = [each for each in lacking if each.spelling]
    names = [*map(name_of, unbuilt), *(each.name for each in lacking)]
    if not names:
        return ""
    how = _how_to_add(packages, lacking)
    run = plain_command("run")
    return f"If you use {run}, {packages.name} needs {report.some(names)} there too. {how}"


def for_failed_import(packages: SkillPackages, modules: list[str], once: Sequence[str]) -> str:
    """Say how to add the last of the modules that a script could not import.

    The command also has the other packages that the skill is known to need, and `once`, those
    that were given for one run, since an environment holds nothing that it was not asked for.
    """
    needs = _needs_of(packages)
    not_packages = {*sys.stdlib_module_names, *imports.own_modules(packages.tree)}
    not_packages.update(
        name for e in needs if e.kind == "file" or e.basis == "module" for name in e.choices
    )
    # `a.b` is missing from a package that is there, unless it is known for a package of its own.
    modules = [
        each
        for each in modules
        if each not in not_packages
        and ("." not in each or imports.package_of(each) in imports.known_packages())
    ]
    if not modules:
        return ""
    module = modules[-1]
    lacking = _lacking(packages, needs)
    failed = [e for e in lacking if any(f"{c}.".startswith(f"{module}.") for c in e.choices)]
    name = imports.package_of(module)
    if not failed and name not in map(name_of, packages.requirements):
        spelling = name if name in imports.known_packages() else ""
        failed = [Need("python", name, True, "", 0, spelling=spelling)]
    if packages.declaration.requirements and not packages.environment():
        # An unknown module is most likely in one of the declared packages.
        failed = [each for each in failed if each.spelling]
    wanted = [*failed, *(each for each in lacking if each.required and each.spelling)]
    if not wanted and packages.environment():
        return ""
    return f"The script could not import {module}. {_how_to_add(packages, wanted, once)}"


def _needs_of(packages: SkillPackages) -> list[Need]:
    """Read a skill's needs with its source, if that is cached: a module there is no package."""
    with stored_needs(packages.store) as stored:
        return stored.skill_needs(packages.name, packages.tree).needs


def _lacking(packages: SkillPackages, needs: list[Need]) -> list[Need]:
    """Find the packages that a skill imports or mentions, and that it does not get."""
    has = {*packages.provided(), *map(name_of, packages.requirements)}
    return [
        each
        for each in needs
        if each.kind == "python" and (each.spelling or each.basis == "import")
        if has.isdisjoint(map(python_name, (each.name, *each.choices)))
    ]


def _how_to_add(packages: SkillPackages, needs: list[Need], once: Sequence[str] = ()) -> str:
    spellings = {name_of(e.name): e.spelling or python_name(e.name) for e in needs}
    command = install_command(packages, [*once, *sorted(spellings.values())])
    guessed = sorted({python_name(each.name) for each in needs if not each.spelling})
    if not guessed:
        return f"Run {command}."
    right = "are the right packages" if len(guessed) > 1 else "is the right package"
    return f"Check that {report.some(guessed)} {right}, which is only a guess, and run {command}."
