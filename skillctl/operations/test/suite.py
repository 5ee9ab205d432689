"""The skills under test, their cases and their neighbours: today, or at a commit."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.write import write_tree
from skillctl.base.names import is_among, top_of
from skillctl.base.userdirs import git_root
from skillctl.engine import git
from skillctl.engine.health.targets import means_stored_skills
from skillctl.engine.workspaces import TEST_PROJECTS, scratch_folder
from skillctl.formats.examples import trigger_cases
from skillctl.formats.header import SKILL_MD
from skillctl.formats.model import EVALS, HEADER_FILES, QUERIES_JSON, USUAL_NAMES
from skillctl.search.ranker import ExampleFiles
from skillctl.sources.discovery import discover
from skillctl.sources.folder import open_folder
from skillctl.sources.git.worktree import ignored
from skillctl.store.holdings import holdings
from skillctl.store.layout import ARCHIVED, DEFAULT_NAME, STATE
from skillctl.store.lookup import find_skills, own_skills, parts_of, warn_if_unsynced
from skillctl.store.revoked import revoked_skills, warn_of_revoked
from skillctl.store.scan import StoredSkill, read_skill, warn_of
from skillctl.store.store import Store


class Case(NamedTuple):
    skill: StoredSkill
    query: str
    should_trigger: bool


class Suite(NamedTuple):
    # Where the skills are from: the store, unless only folders were named, and those folders.
    store: Store | None
    folders: list[Path]
    # The skills under test and their neighbours, each name once.
    skills: list[StoredSkill]
    cases: list[Case]


def read_suite(store: Store, typed: list[str]) -> Suite:
    """A stored skill's neighbours are the store's. A folder's are the skills in or beside it."""
    typed = typed or own_skills(store)
    names = [each for each in typed if means_stored_skills(store, each)]
    folders = [_folder(each) for each in typed if each not in names]
    chosen = [
        part for each in find_skills(store, names, inner=True) for part in parts_of(store, each)
    ]
    revoked = revoked_skills(store) if names else {}
    if refusals := [revoked[top] for each in chosen if (top := top_of(each.name)) in revoked]:
        raise refusals[0]
    tested = [each.folder for each in chosen]
    for folder in folders:
        if not (found := _skills_below(folder)):
            message = f"{report.short_path(folder)} has no skill that can be read"
            raise SkillError("no-skills", message, "Name a skill's folder, or one above it.")
        tested += found
    if not typed:
        warn_if_unsynced(store)
        tested = _enabled_in(store)
    skills = _read(tested, is_tested=True)
    in_store = store if names or not typed else None
    everyone = _each_name_once([*skills, *_read(_neighbours(in_store, folders))])
    return Suite(in_store, folders, everyone, _cases_of(_each_name_once(skills)))


@contextmanager
def suite_at(suite: Suite, ref: str) -> Iterator[Suite]:
    """Read the same places as a commit has them. Skills that git does not hold stay as they are."""
    start = suite.folders[0] if suite.store is None else suite.store.root
    commit = git.find_commit(start, ref)
    top = Path(os.path.realpath(git_root(start) or start))
    with scratch_folder(TEST_PROJECTS) as scratch:
        files = {p: blob for p, blob in git.blobs_at(top, commit).items() if _is_read(p, blob)}
        write_tree(git.read_blobs(top, files), scratch / top.name)

        def then(path: Path) -> Path:
            real = Path(os.path.realpath(path))
            return scratch / real.relative_to(top.parent) if real.is_relative_to(top) else real

        store = suite.store.beside(then(suite.store.root)) if suite.store else None
        earlier = _read(_neighbours(store, [then(each) for each in suite.folders]))
        in_git = [e.folder for e in suite.skills if Path(e.folder).is_relative_to(top)]
        unseen = ignored(top, in_git)
        skills = _each_name_once([*earlier, *(e for e in suite.skills if e.folder in unseen)])
        tested = {case.skill.name for case in suite.cases}
        cases = _cases_of(each for each in skills if each.name in tested)
        yield suite._replace(skills=skills, cases=cases)


def _is_read(path: str, blob: git.CommittedFile) -> bool:
    """Whether a committed file may say what a skill is called, is for, or should trigger on."""
    *folders, name = path.lower().split("/")
    is_beside_skills = EVALS in folders or ".claude-plugin" in folders
    is_json = name.endswith(".json") and (is_beside_skills or name == QUERIES_JSON)
    return is_json or name in HEADER_FILES or blob.is_link


def _folder(typed: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(typed)))
    if not path.is_dir():
        hint = "Name an installed skill, a skill's folder, or a folder of skills."
        raise SkillError("not-a-folder", f"'{typed}' is not a folder", hint)
    return path


def _skills_below(folder: Path) -> list[Path]:
    """List the skills that `install` would find, so neither copies nor test data."""
    if not folder.is_dir():
        return []
    stores = (folder, folder / DEFAULT_NAME)
    private = [store / name for store in stores for name in (ARCHIVED, STATE)]
    found = discover(open_folder(folder, without=private))
    return [folder / each.folder for each in found if each.status in ("offered", "internal")]


def _enabled_in(store: Store) -> list[Path]:
    disabled = store.disabled().union(warn_of_revoked(store))
    held = holdings(store).folders
    return [store.root / at for name, at in held.items() if not is_among(name, disabled)]


def _neighbours(store: Store | None, folders: list[Path]) -> Iterator[Path]:
    if store:
        yield from _enabled_in(store)
    for folder in folders:
        found = _skills_below(folder)
        yield from found
        # Beside a repository are other projects.
        if found == [folder] and not (folder / ".git").exists():
            yield from sorted(each.parent for each in folder.parent.glob(f"*/{SKILL_MD}"))


def _read(folders: Iterable[Path], is_tested: bool = False) -> list[StoredSkill]:
    readings = [read_skill(str(each), each.name).result for each in dict.fromkeys(folders)]
    if is_tested:
        warn_of([each for each in readings if not isinstance(each, StoredSkill)])
    return [each for each in readings if isinstance(each, StoredSkill)]


def _each_name_once(skills: Collection[StoredSkill]) -> list[StoredSkill]:
    first: dict[str, StoredSkill] = {}
    for skill in skills:
        first.setdefault(skill.name, skill)
    return list(first.values())


def _cases_of(skills: Iterable[StoredSkill]) -> list[Case]:
    cases = []
    for skill in skills:
        files = ExampleFiles(skill.folder, finds_all=True)
        found = trigger_cases(skill.header, files.read())
        cases += [Case(skill, *each) for each in found.cases.items()]
        for path, cause in files.unread.items():
            report.warn("ignored-file", f"{skill.name}/{path} was not read: {cause}")
        # Beside cases, other files are most likely their inputs or results.
        if other := [p for p in found.other if not found.cases or p.endswith(USUAL_NAMES)]:
            message = f"{skill.name}: found no case with a `query` in {report.some(other)}"
            report.warn("ignored-file", message)
        for path, cause in found.damaged.items():
            report.warn("ignored-file", f"{skill.name}/{path} is not valid JSON: {cause}")
        for path, numbers in found.incomplete.items():
            which = report.some(list(map(str, numbers)))
            message = f"{skill.name}/{path}: left out case {which}"
            report.warn("skipped", f"{message}; each needs a `query` and `should_trigger`")
    return cases
