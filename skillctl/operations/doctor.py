"""doctor: whatever would keep an agent from seeing a skill."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.checks.header_rules import UNLOADABLE, check_header
from skillctl.engine.applying import change
from skillctl.formats import markdown
from skillctl.formats.header import ROLE_JSON, SKILL_MD
from skillctl.links import reconcile, survey
from skillctl.links.detect import agents_reading_the_store
from skillctl.links.records import read_records
from skillctl.operations.archive import ARCHIVES_VISIBLE
from skillctl.operations.link import agents_to_suggest
from skillctl.store.agents import known_agents
from skillctl.store.consistency import reading
from skillctl.store.files import bundled_file
from skillctl.store.layout import ARCHIVED, LOCK, Store
from skillctl.store.lockfile import Lock, read_lock
from skillctl.store.scan import Scan, Scanner

_MEND = "`skillctl doctor --fix` mends it."


class Ailment(NamedTuple):
    code: str
    # "error" hides a skill from a linked agent; "warning" may.
    severity: str
    path: str
    message: str
    hint: str


class Diagnosis(NamedTuple):
    problems: list[Ailment]
    fixed: list[Ailment]


def doctor(store: Store, *, fix: bool = False, dry_run: bool = False) -> Diagnosis:
    found = reading(store, lambda: list(_examine(store)))
    mendable = [each for each in found if fix and each.hint == _MEND]
    if not mendable:
        return Diagnosis(found, [])
    change(store, "doctor", lambda plan: None, dry_run)
    left = [each for each in found if each not in mendable]
    if not dry_run:
        left = reading(store, lambda: list(_examine(store)))
    return Diagnosis(left, [each for each in mendable if each not in left])


def _from_error(error: SkillError, path: Path) -> Ailment:
    return Ailment(error.code, "error", str(path), error.message, error.hint)


def _examine(store: Store) -> Iterator[Ailment]:
    scan = Scanner(store).scan()
    yield from _headers(scan)
    try:
        lock = read_lock(store.root / LOCK)
    except SkillError as error:
        yield _from_error(error, store.root / LOCK)
        return
    for name in filter(store.allows, lock.skills):
        if not os.path.lexists(store.root / name):
            message = f"{name} is in the lock, but its folder is missing"
            yield Ailment(
                "missing", "error", str(store.root / name), message, "Run `skillctl sync`."
            )
    yield from _links(store, lock)
    yield from _old_folder(store, lock)
    if scan.skills and (agents := agents_to_suggest(store)) is not None:
        hint = f"Run `skillctl link {' '.join(agents) or 'AGENT'}`."
        message = "no agent is linked, and none reads the store by itself"
        yield Ailment("no-agent", "warning", str(store.root), message, hint)
    if store.folder_names(archived=True) and agents_reading_the_store(store):
        hint = "Keep the store in .skills and link the agent, or remove the archives."
        yield Ailment(
            "archives-visible", "warning", str(store.root / ARCHIVED), ARCHIVES_VISIBLE, hint
        )


def _headers(scan: Scan) -> Iterator[Ailment]:
    for problem in scan.problems:
        message = f"{problem.path}: {problem.message}"
        yield Ailment("unreadable", "error", problem.path, message, problem.hint)
    for name, folder, header in scan.skills:
        if header.file.lower() == ROLE_JSON:
            message = f"{name} is a role with no {SKILL_MD}, which coding agents do not read"
            yield Ailment("role", "warning", folder, message, f"Run it with `skillctl ask {name}`.")
            continue
        document = markdown.parse(bundled_file(folder, header.file).read())
        causes = [
            f.message for f in check_header(header.file, document, name) if f.rule in UNLOADABLE
        ]
        hint = f"Run `skillctl validate --fix {name}`."
        if os.path.islink(os.path.join(folder, header.file)):
            causes, hint = [f"its {header.file} is a link"], "Replace the link with the file."
        if causes:
            message = f"strict agents skip {name}: {causes[0]}"
            yield Ailment("strict-header", "error", folder, message, hint)


def _links(store: Store, lock: Lock) -> Iterator[Ailment]:
    skills = survey.linkable_skills(store)
    for agent in lock.agents:
        if store.agent_folder(agent) is None:
            message = f"the lock names '{agent}', an agent with no known folder here"
            hint = f"Upgrade skillctl, or run `skillctl unlink {agent}`."
            yield Ailment("unknown-agent", "warning", str(store.root / LOCK), message, hint)
    for folder in survey.agent_folders(store, lock.agents, read_records(store)):
        if blocked := reconcile.hindrance(store, folder):
            yield _from_error(blocked, folder.path)
            continue
        survey.recognise_copies(store, lock, folder, skills)
        drifts = list(survey.drifts(store, folder, skills))
        for drift in drifts:
            yield (
                _mendable(drift)
                if drift.is_mendable
                else _from_error(reconcile.explain(drift), drift.path)
            )
        if folder.mode:
            yield from _strays(store, folder, skills, {drift.name for drift in drifts})


def _mendable(drift: survey.Drift) -> Ailment:
    if drift.occupant == "nothing":
        code, what = "not-linked", "is missing"
    elif drift.wanted:
        code, what = "out-of-date", f"is out of date, or not a {drift.folder.mode}"
    elif drift.path.exists():
        code, what = "left-over", "is left over"
    else:
        code, what = "dangling-link", "is a dangling link"
    return Ailment(code, "error", str(drift.path), f"{drift.path} {what}", _MEND)


def _strays(
    store: Store, folder: survey.AgentFolder, skills: set[str], reported: set[str]
) -> Iterator[Ailment]:
    """Other people's dangling links, and per-user skills that compete with the project's."""
    for path in sorted(folder.path.iterdir()) if folder.path.is_dir() else []:
        if not path.exists() and path.name not in reported and store.allows(path.name):
            message = f"{path} is a dangling link that skillctl did not make"
            yield Ailment(
                "dangling-link", "error", str(path), message, "Delete it, or restore its target."
            )
    agents = [known_agents()[each] for each in folder.agents if each in known_agents()]
    for per_user in {agent.global_folder for agent in agents if not store.is_global}:
        if per_user is not None and per_user.is_dir():
            for name in sorted(filter(store.allows, skills.intersection(os.listdir(per_user)))):
                message = (
                    f"{per_user / name} has the name of a skill of this project, and may hide it"
                )
                yield Ailment(
                    "shadowed", "warning", str(per_user / name), message, "Rename one of them."
                )


def _old_folder(store: Store, lock: Lock) -> Iterator[Ailment]:
    old = store.project / "skills"
    if (
        "openclaw" in lock.agents
        or store.is_global
        or not old.is_dir()
        or is_within(old, store.root)
    ):
        return
    present = set(store.folder_names())
    for name, folder, _ in Scanner(Store(old, store.whitelist)).scan().skills:
        if name not in present:
            message = f"{folder} is in the old skills/ folder, where agents do not look"
            hint = f"Run `skillctl install ./skills/{name}`, with -e to keep editing it there."
            yield Ailment("old-folder", "error", folder, message, hint)
