"""From a name or a path that a user typed to the skill or archive that it means."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import UNREADABLE, SkillError, ignoring
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.names import (
    check_new_name,
    did_you_mean,
    fold,
    is_folder_name,
    is_selector,
    split_exclusions,
    top_of,
)
from skillctl.base.userdirs import git_root
from skillctl.formats.header import SKILL_MD, main_file
from skillctl.formats.plugin import CLAUDE_MANIFEST
from skillctl.store.holdings import holdings, outline, skill_folders_in
from skillctl.store.layout import ARCHIVED, DEFAULT_NAME, LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.store import Store

_ARCHIVE_ID = re.compile(r"(.+)-[0-9a-f]{8}")


class NoSuchSkill(SkillError):
    """Its hint may name any skill in the store."""


class Found(NamedTuple):
    name: str
    # Its path in the store: the name, `.archived/<id>`, or one inside a plugin or a group.
    # For a folder outside the store, its absolute path.
    key: str
    folder: Path

    @property
    def is_archived(self) -> bool:
        return self.key.startswith(f"{ARCHIVED}/")

    @property
    def is_inner(self) -> bool:
        return "/" in self.key and not self.is_archived

    @property
    def is_outside(self) -> bool:
        return os.path.isabs(self.key)

    @property
    def sidecar(self) -> str:
        """Where an archive's lock entry waits."""
        return f"{self.key}.lock"


def find(store: Store, typed: str, *, archived: bool = False) -> Found:
    return find_archive(store, typed) if archived else find_one(store, typed, inner=True)


def find_skill(store: Store, typed: str, *, or_locked: bool = False) -> Found:
    """Find a skill by its exact name. With `or_locked`, one that has no folder counts too."""
    top, short = _checked(top_of(typed)), typed.removesuffix("/").partition(":")[2]
    typed = f"{top}:{_checked(short)}" if short else top
    store.whitelist.require(typed)
    path = store.root / typed
    if (is_link(path) or path.is_dir()) and _is_spelled_so(store, typed):
        return Found(typed, typed, path)
    locked = read_lock(store.root / LOCK).skills
    known = store.skill_names(locked if or_locked else ())
    alike = [name for name in known if fold(name) == fold(typed)]
    if alike:
        name = typed if typed in alike else alike[0]
        return Found(name, name, store.root / name)
    held = holdings(store, [top] if short else None).folders
    if name := next((each for each in held if fold(each) == fold(typed)), ""):
        return Found(name, held[name], store.root / held[name])
    known += held
    if top in locked and not os.path.lexists(store.root / top):
        hint = f"It is in the lock; {store.command('sync')} restores it."
    elif any(typed in (each.name, each.folder.name) for each in archives(store)):
        hint = f"It is archived; {store.command('unarchive', typed)} brings it back."
    elif is_in_global_store(store, typed):
        hint = "It is in ~/.skills; add -g."
    elif "," in typed:
        hint = f"Put spaces between names, not commas: {' '.join(typed.split(','))}"
    else:
        hint = did_you_mean(typed, known, f"{store.command('list')} shows the skills.")
    raise NoSuchSkill("not-found", f"there is no skill called '{typed}'", hint)


def _is_spelled_so(store: Store, name: str) -> bool:
    """Whether the folder has this very spelling. Only a disk that ignores case is listed."""
    ignores_case = name.swapcase() != name and os.path.lexists(store.root / name.swapcase())
    return (name.isascii() and not ignores_case) or name in os.listdir(store.root)


def folder_meant(store: Store, typed: str) -> Path | None:
    """Give the folder that an argument names, for a command that only reads. A name wins."""
    path = Path(os.path.abspath(os.path.expanduser(typed)))
    is_stored = is_folder_name(typed) and os.path.lexists(store.root / typed)
    return path if typed and not is_stored and os.path.isdir(path) else None


def own_skills(store: Store) -> list[str]:
    """Give the argument that stands in for a missing store: an author's `skills/`, or none."""
    is_used = store.every_folder() or os.path.lexists(store.root / LOCK)
    if is_used or store.flags or store.is_library:
        return []
    tops = (store.project, git_root(store.project) or store.project)
    return [str(each / "skills") for each in tops if (each / "skills").is_dir()][:1]


def skills_in(store: Store, folder: Path) -> list[Found]:
    """List the skill or plugin that a folder is, or else those of the library that it is or has."""
    folders = {folder.name: folder}
    if not _is_plainly_skills(folder):
        folders = {}
    elif not (main_file(os.listdir(folder)) or (folder / CLAUDE_MANIFEST).is_file()):
        is_repository = folder.name != "skills" and (folder / "skills").is_dir()
        library = Store(folder / "skills" if is_repository else folder)
        held = holdings(library).whole()
        folders = {n: library.root / at for n, at in held.items() if _has_skill(library.root / at)}
    if not folders:
        message = f"{report.short_path(folder)} has no skill"
        raise SkillError("no-skills", message, "Name a skill's folder, or one that holds some.")
    if folder in folders.values():
        store.whitelist.require(folder.name)
    return [_found_at(store, n, at) for n, at in folders.items() if store.whitelist.allows(n)]


def _found_at(store: Store, name: str, folder: Path) -> Found:
    """A path that leads to a stored skill means that skill, with its origin and its trust."""
    if folder.parent == store.root:
        return find_skill(store, name)
    if is_within(folder, store.root):
        key = Path(os.path.relpath(folder.resolve(), store.root.resolve())).as_posix()
        top = key.partition("/")[0]
        for held, at in {**holdings(store, [top]).folders, top: top}.items():
            if at == key:
                return find_skill(store, held)
    return Found(name, folder.as_posix(), folder)


def _is_plainly_skills(folder: Path) -> bool:
    """Look only at a folder's top, so that a mistyped name starts no search of a whole disk."""
    patterns = (f"*/{SKILL_MD}", "skills", CLAUDE_MANIFEST)
    is_one = folder.name == "skills" or main_file(os.listdir(folder))
    return bool(is_one) or any(any(folder.glob(each)) for each in patterns)


def _has_skill(folder: Path) -> bool:
    return bool(skill_folders_in(outline(folder)))


def holder_at(store: Store, typed: str) -> tuple[Store, str]:
    """Give a store and a name for one skill. The folder that holds a path serves as its store."""
    if folder_meant(store, typed) is None:
        return store, typed
    found = find_one(store, typed, inner=True, paths=True)
    if not found.is_outside:
        return store, found.name
    return store.beside(found.folder.parent), found.folder.name


def find_skills(
    store: Store,
    typed: Iterable[str],
    *,
    or_locked: bool = False,
    inner: bool = False,
    paths: bool = False,
) -> list[Found]:
    """Find the store's folders that some selectors mean. One that matches nothing is an error.

    With `inner`, they may also mean single skills inside such a folder; with `paths`, any.
    """

    def meant(each: str) -> list[Found]:
        folder = folder_meant(store, each) if paths else None
        return skills_in(store, folder) if folder else _selected(store, each, or_locked)

    listed = list(typed)
    exclusions = [e for e in listed if e.startswith("!") and not os.path.lexists(store.root / e)]
    included = [each for each in listed if each not in exclusions]
    found = list(dict.fromkeys(f for each in included for f in meant(each)))
    if not inner and (part := next((each for each in found if each.is_inner), None)):
        top = part.key.partition("/")[0]
        message = f"{part.name} is a part of {top}, which this command takes only whole"
        raise SkillError("usage", message, f"Name {top} instead.")
    if not exclusions:
        return found
    from skillctl.store.selectors import Selectors

    # It refuses a list that only excludes.
    split_exclusions(listed)
    selectors = Selectors(store.root)
    held = holdings(store).folders
    chosen = [each.name for each in found]
    known = store.skill_names(read_lock(store.root / LOCK).skills, held, chosen)
    if inner and any(":" in each for each in exclusions):
        found = [part for each in found for part in parts_of(store, each)]
    if typos := selectors.unmatched(exclusions, known):
        raise selectors.no_match(typos[0].removeprefix("!"))
    kept = set(selectors.pick(["*", *exclusions], (each.name for each in found)))
    return [each for each in found if each.name in kept]


def parts_of(store: Store, found: Found) -> list[Found]:
    """List the skills that a plugin or a group holds. A skill holds itself."""
    held = {} if "/" in found.key else holdings(store, [found.key]).folders
    return [Found(name, key, store.root / key) for name, key in held.items()] or [found]


def find_one(store: Store, typed: str, *, inner: bool = False, paths: bool = False) -> Found:
    """Find the skill that a selector means, for a command that takes one."""
    first, *others = find_skills(store, [typed], inner=inner, paths=paths)
    if others:
        names = report.some([each.name for each in (first, *others)])
        raise SkillError("ambiguous-name", f"'{typed}' matches {names}", "Name one of them.")
    return first


def _selected(store: Store, typed: str, or_locked: bool) -> list[Found]:
    if is_selector(typed):
        from skillctl.store.selectors import Selectors

        selectors = Selectors(store.root)
        if not selectors.is_a_name(typed):
            known = store.skill_names(read_lock(store.root / LOCK).skills if or_locked else ())
            if names := selectors.pick([typed], known):
                return [Found(name, name, store.root / name) for name in names]
            held = holdings(store).folders
            if names := selectors.pick([typed], held):
                return [Found(name, held[name], store.root / held[name]) for name in names]
            raise selectors.no_match(typed)
    return [find_skill(store, typed, or_locked=or_locked)]


def new_name(store: Store, typed: str) -> str:
    """Check a name that the user has chosen for a skill."""
    name = check_new_name(typed)
    store.whitelist.require(name)
    return name


def archived_name(archive_id: str) -> str:
    match = _ARCHIVE_ID.fullmatch(archive_id)
    return match[1] if match else archive_id


def archives(store: Store) -> list[Found]:
    found = (
        Found(archived_name(each), f"{ARCHIVED}/{each}", store.path_of(f"{ARCHIVED}/{each}"))
        for each in store.every_folder(archived=True)
    )
    return [each for each in found if store.whitelist.allows(each.name)]


def find_archive(store: Store, typed: str) -> Found:
    typed = _checked(typed)
    known = archives(store)
    matches = [each for each in known if fold(each.folder.name) == fold(typed)]
    matches = matches or [each for each in known if fold(each.name) == fold(typed)]
    if len(matches) > 1:
        raise SkillError(
            "ambiguous-name",
            f"'{typed}' has been archived {len(matches)} times",
            f"Give one of the ids: {', '.join(each.folder.name for each in matches)}.",
        )
    if not matches:
        if not store.whitelist.allows(typed):
            store.whitelist.require(archived_name(typed))
        ids = [each.folder.name for each in known]
        hint = did_you_mean(typed, ids, f"{store.command('list --archived')} shows the archives.")
        raise SkillError("not-found", f"there is no archived skill called '{typed}'", hint)
    return matches[0]


def entry_of(store: Store, found: Found) -> Entry | None:
    if found.is_archived:
        return next(iter(read_lock(store.path_of(found.sidecar)).skills.values()), None)
    return None if found.is_outside else live_entry(store, found.name)


def live_entry(store: Store, name: str) -> Entry | None:
    entries = read_lock(store.root / LOCK).skills
    return entries.get(name) or entries.get(top_of(name))


def _checked(typed: str) -> str:
    # Shells add the slash when they complete a folder's name.
    name = typed.removesuffix("/")
    if not is_folder_name(name) or len(os.fsencode(name)) > 255:
        raise SkillError(
            "invalid-name", f"'{typed}' is not a valid skill name", "Give a name, not a path."
        )
    return name


def is_source(store: Store, typed: str) -> bool:
    """Whether an argument that may name a skill names a source instead."""
    folder = folder_meant(store, typed)
    if folder and folder.parent != store.root and _is_plainly_skills(folder):
        return True
    if not re.search(r"[/\\:#.]", typed.rstrip("/")) or typed.startswith(("set:", "from:")):
        return False
    first, path = top_of(typed.partition("/")[0]), os.path.expanduser(typed)
    if is_folder_name(first) and os.path.lexists(store.root / first) and "@" not in typed:
        return False
    if os.path.isdir(path):
        return typed.startswith(("./", ".\\"))
    return os.path.isfile(path) or bool(re.match(r"[\w.-]*\w(/\.?\w|:)|\./|.*#", typed))


def is_in_global_store(store: Store, name: str) -> bool:
    """Whether `-g` would find a skill that this store lacks."""
    home = Path.home() / DEFAULT_NAME
    return not store.is_global and os.path.lexists(home / name)


def warn_if_unsynced(store: Store) -> bool:
    """Warn, and return true, in a fresh clone whose locked skills have yet to be restored."""
    if store.state.is_dir() or not (store.root / LOCK).is_file():
        return False
    with ignoring(*UNREADABLE):
        locked = store.whitelist.keep(read_lock(store.root / LOCK).skills)
        if absent := store.absent(locked):
            message = f"in the lock, but not installed: {report.some(absent)}"
            report.warn("missing", f"{message}; run {store.command('sync')}")
            return True
    return False
