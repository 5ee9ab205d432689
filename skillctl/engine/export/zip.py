"""Which of a skill's files may leave the machine, and the zip that holds them."""

import io
import os
import stat
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from skillctl.agents.records import FOREIGN, read_records
from skillctl.base import report, system
from skillctl.base.errors import UNAVAILABLE, SkillError, ignoring
from skillctl.base.filetree.disk import is_within, read_tree
from skillctl.base.filetree.nodes import (
    Node,
    Tree,
    WithMode,
    can_fork,
    is_below,
    join,
    outermost,
    parents,
    with_executable,
    without,
)
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command, quoted
from skillctl.base.ignored import (
    is_desktop_junk,
    is_junk,
    never_checked,
)
from skillctl.base.names import is_inner_path
from skillctl.base.parallel import parallel_map
from skillctl.base.results import Problem
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.upstream.locked import locked_tree
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.plugin import is_plugin, skills_in_tree
from skillctl.rules.audit import embedded_keys
from skillctl.rules.validate import check_scripts
from skillctl.sources.archive import EXPORT_MARK
from skillctl.sources.folder import folder_source
from skillctl.sources.git.worktree import git_output, paths_in
from skillctl.store.content_cache import Question, open_content_cache
from skillctl.store.files import stored_tree
from skillctl.store.holdings import holdings, outline
from skillctl.store.lookup import (
    Found,
    archives,
    entry_of,
    find_archive,
    find_skills,
    folder_meant,
    live_entry,
    own_skills,
    parts_of,
    warn_if_unsynced,
)
from skillctl.store.policy import policy_of
from skillctl.store.records import read_placed
from skillctl.store.revoked import digests_of_entry, digests_of_files, revoked_skills
from skillctl.store.scan import Scanner, StoredSkill, read_among, recalling
from skillctl.store.skill_files import SkillFiles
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
    # The header that `tree` has, or why that cannot be read.
    reading: StoredSkill | Problem
    # The paths that go along though they are private or hold a key, by how they were typed.
    included: dict[str, list[str]]
    is_named: bool = False
    # Whether the tree is all of the store's folder of that name, and nothing else.
    is_as_stored: bool = False

    def is_included(self, path: str) -> bool:
        return any(is_below(path, each) for paths in self.included.values() for each in paths)


def gather(
    store: Store, names: list[str] | None, archived: bool = False, include: Sequence[str] = ()
) -> list[Packable]:
    """Read the named skills for packing, or with None all of them.

    `include` has the paths that go along though they are private or hold a key.
    """
    if names is None and not archived:
        names = own_skills(store) or None
    is_unsynced = names is None and not archived and warn_if_unsynced(store)
    if names is not None and archived:
        chosen = list(dict.fromkeys(find_archive(store, name) for name in names))
    elif names is not None:
        chosen = [
            part
            for each in find_skills(store, names, inner=True, paths=True)
            for part in _parts(store, each)
        ]
    elif archived:
        chosen = archives(store)
    else:
        chosen = [Found(n, at, store.root / at) for n, at in holdings(store).whole().items()]
    if not chosen:
        message = f"{store.root} has no skills{store.whitelist.scope}"
        hint = f"Run {command('sync')}." if is_unsynced else f"See {command('list')}."
        raise SkillError("no-skills", message, hint)
    plain = [found.name for found in chosen]
    # Two archives of one skill are told apart by their ids.
    repeated = len(set(plain)) < len(plain)
    # To name a library is not to name each of its skills.
    libraries = {folder_meant(store, each) for each in names or ()}
    named: dict[str, Found] = {}
    for found in chosen:
        name = found.folder.name if (repeated and archived) or ":" in found.name else found.name
        if named.setdefault(name, found) != found:
            message = f"two of the skills are called {name}"
            raise SkillError("ambiguous-name", message, "Take them one by one.")
    with recalling(Scanner(store)) as scanner:
        packer = _Packer(store, include, scanner)
        skills = list(parallel_map(lambda name: packer.pack(named[name], name), sorted(named)))
    if unused := set(include).difference(*(each.included for each in skills)):
        message = f"--include names '{min(unused)}', which is in none of the skills"
        raise SkillError("not-found", message, "Give a path from the skill's folder.")
    if names:
        skills = [e._replace(is_named=libraries.isdisjoint(e.found.folder.parents)) for e in skills]
    return _unless_revoked(store, skills)


def _unless_revoked(store: Store, skills: list[Packable]) -> list[Packable]:
    policy = policy_of(store)
    if not policy.revokes:
        return skills
    stored, kept = revoked_skills(store, policy), []
    for skill in skills:
        digests = digests_of_files(skill.tree) | digests_of_entry(entry_of(store, skill.found))
        key = skill.found.key.partition("/")[0] if skill.found.is_inner else skill.found.key
        refusal = stored.get(key) or policy.revocation(skill.name, digests)
        if refusal is None:
            kept.append(skill)
        elif skill.is_named or len(skills) == 1:
            raise refusal
        else:
            report.warn("revoked", f"skipped {skill.name}: {refusal.message}")
    if not kept:
        raise SkillError("policy", "every skill is revoked", f"Run {command('update')}.")
    return kept


def _faults_in(name: str, tree: Tree) -> tuple[list[tuple[str, int, str]], list[str]]:
    keys = [(each.file, each.line, each.message) for each in embedded_keys(tree)]
    return keys, [
        e.message for *_, files in skills_in_tree(name, tree) for e in check_scripts(files)
    ]


_FAULTS = Question.of("packing", _faults_in)


def screen(store: Store, skills: list[Packable]) -> None:
    """Refuse to ship a key, unless its file is included. Missing scripts join the warnings."""
    whole = [each.name for each in skills if each.is_as_stored]
    with open_content_cache(store) as cache:
        cache.prepare(whole, lambda _: [_FAULTS])
        known = {name: cache.recall(name, _FAULTS) for name in whole}
    holders = []
    for skill in skills:
        keys, scripts = known.get(skill.name) or _faults_in(skill.name, skill.tree)
        skill.warnings.extend(scripts)
        for file, line, message in keys:
            if not skill.is_included(file):
                holders.append(f"{skill.name}/{file}")
                report.warn("embedded-key", f"{holders[-1]}:{line}: {message}")
    if files := list(dict.fromkeys(holders)):
        flags = " ".join(f"--include {quoted(each)}" for each in files)
        raise SkillError(
            "audit-failed",
            f"nothing was written, since a key is embedded in {report.some(files)}",
            f"Take it out and revoke it. If it is meant to be public, add `{flags}`.",
        )


def _parts(store: Store, found: Found) -> list[Found]:
    """A plugin goes whole, and a library's group skill by skill."""
    return [found] if is_plugin(outline(found.folder)) else parts_of(store, found)


class _Packer:
    def __init__(self, store: Store, include: Sequence[str], scanner: Scanner) -> None:
        self._store, self._files = store, SkillFiles(store)
        self._include, self._scanner = include, scanner

    def pack(self, found: Found, name: str) -> Packable:
        store, folder = self._store, found.folder
        reading = self._scanner.read(name, str(folder)).result
        if isinstance(reading, Problem) and not folder.is_dir():
            message = f"cannot pack {name}: {reading.message}"
            raise SkillError("invalid-skill", message, reading.hint)
        included = {typed: at for typed in self._include if (at := _paths_in(folder, name, typed))}
        skill = Packable(name, {}, [], [], found, reading, included)
        # A real folder in the store cannot hold the store, which saves resolving it many times.
        is_plain = folder.parent == store.root and not is_link(folder)
        is_output, left_out = None if is_plain else _outputs_in(store, folder), []

        def skip(path: str) -> bool:
            is_machines = is_junk(path) or never_checked(path) or is_desktop_junk(path)
            if is_skipped := is_machines or bool(is_output and is_output(path)):
                left_out.append(path)
            return is_skipped

        every_file = read_tree(folder, skip) if is_plain else stored_tree(store, folder, skip)
        caches, is_private = (
            self._files.split(folder, every_file).caches,
            self._files.privacy(folder),
        )
        withheld = {p for p in every_file if p and (p in caches or is_private(p))}
        kept = filter(skill.is_included, every_file)
        withheld -= {each for path in kept for each in (path, *parents(path))}
        # A link to a private file then leads nowhere, and is left out too.
        tree, warnings = folder_source(folder, without(every_file, withheld.__contains__)).load("")
        if system.IS_WINDOWS:
            tree = _with_executables(store, found, tree)
        lacks_header = any(p.lower() in HEADER_FILES for p in every_file.keys() - tree.keys())
        if lacks_header and isinstance(reading, StoredSkill):
            # What a private file says must not be shown either.
            reading = read_among(reading, tree)
        if isinstance(reading, Problem) and not is_plugin(tree):
            warnings.append(f"it will not install, because {reading.message}")
        left_out = outermost([*left_out, *withheld])
        is_whole = is_plain and name == folder.name and not (left_out or included)
        return skill._replace(
            tree=tree, left_out=left_out, warnings=warnings, reading=reading, is_as_stored=is_whole
        )


def _paths_in(folder: Path, name: str, typed: str) -> list[str]:
    """Read a path as one in the skill, as one after its name, and as one on the disk."""
    inner, on_disk = Path(typed).as_posix(), Path(system.path_from(folder, typed)).as_posix()
    paths = filter(is_inner_path, (inner, inner.removeprefix(f"{name}/"), on_disk))
    return [path for path in paths if os.path.lexists(folder / path)]


def _outputs_in(store: Store, folder: Path) -> Callable[[str], bool]:
    """Make the test for agents' copies, sites and exports, in a skill that is the project."""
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
    return lambda path: (
        real / path in copies
        or os.path.isfile(real / path / SITE_RECORD)
        or _is_export(real / path, folder.name)
    )


def _is_export(path: Path, name: str) -> bool:
    if path.suffix != ".zip" or not zipfile.is_zipfile(path):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        # A zip for KODE has no mark.
        return archive.comment == EXPORT_MARK or path.stem == name
    return False


def write_zip(file: IO[bytes], trees: dict[str, Tree], comment: bytes = b"") -> None:
    """Write each tree under its key. Dates, order and umask leave no trace."""
    entries = []
    pieces = parallel_map(_compressed, list(trees.items()), lambda each: can_fork(each[1]))
    for content, listed in pieces:
        for entry in listed:
            entry.header_offset += file.tell()
        entries += listed
        file.write(content)
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        archive.filelist = entries


def _compressed(item: tuple[str, Tree]) -> tuple[bytes, list[zipfile.ZipInfo]]:
    """Give one tree's part of a zip, and its rows for the directory at the zip's end."""
    (folder, tree), piece = item, io.BytesIO()
    filled = {parent for path in tree for parent in parents(path)}
    with zipfile.ZipFile(piece, "w") as archive:
        for path, node in sorted(tree.items()):
            if path not in filled:
                _add(archive, join(folder, path), node)
        return piece.getvalue(), archive.infolist()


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


def report_packing(skills: list[Packable], lacking: list[str], step: str) -> list[str]:
    """Say what was left out or is odd. Returns the paths left out.

    `lacking` has the skills that these require and are without, and `step` says how to add them.
    """
    if lacking:
        message = f"the result lacks {report.some(lacking)}, which its skills require. {step}"
        report.warn("dependency-left-out", message)
    left_out = [join(skill.name, path) for skill in skills for path in skill.left_out]
    if left_out:
        report.warn("left-out", f"left out {report.some(left_out, 10)}")
    for skill in skills:
        for warning in skill.warnings:
            report.warn("odd-content", f"{skill.name}: {warning}")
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
        with ignoring(*UNAVAILABLE, "policy"), fetcher_for(store, offline=True) as fetcher:
            upstream = locked_tree(store, fetcher, found.key, entry)
            # A folder on this machine has no such bits either.
            if entry.commit or any(node.executable for node in upstream.values()):
                return {path: node.executable for path, node in upstream.items()}
    return {}


def _in_git(folder: Path) -> dict[str, bool]:
    listing = git_output(folder, "ls-files", "--stage", "-z")
    rows = (row.partition("\t") for row in paths_in(listing))
    return {path: details.startswith("100755") for details, _, path in rows}
