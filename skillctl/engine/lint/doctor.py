"""Finding what would keep an agent from seeing a skill, for `doctor` and `check`."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.filetree.delete import is_leftover
from skillctl.base.filetree.disk import StrPath, is_within
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.ignored import never_searched
from skillctl.base.results import Problem
from skillctl.checks.header_rules import why_unloadable
from skillctl.checks.validate import check_conflicts
from skillctl.engine.lint.lock_conflict import merge_lock
from skillctl.engine.lint.visibility import AgentVisibility
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.formats.source.spec import SourceSpec, spell_source
from skillctl.links import copies, folders, reconcile
from skillctl.links.agents import (
    ARCHIVES_VISIBLE,
    advice_to_link,
    agents_in_use,
    agents_reading_the_store,
)
from skillctl.links.budgets import BUDGETS, overrun
from skillctl.links.folders import Assignment
from skillctl.links.records import read_records
from skillctl.store.agents import known_agents
from skillctl.store.config import read_config
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layout import ARCHIVED, CONFIG, LOCK
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.scan import Scan, Scanner, StoredSkill
from skillctl.store.selectors import Selectors
from skillctl.store.store import Store


def problem(code: str, severity: str, path: StrPath, message: str, hint: str) -> Problem:
    return Problem(code=code, severity=severity, path=os.fspath(path), message=message, hint=hint)


def problem_from(error: SkillError, path: Path) -> Problem:
    return problem(error.code, "error", path, error.message, error.hint)


def lock_problem(store: Store) -> Problem | None:
    """Say why the lock or skillctl.toml cannot be read, in which case little else can be judged."""
    for path, read in (
        (LOCK, lambda: read_lock(store.root / LOCK)),
        (CONFIG, lambda: read_config(store)),
    ):
        try:
            read()
        except SkillError as error:
            found = problem_from(error, store.root / path)
            found.is_fixable = error.code == "lock-conflict"
            return found
    return None


def repair_lock(store: Store, dry_run: bool) -> list[Problem]:
    """Merge a conflicted lock. Returns a problem for each entry that both sides changed."""
    return [
        problem(
            "disputed-entry",
            "error",
            store.root / LOCK,
            f"both sides changed the lock entry of {name}, and this branch's was kept",
            f"{command('update', name)} takes the newest; "
            f"{command('undo')} brings the conflict back.",
        )
        for name in merge_lock(store, dry_run).disputed
    ]


def missing_problem(store: Store, lock: Lock) -> Iterator[Problem]:
    names = store.skill_names(lock.skills)
    if absent := [name for name in names if not os.path.lexists(f"{store.root}/{name}")]:
        verb = "are" if absent[1:] else "is"
        message = f"{report.some(absent)} {verb} in the lock, but not in the store"
        yield problem(
            "missing", "error", store.root / absent[0], message, f"Run {command('sync')}."
        )


def setup_problems(store: Store, lock: Lock, scan: Scan) -> Iterator[Problem]:
    """Look at the agents' folders, the wishes, and the room that agents have for skills."""
    yield from _links(store, lock)
    yield from _old_folder(store, lock)
    yield from _unmatched_selectors(store, lock)
    yield from _budgets(store, lock, scan)
    if scan.skills and (advice := advice_to_link(store)):
        hint = advice[0].upper() + advice[1:]
        message = "no agent is linked, and none reads the store by itself"
        yield problem("no-agent", "warning", store.root, message, hint)
    if store.every_folder(archived=True) and agents_reading_the_store(store):
        hint = "Keep the store in .skills and link the agent, or remove the archives."
        yield problem("archives-visible", "warning", store.root / ARCHIVED, ARCHIVES_VISIBLE, hint)


def header_problems(store: Store, scan: Scan) -> Iterator[Problem]:
    for each in scan.problems:
        yield problem("unreadable", "error", each.path, f"{each.path}: {each.message}", each.hint)
    visibility = visibility_of(store, scan)
    for skill in scan.skills:
        if skill.header.file.lower() == ROLE_JSON:
            message = f"{skill.name} is a role with no {SKILL_MD}, which coding agents do not read"
            hint = f"Run it with {command('ask', skill.name)}."
            yield problem("role", "warning", skill.folder, message, hint)
        else:
            yield from _as_agents_see(store, skill, visibility)
    yield from shared_name_problems(store, scan, visibility)


def visibility_of(store: Store, scan: Scan) -> AgentVisibility:
    return AgentVisibility(
        {skill.name: skill.header for skill in scan.skills}, agents_in_use(store)
    )


def shared_name_problems(
    store: Store, scan: Scan, visibility: AgentVisibility
) -> Iterator[Problem]:
    names = {skill.name for skill in scan.skills}
    for name, message, hint in visibility.shared_names(names):
        yield problem("listed-twice", "warning", store.root / name, message, hint)


def _as_agents_see(
    store: Store, skill: StoredSkill, visibility: AgentVisibility
) -> Iterator[Problem]:
    name, folder, header = skill
    main = {header.file: bundled_file(folder, header.file)}
    cause, hint = why_unloadable(header, main), f"Run {command('validate --fix', name)}."
    if is_link(os.path.join(folder, header.file)):
        cause, hint = f"its {header.file} is a link", "Replace the link with the file."
    if cause:
        yield problem("strict-header", "error", folder, f"some agents skip {name}: {cause}", hint)
    try:
        tree = stored_tree(store, folder, never_searched) | main
        for rule in visibility.rules(name, header, tree):
            yield problem(rule.id, "warning", folder, rule.about(name), rule.hint)
        for each in visibility.inner_skills(name, tree):
            yield problem("listed-twice", "warning", folder, each.message, each.hint)
        for found in check_conflicts(tree):
            message = f"{name}/{found.file}:{found.line}: {found.message}"
            yield problem(found.rule, "warning", Path(folder, found.file), message, found.hint)
    except (OSError, SkillError) as error:
        failure = from_os_error(error) if isinstance(error, OSError) else error
        yield problem("unreadable", "warning", folder, f"{name}: {failure.message}", failure.hint)


def _links(store: Store, lock: Lock) -> Iterator[Problem]:
    skills, assignment = folders.linkable_skills(store), Assignment(store, lock)
    for agent in lock.agents:
        if store.agent_folder(agent) is None:
            message = f"the lock names '{agent}', an agent with no known folder here"
            hint = f"Upgrade skillctl, or run {command('unlink', agent)}."
            yield problem("unknown-agent", "warning", store.root / LOCK, message, hint)
    for folder in folders.agent_folders(store, lock.agents, read_records(store)):
        if blocked := reconcile.hindrance(store, folder):
            yield problem_from(blocked, folder.path)
            continue
        for message in assignment.disagreements(folder):
            hint = f"Give them the same skills with {command('link AGENT --only NAMES')}."
            yield problem("shared-folder", "warning", folder.path, message, hint)
        awaited = assignment.awaited_in(folder)
        copies.recognise_copies(store, lock, folder, skills)
        mismatches = list(
            folders.mismatches(store, folder, assignment.skills_of(folder, skills), awaited)
        )
        for mismatch in mismatches:
            yield (
                _repairable(mismatch)
                if mismatch.is_repairable
                else problem_from(reconcile.explain(mismatch), mismatch.path)
            )
        for name in filter(is_leftover, os.listdir(folder.path) if folder.path.is_dir() else ()):
            yield _fixable(
                "left-over", folder.path / name, "is left over from an unfinished command"
            )
        if folder.mode:
            yield from _strays(
                store, folder, skills, {mismatch.name for mismatch in mismatches} | awaited
            )


def _repairable(mismatch: folders.LinkMismatch) -> Problem:
    if mismatch.occupant == "nothing":
        code, what = "not-linked", "is missing"
    elif mismatch.wanted:
        code, what = "out-of-date", f"is out of date, or not a {mismatch.folder.mode}"
    elif mismatch.path.exists():
        code, what = "left-over", "is left over"
    else:
        code, what = "dangling-link", "is a dangling link"
    return _fixable(code, mismatch.path, what)


def _fixable(code: str, path: Path, what: str) -> Problem:
    fixable = problem(code, "error", path, f"{path} {what}", f"{command('doctor --fix')} mends it.")
    fixable.is_fixable = True
    return fixable


def _strays(
    store: Store, folder: folders.AgentFolder, skills: set[str], reported: set[str]
) -> Iterator[Problem]:
    """Find other people's dangling links, and per-user skills that compete with the project's."""
    for name in store.names_in(folder.path):
        if not os.path.exists(f"{folder.path}/{name}") and name not in reported:
            path = folder.path / name
            message = f"{path} is a dangling link that skillctl did not make"
            yield problem(
                "dangling-link", "error", path, message, "Delete it, or restore its target."
            )
    agents = [known_agents()[each] for each in folder.agents if each in known_agents()]
    for per_user in {agent.global_folder for agent in agents if not store.is_global}:
        if per_user is not None:
            for name in sorted(skills.intersection(store.names_in(per_user))):
                message = (
                    f"{per_user / name} has the name of a skill of this project, and may hide it"
                )
                yield problem(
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
            install = command("install", spell_source(SourceSpec("local", folder, folder)))
            hint = f"Run {install}, with -e to keep editing it there."
            yield problem("old-folder", "error", folder, message, hint)


def _unmatched_selectors(store: Store, lock: Lock) -> Iterator[Problem]:
    config, names = read_config(store), {*store.every_folder(), *lock.skills}
    selectors = Selectors(store, lock.skills)
    for table, entries in (("sets", config.sets), ("agents", config.agents)):
        for key, listed in entries.items():
            if unmatched := selectors.unmatched(listed, names):
                message = f"no skill matches {report.some(unmatched)}, under {key} in [{table}]"
                yield problem(
                    "no-match", "warning", store.root / CONFIG, message, "Correct or delete it."
                )


def _budgets(store: Store, lock: Lock, scan: Scan) -> Iterator[Problem]:
    headers = {skill.name: skill.header for skill in scan.skills}
    for folder in folders.agent_folders(store, lock.agents, {}):
        for agent in (each for each in folder.agents if each in BUDGETS):
            given = Assignment(store, lock).skills_of(folder, set(headers))
            own = Scanner(store.beside(folder.path))
            others = (own.read(n).result for n in store.names_in(folder.path) if n not in headers)
            seen = {each.name: each.header for each in others if isinstance(each, StoredSkill)}
            if message := overrun(agent, seen | {name: headers[name] for name in given}):
                hint = f"Give it fewer with {command('link', agent, only='NAMES')}."
                yield problem("over-budget", "warning", folder.path, message, hint)
