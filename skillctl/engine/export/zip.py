"""Which of a skill's files may leave the machine, and the zip that holds them."""

import os
import stat
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from skillctl.base import report, system
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.hashes import contents, digest
from skillctl.base.filetree.nodes import Node, Tree, WithMode, join, parents, with_executable
from skillctl.base.hints import command
from skillctl.base.ignored import is_desktop_junk, is_unshareable, private_looking
from skillctl.base.results import Problem
from skillctl.engine.git import git_output, paths_in
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.screen import warn_of_keys
from skillctl.engine.tool_caches import split_caches
from skillctl.engine.upstream.locked import locked_tree
from skillctl.links.records import FOREIGN, read_records
from skillctl.sources.folder import folder_source
from skillctl.store.files import skills_at, skills_in, stored_tree
from skillctl.store.lockfile import Entry
from skillctl.store.lookup import (
    Found,
    NoSuchSkill,
    archives,
    entry_of,
    find_archive,
    find_skills,
    live_entry,
    warn_if_unsynced,
)
from skillctl.store.records import read_placed
from skillctl.store.scan import read_skill
from skillctl.store.store import Store

# In a published site: the hashes of the pages and the index as they were written.
SITE_RECORD = ".skillctl-published.json"
_EPOCH = (1980, 1, 1, 0, 0, 0)


class Packable(NamedTuple):
    name: str
    tree: Tree
    left_out: list[str]
    warnings: list[str]
    found: Found


def gather(store: Store, names: list[str] | None, archived: bool = False) -> list[Packable]:
    """Read the named skills for packing, or with None all of them."""
    is_unsynced = names is None and not archived and warn_if_unsynced(store)
    if names is not None and archived:
        chosen = list(dict.fromkeys(find_archive(store, name) for name in names))
    elif names is not None:
        chosen = _named(store, names)
    elif archived:
        chosen = archives(store)
    else:
        chosen = [Found(each.name, each.name, each) for each in skills_in(store)]
    if not chosen:
        message = f"{store.root} has no skills{store.whitelist.scope}"
        hint = f"Run {command('sync')}." if is_unsynced else f"See {command('list')}."
        raise SkillError("no-skills", message, hint)
    plain = [found.name for found in chosen]
    # Two archives of one skill are told apart by their ids.
    repeated = len(set(plain)) < len(plain)
    packables = [_packable(store, f, f.folder.name if repeated else f.name) for f in chosen]
    return sorted(packables, key=lambda packable: packable.name)


def _named(store: Store, names: list[str]) -> list[Found]:
    """Find skills by name. In a library, that may be a nested skill's or a whole folder's."""
    chosen: list[Path] = []
    for name in names:
        try:
            tops = [each.folder for each in find_skills(store, [name])]
            chosen += [folder for top in tops for folder in skills_at(top) or [top]]
        except NoSuchSkill:
            if not (nested := [each for each in skills_in(store) if each.name == name]):
                raise
            chosen += nested
    return [Found(each.name, each.name, each) for each in dict.fromkeys(chosen)]


def _packable(store: Store, found: Found, name: str) -> Packable:
    left_out = []
    is_output = _outputs_in(store, found.folder)

    def skip(path: str) -> bool:
        if private := is_unshareable(path) or is_desktop_junk(path) or is_output(path):
            left_out.append(path)
        return private

    reading = read_skill(str(found.folder), name).result
    if isinstance(reading, Problem) and not found.folder.is_dir():
        raise SkillError("invalid-skill", f"cannot pack {name}: {reading.message}", reading.hint)
    files = stored_tree(store, found.folder, skip)
    entry = None
    with suppress(SkillError):
        entry = entry_of(store, found)
    files, caches = split_caches(store, found.key, files, entry)
    left_out += [path for path in caches if path.rpartition("/")[0] not in caches]
    tree, warnings = folder_source(found.folder, files).load("")
    if system.IS_WINDOWS:
        tree = _with_executables(store, found, tree)
    if entry and (added := _not_from_source(store, found, entry, tree)):
        warnings.append(f"it is packed with {report.some(added)}, which its source does not have")
    if isinstance(reading, Problem):
        warnings.append(f"it will not install, because {reading.message}")
    return Packable(name, tree, sorted(left_out), warnings, found)


def _outputs_in(store: Store, folder: Path) -> Callable[[str], bool]:
    """Make the test for agents' copies and published sites, in a skill that is the project."""
    real = Path(os.path.realpath(folder))
    if not is_within(store.root, real):
        return lambda _: False
    records = read_records(store)
    copies = {
        Path(os.path.realpath(top), name)
        for agent, marks in records.items()
        for name in marks
        if FOREIGN not in marks[name] and (top := store.agent_folder(agent))
    }
    return lambda path: real / path in copies or os.path.isfile(real / path / SITE_RECORD)


def _not_from_source(store: Store, found: Found, entry: Entry, tree: Tree) -> list[str]:
    """List the files that the user, or the skill's own tools, have added. They may be private."""
    if digest(tree) != entry.expected_digest:
        with suppress(SkillError), fetcher_for(store, offline=True) as fetcher:
            return sorted(contents(tree).keys() - locked_tree(store, fetcher, found.key, entry))
    return []


def write_zip(file: IO[bytes], trees: dict[str, Tree], comment: bytes = b"") -> None:
    """Write each tree under its key. Dates, order and umask leave no trace."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        for folder, tree in trees.items():
            filled = {parent for path in tree for parent in parents(path)}
            for path, node in sorted(tree.items()):
                if path not in filled:
                    _add(archive, join(folder, path), node)


def _add(archive: zipfile.ZipFile, name: str, node: Node) -> None:
    try:
        name.encode()
    except UnicodeError:
        message = f"the file name {name!r} is not valid text"
        raise SkillError("unsafe-path", message, "Rename that file.") from None
    is_folder = node.kind == "folder"
    entry = zipfile.ZipInfo(f"{name}/" if is_folder else name, _EPOCH)
    mode = 0o755 if is_folder or node.executable else 0o644
    entry.external_attr = (mode | (stat.S_IFDIR if is_folder else stat.S_IFREG)) << 16
    entry.create_system = 3
    entry.compress_type = zipfile.ZIP_STORED if is_folder else zipfile.ZIP_DEFLATED
    entry.file_size = node.size
    with archive.open(entry, "w") as stream:
        for chunk in node.chunks():
            stream.write(chunk)


def report_packing(skills: list[Packable]) -> list[str]:
    """Say what was left out, and what should not be shared. Returns the paths left out."""
    left_out = [join(skill.name, path) for skill in skills for path in skill.left_out]
    if left_out:
        report.warn("left-out", f"left out {report.some(left_out, 10)}")
    for skill in skills:
        for warning in skill.warnings:
            report.warn("odd-content", f"{skill.name}: {warning}")
        if private := private_looking(skill.tree):
            message = f"{skill.name} is packed with {report.some(private)}, which may be private"
            report.warn("private-files", message)
        warn_of_keys(skill.name, skill.tree)
    return left_out


def _with_executables(store: Store, found: Found, tree: Tree) -> Tree:
    """Mark what the skill's source or git has as executable. Other files go by their #! line."""
    records = (_at_source(store, found), _in_git(found.folder.resolve()))
    marked = dict(tree)
    for path, node in tree.items():
        if node.kind == "file":
            known = [record[path] for record in records if path in record]
            if any(known) or (not known and next(node.chunks(), b"").startswith(b"#!")):
                marked[path] = WithMode(node, with_executable(node.mode, True))
    return marked


def _at_source(store: Store, found: Found) -> dict[str, bool]:
    placed = read_placed(store).get(found.key)
    entry = placed.entry if placed else live_entry(store, found.key)
    if entry:
        with suppress(SkillError), fetcher_for(store, offline=True) as fetcher:
            upstream = locked_tree(store, fetcher, found.key, entry)
            # A folder on this machine has no such bits either.
            if entry.commit or any(node.executable for node in upstream.values()):
                return {path: node.executable for path, node in upstream.items()}
    return {}


def _in_git(folder: Path) -> dict[str, bool]:
    listing = git_output(folder, "ls-files", "--stage", "-z")
    rows = (row.partition("\t") for row in paths_in(listing))
    return {path: details.startswith("100755") for details, _, path in rows}
