"""The problems of a store and of its agents' folders, for `doctor` and `check`, and fixing them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from skillctl.agents import copies, folders, reconcile
from skillctl.agents.audience import Audience, settings_of
from skillctl.agents.detect import (
    ARCHIVES_VISIBLE,
    advice_to_link,
)
from skillctl.agents.folders import AgentFolder, Assignment, LinkMismatch
from skillctl.agents.records import read_records
from skillctl.agents.view import (
    TRUST_IT,
    UNTRUSTED,
    AgentPlace,
    AgentViews,
    rules_on_disk,
)
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.delete import is_leftover
from skillctl.base.hints import command
from skillctl.base.report import short_path, some
from skillctl.base.results import Problem, error_problem, skill_problem, store_problem
from skillctl.engine.health.refusals import grade, rule_problems
from skillctl.engine.health.visibility import AgentVisibility, role_problem
from skillctl.engine.status import skill_states
from skillctl.engine.transaction import change
from skillctl.formats.header import ROLE_JSON
from skillctl.rules.agent_rules import refusing, who_skips
from skillctl.rules.validate import check_conflicts
from skillctl.sources.git.worktree import tracked_names
from skillctl.store.agents import modelled_agents
from skillctl.store.config import read_config
from skillctl.store.consistency import reading
from skillctl.store.files import tree_of
from skillctl.store.layout import ARCHIVED, CONFIG, LOCK
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.old_folder import old_folder_problems
from skillctl.store.records import read_placed
from skillctl.store.scan import Scan, StoredSkill
from skillctl.store.selectors import Selectors
from skillctl.store.store import Store, folders_in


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
            if fixable[0].code in ("lock-conflict", "invalid-config"):
                from skillctl.engine.health.lock_conflict import merge_conflicts

                disputed = merge_conflicts(store, dry_run)
            elif not dry_run:
                fix_more()
                change(store, "doctor", lambda plan: None, dry_run)
            left = [e for e in left if not e.is_fixable] if dry_run else reading(store, look)
            tried += fixable
        return disputed + left, [each for each in tried if each not in left]

    def lock_problem(self) -> Problem | None:
        """Say why the lock or skillctl.toml cannot be read. Little else can then be judged."""
        path = self._store.root / LOCK
        try:
            read_lock(path)
            path = self._store.root / CONFIG
            read_config(self._store.root)
        except SkillError as error:
            from skillctl.engine.health.lock_conflict import merged_config

            problem = error_problem(error, path)
            if error.code == "lock-conflict" or (
                path.name == CONFIG and merged_config(self._store)
            ):
                problem.is_fixable = True
                problem.hint = f"{self._fix} merges the entries; then run {command('sync')}."
            return problem
        return None

    def setup_problems(self, visibility: AgentVisibility, scan: Scan) -> Iterator[Problem]:
        """Look at the agents' folders, skillctl.toml, and the room that agents have for skills."""
        store, lock = self._store, visibility.audience.lock
        yield from self._link_problems(lock)
        for folder, message in visibility.audience.leaks():
            hint = f"Give them the same skills with {command('link AGENT --only NAMES')}."
            yield store_problem("shared-folder", "warning", folder, message, hint)
        yield from visibility.shared_names()
        yield from visibility.rivals()
        yield from old_folder_problems(store, lock.agents)
        yield from _unmatched_selectors(store, lock)
        yield from _unlocked(store, lock)
        yield from _deprecated(scan, lock)
        yield from visibility.overruns()
        if scan.skills and (advice := advice_to_link(store)):
            hint = advice[0].upper() + advice[1:]
            message = "no agent is linked, and none reads the store by itself"
            yield store_problem("no-agent", "warning", store.root, message, hint)
        if store.readers and folders_in(store.root / ARCHIVED):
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
            if folder.path.is_dir():
                for name in filter(is_leftover, os.listdir(folder.path)):
                    what = "is left over from an unfinished command"
                    yield self._fixable("left-over", folder.path / name, what)
            if folder.mode:
                reported = {each.name for each in mismatches} | awaited
                yield from _strays(store, folder, reported)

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


def visibility_of(audience: Audience, scan: Scan) -> AgentVisibility:
    headers = {skill.name: skill.header for skill in scan.skills}
    return AgentVisibility(audience, headers)


def header_problems(store: Store, scan: Scan, visibility: AgentVisibility) -> Iterator[Problem]:
    for each in scan.problems:
        message = f"{short_path(each.path)}: {each.message}"
        yield skill_problem("unreadable", "error", each.path, message, each.hint)
    audience, by_folder = visibility.audience, {}
    for skill in scan.skills:
        if skill.header.file.lower() == ROLE_JSON:
            by_folder[skill.folder] = [role_problem(store, skill.name)]
        else:
            broken = rule_problems(audience, skill.name, rules_on_disk(skill.folder))
            by_folder[skill.folder] = [*broken, *_in_files(store, skill, visibility)]
    grade(audience, by_folder)
    for problems in by_folder.values():
        yield from problems


def unmanaged_problems(store: Store, others: dict[str, list[AgentPlace]]) -> Iterator[Problem]:
    """Name the broken skills in agents' folders. The per-user ones are left to -g."""
    views = AgentViews(store)
    for agent, places in others.items():
        for place in places:
            if not (place.is_in_project or store.is_global):
                continue
            _, rules, fault = views.read(place.path)
            where, hint = short_path(place.path), f"See {command('validate', place.path)}."
            if causes := [each.message for each in rules if refusing([agent], each.refused_by)]:
                message = f"{who_skips([agent])} {where}: {causes[0]}"
                yield skill_problem("strict-header", "warning", place.path, message, hint)
            elif fault := fault or next((each.message for each in rules if each.is_malformed), ""):
                code = "strict-header" if rules else "unreadable"
                yield skill_problem(code, "warning", place.path, f"{where}: {fault}", hint)


def trust_problems(audience: Audience) -> Iterator[Problem]:
    """Name the linked agents that have run on this machine, but do not trust the project."""
    store = audience.store
    for agent in audience.linked.keys() & modelled_agents():
        settings = settings_of(store, agent)
        has_run = settings.agent.per_user(settings.agent.settings.files[0]).exists()
        if has_run and not settings.trusts_project:
            message = f"{settings.agent.name} lists no skill of this project: {UNTRUSTED}"
            yield store_problem("untrusted-folder", "warning", store.project, message, TRUST_IT)


def _in_files(store: Store, skill: StoredSkill, visibility: AgentVisibility) -> Iterator[Problem]:
    name, folder, _ = skill
    try:
        with os_errors():
            tree = tree_of(store, skill)
            yield from visibility.inner_skills(name, tree)
            for found in check_conflicts(tree):
                message = f"{name}/{found.file}:{found.line}: {found.message}"
                problem = skill_problem(found.rule, "warning", folder, message, found.hint)
                problem.path = str(Path(folder, found.file))
                yield problem
    except SkillError as error:
        yield skill_problem("unreadable", "warning", folder, f"{name}: {error.message}", error.hint)


def _strays(store: Store, folder: AgentFolder, reported: set[str]) -> Iterator[Problem]:
    """Find other people's dangling links."""
    for name in store.names_in(folder.path):
        if not os.path.exists(f"{folder.path}/{name}") and name not in reported:
            path, hint = folder.path / name, "Delete it, or restore its target."
            message = f"{short_path(path)} is a dangling link that skillctl did not make"
            yield skill_problem("dangling-link", "error", path, message, hint)


def _unlocked(store: Store, lock: Lock) -> Iterator[Problem]:
    """Name the skills that left the lock. One that git tracks was kept on purpose."""
    left = (read_placed(store).keys() - lock.skills.keys()).intersection(store.skill_names())
    if not (names := left and left - tracked_names(store.root)):
        return
    for each in skill_states(store, sorted(names)):
        name, hint = each.name, f"{command('sync --prune')} removes it."
        if not each.is_untouched:
            hint = (
                f"{command('diff', name)} shows your edits; {command('archive', name)} keeps them."
            )
        message = f"{name} is no longer in the lock, but agents still get it"
        yield skill_problem("unlocked", "warning", store.root / name, message, hint)


def _deprecated(scan: Scan, lock: Lock) -> Iterator[Problem]:
    """Name the installed skills that are deprecated. An author knows about their own."""
    for name, folder, header in scan.skills:
        if name in lock.skills and (notice := header.deprecation):
            hint = f"{command('remove', name)} removes it."
            yield skill_problem("deprecated", "warning", folder, f"{name} is {notice}", hint)


def _unmatched_selectors(store: Store, lock: Lock) -> Iterator[Problem]:
    config, names = read_config(store.root), {*store.every_folder(), *lock.skills}
    selectors, path = Selectors(store.root, lock.skills), store.root / CONFIG
    for table, entries in (("sets", config.sets), ("agents", config.agents)):
        for key, listed in entries.items():
            if unmatched := selectors.unmatched(listed, names):
                message = f"no skill matches {some(unmatched)}, under {key} in [{table}]"
                yield store_problem("no-match", "warning", path, message, "Correct or delete it.")
