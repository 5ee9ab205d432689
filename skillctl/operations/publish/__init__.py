"""publish: a library of skills that any static host can serve."""

import hashlib
import io
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath, is_within
from skillctl.base.filetree.writing import replacing
from skillctl.base.names import as_list, safe_name
from skillctl.base.results import (
    Record,
    Result,
)
from skillctl.engine.packing import Packable, gather, report_packing, write_zip
from skillctl.formats.header import read_header
from skillctl.formats.model import Header
from skillctl.operations.publish.page import GENERATOR, render_page
from skillctl.sources.web.index import INDEX_PATHS, SCHEMA
from skillctl.store.consistency import reading
from skillctl.store.layout import Store

_ARCHIVES = "archives"
_OUR_ARCHIVE = re.compile(r".+-[0-9a-f]{12}\.zip")


class Packed(NamedTuple):
    name: str
    header: Header
    file: str
    digest: str


class PublishedSkill(Record):
    name: str
    digest: str


class Published(Result):
    path: str
    published: list[PublishedSkill]


def publish(
    store: Store,
    site: StrPath,
    names: Iterable[str] = (),
    *,
    force: bool = False,
    dry_run: bool = False,
) -> Published:
    """Write a library of the named skills, or of all, into the folder `site`.

    The index is replaced only once its archives are there, so a visitor never finds half.
    """
    folder, names = Path(site).expanduser().absolute(), as_list(names)
    index, page = folder / INDEX_PATHS[0], folder / "index.html"
    _check_destination(store, folder, force)
    archives = index.parent / _ARCHIVES

    def pack() -> tuple[list[Packable], list[Packed]]:
        skills = gather(store, names or None)
        published: dict[str, Packed] = {}
        for done, skill in enumerate(skills):
            report.progress("Packing skills", done, len(skills))
            header = _header(skill, is_named=bool(names))
            if header is not None and safe_name(skill.name) in published:
                report.warn(
                    "skipped",
                    f"skipped {skill.name}: another skill is published as {safe_name(skill.name)}",
                )
            elif header is not None:
                published[safe_name(skill.name)] = _archive(
                    skill, header, None if dry_run else archives
                )
        return [s for s in skills if safe_name(s.name) in published], list(published.values())

    skills, published = reading(store, pack)
    if not published:
        raise SkillError("no-skills", "no skill can be published", "See `skillctl validate`.")
    report_packing(skills)
    if not dry_run:
        document = {"$schema": SCHEMA, "skills": list(map(_index_entry, published))}
        _write(index, json.dumps(document, indent=2).encode() + b"\n")
        _write(page, render_page({each.name: each.header for each in published}).encode())
        # GitHub Pages leaves out .well-known without this.
        (folder / ".nojekyll").touch()
        current = {each.file for each in published}
        for old in archives.iterdir():
            if _OUR_ARCHIVE.fullmatch(old.name) and old.name not in current:
                old.unlink()
    listed = [PublishedSkill(name=each.name, digest=each.digest) for each in published]
    return Published(path=str(folder), published=listed)


def _check_destination(store: Store, folder: Path, force: bool) -> None:
    if is_within(folder, store.root):
        raise SkillError("unsafe-path", f"{folder} is inside the store", "Choose another folder.")
    for path, sign in (
        (folder / "index.html", GENERATOR),
        (folder / INDEX_PATHS[0], f'"url": "{_ARCHIVES}/'),
    ):
        with suppress(FileNotFoundError):
            if not force and sign.encode() not in path.read_bytes():
                message = f"{path} was not written by skillctl"
                raise SkillError(
                    "file-exists", message, "Replace it with --force, or choose another folder."
                )


def _header(skill: Packable, is_named: bool) -> Header | None:
    try:
        header = read_header(skill.tree)
    except SkillError as error:
        if is_named:
            raise SkillError(
                error.code, f"cannot publish {skill.name}: {error.message}", error.hint
            ) from error
        report.warn("skipped", f"skipped {skill.name}: {error.message}")
        return None
    if header.internal and not is_named:
        report.warn(
            "skipped", f"skipped {skill.name}: it is marked internal; name it to publish it"
        )
        return None
    return header


def _archive(skill: Packable, header: Header, folder: Path | None) -> Packed:
    """Named by its content, so that a CDN's stale copy can never meet a new index."""
    packed = io.BytesIO()
    write_zip(packed, {"": skill.tree})
    name, digest = safe_name(skill.name), hashlib.sha256(packed.getbuffer()).hexdigest()
    file = f"{name[:50]}-{digest[:12]}.zip"
    if folder is not None:
        _write(folder / file, packed.getvalue())
    return Packed(name, header, file, f"sha256:{digest}")


def _index_entry(skill: Packed) -> dict[str, Any]:
    entry = {"name": skill.name, "type": "archive", "description": skill.header.description[:1024]}
    return entry | {"url": f"{_ARCHIVES}/{quote(skill.file)}", "digest": skill.digest}


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable=False) as file:
        file.write(content)
