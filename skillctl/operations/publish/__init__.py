"""publish: a library of skills that any static host can serve."""

import hashlib
import io
import re
from collections.abc import Iterable
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import StrPath
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.names import StrPaths, as_list, as_paths, safe_name
from skillctl.base.results import Record, Result
from skillctl.engine.export.zip import Packable, gather, refuse_keys, report_packing, write_zip
from skillctl.engine.needs.installed import lacking_skills
from skillctl.formats.encoding import decode
from skillctl.formats.header import read_header
from skillctl.formats.model import Header
from skillctl.formats.source.canonical import is_local
from skillctl.formats.source.spec import without_secret_parameters
from skillctl.operations.publish.earlier import sift
from skillctl.operations.publish.index import Packed, render_index, warn_of_nonconformance
from skillctl.operations.publish.page import LICENCE_FILE, render_pages
from skillctl.operations.publish.site import Site
from skillctl.store.consistency import reading
from skillctl.store.lookup import entry_of
from skillctl.store.policy import policy_of
from skillctl.store.store import Store

_RESTRICTED = re.compile(r"(?i)proprietary|all\s+rights\s+reserved|unlicensed|保留所有权利")
# Open licences reserve all rights too, or speak of proprietary programs, and then grant some.
_GRANT = re.compile(
    r"(?i)permission\s+(?:is\s+hereby\s+granted|to\s+use,\s+copy)|redistribution\s+and\s+use"
    r"|apache\s+license|public\s+license|creative\s+commons|^(?:MIT|Apache-2|BSD|CC-BY)\b"
)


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
    include: StrPaths = (),
    keep: bool = True,
    prune: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Published:
    """Write a library of the named skills, or of all, into the folder `site`.

    The archives of earlier versions stay for those who have locked them, unless `prune` is set
    or `keep` is not.
    """
    names = as_list(names)
    folder = Path(site).expanduser().absolute()
    destination = Site(store, folder, force)

    def pack() -> tuple[list[Packable], list[Packed]]:
        gathered = gather(store, names or None, include=as_paths(include))
        disabled = {store.root / name for name in store.disabled()}
        headers = {each.name: _header(each, disabled, is_named=bool(names)) for each in gathered}
        skills = [each for each in gathered if headers[each.name]]
        refuse_keys(skills)
        published: dict[str, Packed] = {}
        for done, skill in enumerate(skills):
            report.progress("Packing skills", done, len(skills))
            name, header = safe_name(skill.name), headers[skill.name]
            if name in published:
                message = f"skipped {skill.name}: another skill is published as {name}"
                report.warn("skipped", message)
            elif header:
                published[name] = _archive(
                    skill, header, _source_of(store, skill), None if dry_run else destination
                )
        return [s for s in skills if safe_name(s.name) in published], list(published.values())

    skills, published = reading(store, pack)
    if not published:
        hint = f"Name those that were skipped, or see {command('validate')}."
        raise SkillError("no-skills", "no skill can be published", hint)
    report_packing(skills)
    _warn_of_licences(published)
    _warn_of_required(store, skills)
    warn_of_nonconformance(published)
    if leaving := sorted(destination.skill_names() - {each.name for each in published}):
        message = f"no longer on the site: {', '.join(leaving)}. Publish them with the others"
        report.warn("unpublished", message)
    if not dry_run:
        destination.finish(render_index(published), render_pages(published))
        earlier = destination.earlier_archives({each.file for each in published})
        if prune or not keep:
            destination.list_earlier([])
            for archive in earlier:
                archive.delete()
        else:
            destination.list_earlier(sift(earlier, policy_of(store), skills))
    listed = [PublishedSkill(name=each.name, digest=each.digest) for each in published]
    return Published(path=str(folder), published=listed)


def _warn_of_licences(skills: list[Packed]) -> None:
    if names := [each.name for each in skills if _is_restricted(each.header, each.tree)]:
        message = f"the licence of {report.some(names)} may forbid publishing it; read its terms"
        report.warn("restricted-licence", message)


def _warn_of_required(store: Store, skills: list[Packable]) -> None:
    names = [each.name for each in skills]
    if lacking := lacking_skills(store, names):
        message = f"the site lacks {report.some(lacking)}, which its skills require. Name them too"
        report.warn("dependency-left-out", message)


def _is_restricted(header: Header, tree: Tree) -> bool:
    files = (node for path, node in tree.items() if LICENCE_FILE.fullmatch(path))
    texts = [decode(node.read()).text for node in files if node.kind == "file"]
    texts.append(str(header.fields.get("license")))
    return any(_RESTRICTED.search(text) and not _GRANT.search(text) for text in texts)


def _header(skill: Packable, disabled: set[Path], is_named: bool) -> Header | None:
    try:
        header = read_header(skill.tree)
    except SkillError as error:
        if is_named:
            message = f"cannot publish {skill.name}: {error.message}"
            raise SkillError(error.code, message, error.hint) from error
        report.warn("skipped", f"skipped {skill.name}: {error.message}")
        return None
    if not is_named and (cause := _why_only_by_name(skill, header, disabled)):
        report.warn("skipped", f"skipped {skill.name}: {cause}; name it to publish it")
        return None
    return header


def _why_only_by_name(skill: Packable, header: Header, disabled: set[Path]) -> str | None:
    if header.internal:
        return "it is marked internal"
    if disabled & {skill.found.folder, *skill.found.folder.parents}:
        return "it is disabled"
    return "its licence reserves all rights" if _is_restricted(header, skill.tree) else None


def _source_of(store: Store, skill: Packable) -> str:
    entry = entry_of(store, skill.found)
    return (
        "" if entry is None or is_local(entry.source) else without_secret_parameters(entry.source)
    )


def _archive(skill: Packable, header: Header, source: str, site: Site | None) -> Packed:
    """Pack a skill under a name made from its content, so that no CDN serves a stale one."""
    packed = io.BytesIO()
    write_zip(packed, {"": skill.tree})
    name = safe_name(skill.name)
    digest = hashlib.sha256(packed.getbuffer()).hexdigest()
    file = f"{name[:50]}-{digest[:12]}.zip"
    if site is not None:
        site.add_archive(file, packed.getvalue())
    return Packed(name, header, skill.tree, file, f"sha256:{digest}", source)
