"""export: skills as one zip."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.filetree.writing import replacing
from skillctl.checks.uploads import claude_refusals
from skillctl.engine.packing import Packable, gather, report_packing, write_zip
from skillctl.sources.archive import EXPORT_MARK
from skillctl.store.consistency import reading
from skillctl.store.layout import Store


@dataclass(frozen=True)
class ExportOptions:
    # A file, a folder, a stream, or None for the current folder.
    output: str | IO[bytes] | None = None
    archived: bool = False
    force: bool = False
    dry_run: bool = False
    # The product that will import it, where that has rules of its own.
    target: Literal["claude", "kode"] | None = None


class Export(NamedTuple):
    # None when it went to a stream.
    path: Path | None
    names: list[str]
    left_out: list[str]


def export(store: Store, names: list[str] | None, options: ExportOptions) -> Export:
    """`names` of None means all."""
    # Packed aside first: a zip written straight to a pipe would have other bytes.
    with tempfile.TemporaryFile() as packed:

        def pack() -> tuple[list[Packable], Path | IO[bytes]]:
            skills = gather(store, names, options.archived)
            if options.target is not None:
                _check_for(options.target, skills)
            destination = _destination(skills, options)
            packed.seek(0)
            packed.truncate()
            if options.target == "kode" and not options.dry_run:
                write_zip(packed, {"": skills[0].tree})
            elif not options.dry_run:
                write_zip(packed, {skill.name: skill.tree for skill in skills}, EXPORT_MARK)
            return skills, destination

        skills, destination = reading(store, pack)
        if not options.dry_run:
            _deliver(packed, destination)
    left_out = report_packing(skills)
    path = destination if isinstance(destination, Path) else None
    return Export(path, [skill.name for skill in skills], left_out)


def _check_for(target: str, skills: list[Packable]) -> None:
    if len(skills) > 1:
        message = f"a zip for {target} holds one skill, and these are {len(skills)}"
        raise SkillError("too-many-skills", message, "Export them one by one.")
    if target == "claude" and (refusals := claude_refusals(skills[0].tree, skills[0].name)):
        raise SkillError(
            "upload-rules",
            f"claude.ai would refuse {skills[0].name}: {'; '.join(refusals)}",
            f"Mend that first; `skillctl validate --strict {skills[0].name}` shows the lines.",
        )


def _destination(skills: list[Packable], options: ExportOptions) -> Path | IO[bytes]:
    output = "." if options.output is None else options.output
    if not isinstance(output, str):
        return output
    path = Path(os.path.abspath(os.path.expanduser(output)))
    if path.is_dir() or output.endswith(("/", os.sep)):
        path /= f"{skills[0].name if len(skills) == 1 else 'skills'}.zip"
    if os.path.lexists(path) and not options.force:
        raise SkillError(
            "file-exists", f"{path} exists", "Replace it with --force, or choose another with -o."
        )
    if path.exists() and not path.is_file():
        raise SkillError("file-exists", f"{path} is not a regular file", "Choose another with -o.")
    return path


def _deliver(packed: IO[bytes], destination: Path | IO[bytes]) -> None:
    packed.seek(0)
    if isinstance(destination, Path):
        destination.parent.mkdir(parents=True, exist_ok=True)
        with replacing(destination) as file:
            shutil.copyfileobj(packed, file)
    else:
        shutil.copyfileobj(packed, destination)
