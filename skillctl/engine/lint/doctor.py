"""The problems of a store and of its agents' folders, for `doctor` and `check`, and fixing them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.delete import is_leftover
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.ignored import never_searched
from skillctl.base.report import short_path, some
from skillctl.base.results import Problem, error_problem, skill_problem, store_problem
from skillctl.checks.header_rules import why_unloadable
from skillctl.checks.validate import check_conflicts
from skillctl.engine.lint.lock_conflict import merge_lock
from skillctl.engine.lint.visibility import AgentVisibility
from skillctl.engine.transaction import change
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.formats.source.spec import spell_path
from skillctl.links import copies, folders, reconcile
from skillctl.links.agents import (
    ARCHIVES_VISIBLE,
    advice_to_link,
    agents_in_use,
    agents_reading_the_store,
)
from skillctl.links.budgets import BUDGETS, overrun
from skillctl.links.folders import AgentFolder, Assignment, LinkMismatch
from skillctl.links.records import read_records
from skillctl.store.agents import known_agents
from skillctl.store.config import read_config
from skillctl.store.consistency import reading
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layout import ARCHIVED, CONFIG, LOCK
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.scan import Scan, Scanner, StoredSkill
from skillctl.store.selectors import Selectors
from skillctl.store.store import Store


class Doctor:
    """Examines one store. `verb` is the command in use, whose --fix the hints advise."""

    def __init__(self, store: Store, verb: str) -> None:
        self._store, self._fix = store, command(verb, fix=True)

    def examine(
        self,
        look: Callable[[], list[Problem]],
        fix: bool,
        dry_run: bool,
        fix_more: Callable[[], object] = lambda: None,
    ) -> tuple[list[Problem], list[Problem]]:
        """Look for problems and, with `fix`, fix what can be. Returns the left and the fixed."""
        store = self._store
        left, tried, disputed = reading(store, look), [], []
        # Twice, since the links can be looked at only once the lock is merged.
        for _ in range(2):
            fixable = [each for each in left if each.is_fixable and each not in tried]
            if not (fix and fixable):
                break
            if fixable[0].code == "lock-conflict":
                disputed = self._merge_lock(dry_run)
            elif not dry_run:
                fix_more()
                change(store, "doctor", lambda plan: None, dry_run)
            left = [e for e in left if not e.is_fixable] if dry_run else reading(store, look)
            tried += fixable
        return disputed + left, [each for each in tried if each not in left]

    def _merge_lock(self, dry_run: bool) -> list[Problem]:
        """Merge a conflicted lock. Returns a problem for each entry that both sides changed."""
        problems, lock = [], self._store.root / LOCK
        for name in merge_lock(self._store, dry_run).disputed:
            message = f"both sides changed the lock entry of {name}, and this branch's was kept"
            update, undo = command("update", name), command("undo")
            hint = f"{update} takes the newest; {undo} brings the conflict back."
            problems.append(store_problem("disputed-entry", "error", lock, message, hint))
        return problems

    def lock_problem(self) -> Problem | None:
        """Say why the lock or skillctl.toml cannot be read. Little else can then be judged."""
        path = self._store.root / LOCK
        try:
            read_lock(path)
            path = self._store.root / CONFIG
            read_config(self._store.root)
        except SkillError as error:
            problem = error_problem(error, path)
            if error.code == "lock-conflict":
                problem.is_fixable = True
                problem.hint = f"{self._fix} merges the entries; then run {command('sync')}."
            return problem
        return None

    def setup_problems(self, lock: Lock, scan: Scan) -> Iterator[Problem]:
        """Look at the agents' folders, skillctl.toml, and the room that agents have for skills."""
        store = self._store
        yield from self._link_problems(lock)
        yield from _old_folder(store, lock)
        yield from _unmatched_selectors(store, lock)
        yield from _budgets(store, lock, scan)
        if scan.skills and (advice := advice_to_link(store)):
            hint = advice[0].upper() + advice[1:]
            message = "no agent is linked, and none reads the store by itself"
            yield store_problem("no-agent", "warning", store.root, message, hint)
        if store.every_folder(archived=True) and agents_reading_the_store(store):
            hint = "Keep the store in .skills and link the agent, or remove the archives."
            path = store.root / ARCHIVED
            yield store_problem("archives-visible", "warning", path, ARCHIVES_VISIBLE, hint)

    def _link_problems(self, lock: Lock) -> Iterator[Problem]:
        store = self._store
        skills, assignment = folders.linkable_skills(store), Assignment(store, lock)
        for agent in lock.agents:
            if store.agent_folder(agent) is None:
                message = f"the lock names '{agent}', an agent with no known folder here"
                hint = f"Upgrade skillctl, or run {command('unlink', agent)}."
                yield store_problem("unknown-agent", "warning", store.root / LOCK, message, hint)
        for folder in folders.agent_folders(store, lock.agents, read_records(store)):
            if blocked := reconcile.hindrance(store, folder):
                yield error_problem(blocked, folder.path)
                continue
            for message in assignment.disagreements(folder):
                hint = f"Give them the same skills with {command('link AGENT --only NAMES')}."
                yield store_problem("shared-folder", "warning", folder.path, message, hint)
            wanted, awaited = assignment.skills_of(folder, skills), assignment.awaited_in(folder)
            copies.recognise_copies(store, lock, folder, skills)
            mismatches = list(folders.mismatches(store, folder, wanted, awaited))
            yield from map(self._mismatch_problem, mismatches)
            for name in os.listdir(folder.path) if folder.path.is_dir() else []:
                if is_leftover(name):
                    what = "is left over from an unfinished command"
                    yield self._fixable("left-over", folder.path / name, what)
            if folder.mode:
                reported = {each.name for each in mismatches} | awaited
                yield from _strays(store, folder, skills, reported)

    def _mismatch_problem(self, mismatch: LinkMismatch) -> Problem:
        path = mismatch.path
        if not mismatch.is_repairable:
            error = reconcile.explain(mismatch, self._fix)
            return skill_problem(error.code, "error", path, error.message, error.hint)
        if mismatch.occupant == "nothing":
            return self._fixable("not-linked", path, "is missing")
        if mismatch.wanted:
            what = f"is out of date, or not a {mismatch.folder.mode}"
            return self._fixable("out-of-date", path, what)
        if path.exists():
            return self._fixable("left-over", path, "is left over")
        return self._fixable("dangling-link", path, "is a dangling link")

    def _fixable(self, code: str, path: Path, what: str) -> Problem:
        message, hint = f"{short_path(path)} {what}", f"{self._fix} mends it."
        problem = skill_problem(code, "error", path, message, hint)
        problem.is_fixable = True
        return problem


def missing_problem(store: Store, lock: Lock) -> Iterator[Problem]:
    names = store.skill_names(lock.skills)
    if absent := [name for name in names if not os.path.lexists(f"{store.root}/{name}")]:
        verb = "are" if len(absent) > 1 else "is"
        message = f"{some(absent)} {verb} in the lock, but not in the store"
        hint = f"Run {command('sync')}."
        yield skill_problem("missing", "error", store.root / absent[0], message, hint)


def header_problems(store: Store, scan: Scan) -> Iterator[Problem]:
    for each in scan.problems:
        message = f"{short_path(each.path)}: {each.message}"
        yield skill_problem("unreadable", "error", each.path, message, each.hint)
    visibility = visibility_of(store, scan)
    for skill in scan.skills:
        if skill.header.file.lower() == ROLE_JSON:
            message = f"{skill.name} is a role with no {SKILL_MD}, which coding agents do not read"
            hint = f"Run it with {command('ask', skill.name)}."
            yield skill_problem("role", "warning", skill.folder, message, hint)
        else:
            yield from _as_agents_see(store, skill, visibility)
    yield from visibility.shared_names()


def visibility_of(store: Store, scan: Scan) -> AgentVisibility:
    headers = {skill.name: skill.header for skill in scan.skills}
    return AgentVisibility(store, headers, agents_in_use(store))


def _as_agents_see(
    store: Store, skill: StoredSkill, visibility: AgentVisibility
) -> Iterator[Problem]:
    name, folder, header = skill
    main = {header.file: bundled_file(folder, header.file)}
    cause, hint = why_unloadable(header, main), f"Run {command('validate --fix', name)}."
    if is_link(os.path.join(folder, header.file)):
        cause, hint = f"its {header.file} is a link", "Replace the link with the file."
    if cause:
        message = f"some agents skip {name}: {cause}"
        yield skill_problem("strict-header", "error", folder, message, hint)
    try:
        with os_errors():
            tree = stored_tree(store, folder, never_searched) | main
            for rule in visibility.rules(name, header, tree):
                yield skill_problem(rule.id, "warning", folder, rule.about(name), rule.hint)
            yield from visibility.inner_skills(name, tree)
            for found in check_conflicts(tree):
                message = f"{name}/{found.file}:{found.line}: {found.message}"
                problem = skill_problem(found.rule, "warning", folder, message, found.hint)
                problem.path = str(Path(folder, found.file))
                yield problem
    except SkillError as error:
        yield skill_problem("unreadable", "warning", folder, f"{name}: {error.message}", error.hint)


def _strays(
    store: Store, folder: AgentFolder, skills: set[str], reported: set[str]
) -> Iterator[Problem]:
    """Find other people's dangling links, and per-user skills that compete with the project's."""
    for name in store.names_in(folder.path):
        if not os.path.exists(f"{folder.path}/{name}") and name not in reported:
            path, hint = folder.path / name, "Delete it, or restore its target."
            message = f"{short_path(path)} is a dangling link that skillctl did not make"
            yield skill_problem("dangling-link", "error", path, message, hint)
    if store.is_global:
        return
    agents = [known_agents()[each] for each in folder.agents if each in known_agents()]
    for per_user in filter(None, {agent.global_folder for agent in agents}):
        for name in sorted(skills.intersection(store.names_in(per_user))):
            path = per_user / name
            message = f"{short_path(path)} has the name of a skill of this project, and may hide it"
            yield skill_problem("shadowed", "warning", path, message, "Rename one of them.")


def _old_folder(store: Store, lock: Lock) -> Iterator[Problem]:
    old = store.project / "skills"
    is_read = "openclaw" in lock.agents or is_within(old, store.root)
    if is_read or store.is_global or not old.is_dir():
        return
    present = set(store.skill_names())
    for name, folder, _ in Scanner(store.beside(old)).scan().skills:
        if name not in present:
            message = f"{short_path(folder)} is in the old skills/ folder, where agents do not look"
            hint = (
                f"Run {command('install', spell_path(folder))}, with -e to keep editing it there."
            )
            yield skill_problem("old-folder", "error", folder, message, hint)


def _unmatched_selectors(store: Store, lock: Lock) -> Iterator[Problem]:
    config, names = read_config(store.root), {*store.every_folder(), *lock.skills}
    selectors, path = Selectors(store.root, lock.skills), store.root / CONFIG
    for table, entries in (("sets", config.sets), ("agents", config.agents)):
        for key, listed in entries.items():
            if unmatched := selectors.unmatched(listed, names):
                message = f"no skill matches {some(unmatched)}, under {key} in [{table}]"
                yield store_problem("no-match", "warning", path, message, "Correct or delete it.")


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
                yield store_problem("over-budget", "warning", folder.path, message, hint)
