"""export: skills as one zip."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Literal

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import replacing
from skillctl.base.filetree.disk import StrPath, is_within
from skillctl.base.hints import command
from skillctl.base.names import StrPaths, as_list, as_paths
from skillctl.base.results import Named, Result, named
from skillctl.base.userdirs import git_root
from skillctl.engine.bundle import bundle
from skillctl.engine.export.origins import packed_origins
from skillctl.engine.export.zip import Packable, gather, report_packing, screen, write_zip
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.needs.installed import StoredNeeds, lacking_skills
from skillctl.engine.resolve.siblings import Siblings, SkillLocation
from skillctl.engine.upstream.locked import locked_source, spec_of
from skillctl.formats.plugin import is_plugin
from skillctl.formats.source.spec import SourceSpec
from skillctl.rules.uploads import claude_doubts, claude_refusals, with_spec_keys
from skillctl.sources.archive import EXPORT_MARK
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.folder import open_folder
from skillctl.store import lookup
from skillctl.store.consistency import reading
from skillctl.store.layout import ARCHIVED
from skillctl.store.store import Store


class Exported(Result):
    # None when it went to a stream.
    path: str | None
    skills: list[Named]
    left_out: list[str]


def export(
    store: Store,
    names: Iterable[str] | None = None,
    *,
    output: StrPath | IO[bytes] = ".",
    archived: bool = False,
    bundle: bool = False,
    origin: bool = False,
    include: StrPaths = (),
    target: Literal["claude", "kode"] | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Exported:
    """Pack the named skills, or all, into one zip. `target` is the product that will import it.

    With `bundle`, the files and the skills that they need go into the zip too. With `origin`,
    their lock entries do. `include` has the files that go in though they are private.
    """
    if origin and target:
        message = f"{target} has no use for an origin"
        raise SkillError("usage", message, "Give either --origin or --for.")
    typed = None if names is None else as_list(names)
    # Packed aside first: a zip written straight to a pipe would have other bytes.
    with tempfile.TemporaryFile() as packed, fetcher_for(store) as fetcher:

        def pack() -> tuple[list[Packable], list[Packable], Path | IO[bytes]]:
            skills = gather(store, typed, archived, as_paths(include))
            companions = []
            if bundle:
                bundler = _Bundler(store, fetcher)
                skills = [bundler.bundled(each) for each in skills]
                companions = bundler.companions(skills)
            if target is not None:
                skills = [_fit_for(target, skills)]
            destination = _destination(skills, output, force)
            if target is None:
                skills += companions
            screen(store, skills)
            beside = packed_origins(store, skills) if origin else {}
            packed.seek(0)
            packed.truncate()
            if target == "kode" and not dry_run:
                write_zip(packed, {"": skills[0].tree})
            elif not dry_run:
                trees = {skill.name: skill.tree for skill in skills}
                write_zip(packed, trees | {"": beside}, EXPORT_MARK)
            return skills, companions, destination

        skills, companions, destination = reading(store, pack)
        if not dry_run:
            _deliver(packed, destination, force)
    stored = [each.name for each in skills if not each.found.is_outside]
    lacking = [each.name for each in companions] if target else []
    if typed and not (archived or bundle):
        lacking = lacking_skills(store, stored)
    if target:
        # Such a zip holds one skill.
        step = command("export", *lacking[:1], **{"for": target})
    elif isinstance(destination, Path):
        step = command("export --bundle --force", *stored, output=report.short_path(destination))
    else:
        step = command("export --bundle", *stored)
    left_out = report_packing(skills, lacking, f"Run {step}")
    if target == "claude":
        for doubt in claude_doubts(skills[0].tree, skills[0].name):
            report.warn("upload-rules", f"claude.ai is likely to refuse {skills[0].name}: {doubt}")
    return Exported(
        path=str(destination) if isinstance(destination, Path) else None,
        skills=named(skill.name for skill in skills),
        left_out=left_out,
    )


def _fit_for(target: str, skills: list[Packable]) -> Packable:
    if len(skills) > 1:
        message = f"a zip for {target} holds one skill, and these are {len(skills)}"
        raise SkillError("too-many-skills", message, "Export them one by one.")
    (skill,) = skills
    if is_plugin(skill.tree):
        message = f"a zip for {target} holds one skill, and {skill.name} is a plugin"
        hint = f"Leave out --for, or name one of its skills, as {skill.name}:SKILL."
        raise SkillError("too-many-skills", message, hint)
    if target != "claude":
        return skill
    tree, keys = with_spec_keys(skill.tree)
    if refusals := claude_refusals(tree, skill.name):
        typed = skill.found.key if skill.found.is_outside else skill.found.name
        raise SkillError(
            "upload-rules",
            f"claude.ai would refuse {skill.name}: {'; '.join(refusals)}",
            f"Mend that first; {command('validate --strict', typed)} shows the lines.",
        )
    if keys:
        message = f"left {', '.join(keys)} out of the header in the zip, since claude.ai refuses it"
        report.warn("upload-rules", message)
    return skill._replace(tree=tree, is_as_stored=False)


def _destination(
    skills: list[Packable], output: StrPath | IO[bytes], force: bool
) -> Path | IO[bytes]:
    if not isinstance(output, str | os.PathLike):
        return output
    path = Path(os.path.abspath(os.path.expanduser(output)))
    if path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
        path /= f"{skills[0].name if len(skills) == 1 else 'skills'}.zip"
    if os.path.lexists(path) and not force:
        raise SkillError(
            "file-exists", f"{path} exists", "Replace it with --force, or choose another with -o."
        )
    if path.exists() and not path.is_file():
        raise SkillError("file-exists", f"{path} is not a regular file", "Choose another with -o.")
    return path


def _deliver(packed: IO[bytes], destination: Path | IO[bytes], force: bool) -> None:
    packed.seek(0)
    if isinstance(destination, Path):
        destination.parent.mkdir(parents=True, exist_ok=True)
        # Only the user's own --force lets a file of theirs go.
        with replacing(destination.resolve(), lambda _: force) as file:
            shutil.copyfileobj(packed, file)
    else:
        shutil.copyfileobj(packed, destination)


class _Bundler:
    """Adds to stored skills the outside files and the other skills that they need."""

    def __init__(self, store: Store, fetcher: Fetcher) -> None:
        self._store, self._fetcher = store, fetcher
        self._folders: dict[Path, Siblings] = {}

    def bundled(self, skill: Packable) -> Packable:
        """The skill as it is in the store, edits and all, with the outside files copied in."""
        made = bundle(self._location(skill.found), skill.tree)
        warnings = [*skill.warnings, *made.warnings]
        return skill._replace(tree=made.tree, warnings=warnings, is_as_stored=False)

    def companions(self, skills: list[Packable]) -> list[Packable]:
        """The skills of the store that these require by name. A linked one is in the bundle."""
        needs = StoredNeeds(self._store, self._fetcher)
        pending, seen = list(skills), {each.name for each in skills}
        for skill in pending:
            if skill.found.is_archived or skill.found.is_outside:
                continue
            if new := sorted(needs.required_skills(skill.name, by_link=False) - seen):
                seen.update(new)
                pending += map(self.bundled, gather(self._store, new))
        return pending[len(skills) :]

    def _location(self, found: lookup.Found) -> SkillLocation:
        if entry := lookup.entry_of(self._store, found):
            source = locked_source(self._store, self._fetcher, entry)
            return SkillLocation(spec_of(self._store, entry), Siblings(source), entry.folder)
        # A hand-written skill's source is the store; an editable one's, its repository.
        folder = Path(os.path.realpath(found.folder))
        is_stored = is_within(folder, self._store.root)
        root = folder.parent if is_stored else git_root(folder) or folder.parent
        if root not in self._folders:
            without = [self._store.root / ARCHIVED] if is_stored else [self._store.root]
            self._folders[root] = Siblings(open_folder(root, without))
        # The store itself is often ignored by git, which says nothing about a skill's files.
        spec = SourceSpec("local", str(root), "" if is_stored else str(root))
        inner = "" if folder == root else folder.relative_to(root).as_posix()
        return SkillLocation(spec, self._folders[root], inner)
