"""doctor: whatever would keep an agent from seeing a skill."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.deleting import is_leftover
from skillctl.base.filetree.disk import StrPath, is_within
from skillctl.base.filetree.linking import is_link
from skillctl.base.ignored import never_searched
from skillctl.base.results import (
    Problem,
    Result,
)
from skillctl.checks.conflicts import check_conflicts
from skillctl.checks.header_rules import why_unloadable
from skillctl.engine.applying import change
from skillctl.engine.needs.stored import need_problems
from skillctl.engine.sightings import Sightings
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.links import owning, reconcile, survey
from skillctl.links.assigning import Assignment
from skillctl.links.choosing import agents_to_suggest
from skillctl.links.detect import ARCHIVES_VISIBLE, agents_in_use, agents_reading_the_store
from skillctl.links.records import read_records
from skillctl.store.agents import known_agents
from skillctl.store.consistency import reading
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layout import ARCHIVED, LOCK, Store
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.scan import Scan, Scanner, StoredSkill


class Diagnosis(Result):
    problems: list[Problem]
    fixed: list[Problem]


def doctor(store: Store, *, fix: bool = False, dry_run: bool = False) -> Diagnosis:
    """Find what keeps agents from seeing skills. It passes when no error is left."""
    left = reading(store, lambda: list(_examine(store)))
    if fixable := [each for each in left if fix and each._is_fixable]:
        change(store, "doctor", lambda plan: None, dry_run)
        left = [each for each in left if not each._is_fixable]
        if not dry_run:
            left = reading(store, lambda: list(_examine(store)))
    return Diagnosis(
        problems=left,
        fixed=[each for each in fixable if each not in left],
        _passed=all(each.severity != "error" for each in left),
    )


def _problem(code: str, severity: str, path: StrPath, message: str, hint: str) -> Problem:
    return Problem(code=code, severity=severity, path=os.fspath(path), message=message, hint=hint)


def _from_error(error: SkillError, path: Path) -> Problem:
    return _problem(error.code, "error", path, error.message, error.hint)


def _examine(store: Store) -> Iterator[Problem]:
    scan = Scanner(store).scan()
    yield from _headers(store, scan)
    try:
        lock = read_lock(store.root / LOCK)
    except SkillError as error:
        yield _from_error(error, store.root / LOCK)
        return
    for name in store.skill_names(lock.skills):
        if not os.path.lexists(store.root / name):
            message = f"{name} is in the lock, but its folder is missing"
            yield _problem("missing", "error", store.root / name, message, "Run `skillctl sync`.")
    yield from need_problems(store)
    yield from _links(store, lock)
    yield from _old_folder(store, lock)
    if scan.skills and (agents := agents_to_suggest(store)) is not None:
        hint = f"Run `skillctl link {' '.join(agents) or 'AGENT'}`."
        message = "no agent is linked, and none reads the store by itself"
        yield _problem("no-agent", "warning", store.root, message, hint)
    if store.every_folder(archived=True) and agents_reading_the_store(store):
        hint = "Keep the store in .skills and link the agent, or remove the archives."
        yield _problem("archives-visible", "warning", store.root / ARCHIVED, ARCHIVES_VISIBLE, hint)


def _headers(store: Store, scan: Scan) -> Iterator[Problem]:
    for problem in scan.problems:
        message = f"{problem.path}: {problem.message}"
        yield _problem("unreadable", "error", problem.path, message, problem.hint)
    sightings = Sightings({skill.name: skill.header for skill in scan.skills}, agents_in_use(store))
    for skill in scan.skills:
        if skill.header.file.lower() == ROLE_JSON:
            message = f"{skill.name} is a role with no {SKILL_MD}, which coding agents do not read"
            hint = f"Run it with `skillctl ask {skill.name}`."
            yield _problem("role", "warning", skill.folder, message, hint)
        else:
            yield from _as_agents_see(store, skill, sightings)
    for each in sightings.shared_names({skill.name for skill in scan.skills}):
        yield _problem("listed-twice", "warning", store.root / each.skill, each.message, each.hint)


def _as_agents_see(store: Store, skill: StoredSkill, sightings: Sightings) -> Iterator[Problem]:
    name, folder, header = skill
    main = {header.file: bundled_file(folder, header.file)}
    cause, hint = why_unloadable(header, main), f"Run `skillctl validate --fix {name}`."
    if is_link(os.path.join(folder, header.file)):
        cause, hint = f"its {header.file} is a link", "Replace the link with the file."
    if cause:
        yield _problem(
            "strict-header", "error", folder, f"strict agents skip {name}: {cause}", hint
        )
    try:
        tree = stored_tree(store, folder, never_searched) | main
        for rule in sightings.rules(name, header, tree):
            yield _problem(rule.id, "warning", folder, rule.about(name), rule.hint)
        for each in sightings.inner_skills(name, tree):
            yield _problem("listed-twice", "warning", folder, each.message, each.hint)
        for found in check_conflicts(tree):
            message = f"{name}/{found.file}:{found.line}: {found.message}"
            yield _problem(found.rule, "warning", Path(folder, found.file), message, found.hint)
    except (OSError, SkillError) as error:
        failure = from_os_error(error) if isinstance(error, OSError) else error
        yield _problem("unreadable", "warning", folder, f"{name}: {failure.message}", failure.hint)


def _links(store: Store, lock: Lock) -> Iterator[Problem]:
    skills = survey.linkable_skills(store)
    for agent in lock.agents:
        if store.agent_folder(agent) is None:
            message = f"the lock names '{agent}', an agent with no known folder here"
            hint = f"Upgrade skillctl, or run `skillctl unlink {agent}`."
            yield _problem("unknown-agent", "warning", store.root / LOCK, message, hint)
    for folder in survey.agent_folders(store, lock.agents, read_records(store)):
        if blocked := reconcile.hindrance(store, folder):
            yield _from_error(blocked, folder.path)
            continue
        owning.recognise_copies(store, lock, folder, skills)
        drifts = list(
            survey.drifts(store, folder, Assignment(store, lock).skills_of(folder, skills))
        )
        for drift in drifts:
            yield (
                _mendable(drift)
                if drift.is_mendable
                else _from_error(reconcile.explain(drift), drift.path)
            )
        for name in filter(is_leftover, os.listdir(folder.path) if folder.path.is_dir() else ()):
            yield _fixable(
                "left-over", folder.path / name, "is left over from an unfinished command"
            )
        if folder.mode:
            yield from _strays(store, folder, skills, {drift.name for drift in drifts})


def _mendable(drift: survey.Drift) -> Problem:
    if drift.occupant == "nothing":
        code, what = "not-linked", "is missing"
    elif drift.wanted:
        code, what = "out-of-date", f"is out of date, or not a {drift.folder.mode}"
    elif drift.path.exists():
        code, what = "left-over", "is left over"
    else:
        code, what = "dangling-link", "is a dangling link"
    return _fixable(code, drift.path, what)


def _fixable(code: str, path: Path, what: str) -> Problem:
    problem = _problem(code, "error", path, f"{path} {what}", "`skillctl doctor --fix` mends it.")
    problem._is_fixable = True
    return problem


def _strays(
    store: Store, folder: survey.AgentFolder, skills: set[str], reported: set[str]
) -> Iterator[Problem]:
    """Other people's dangling links, and per-user skills that compete with the project's."""
    for path in (folder.path / name for name in store.names_in(folder.path)):
        if not path.exists() and path.name not in reported:
            message = f"{path} is a dangling link that skillctl did not make"
            yield _problem(
                "dangling-link", "error", path, message, "Delete it, or restore its target."
            )
    agents = [known_agents()[each] for each in folder.agents if each in known_agents()]
    for per_user in {agent.global_folder for agent in agents if not store.is_global}:
        if per_user is not None:
            for name in sorted(skills.intersection(store.names_in(per_user))):
                message = (
                    f"{per_user / name} has the name of a skill of this project, and may hide it"
                )
                yield _problem(
                    "shadowed", "warning", per_user / name, message, "Rename one of them."
                )


def _old_folder(store: Store, lock: Lock) -> Iterator[Problem]:
    old = store.project / "skills"
    if (
        "openclaw" in lock.agents
        or store.is_global
        or not old.is_dir()
        or is_within(old, store.root)
    ):
        return
    present = set(store.skill_names())
    for name, folder, _ in Scanner(store.beside(old)).scan().skills:
        if name not in present:
            message = f"{folder} is in the old skills/ folder, where agents do not look"
            hint = f"Run `skillctl install ./skills/{name}`, with -e to keep editing it there."
            yield _problem("old-folder", "error", folder, message, hint)
