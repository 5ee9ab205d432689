"""show: one file of a skill, and never anything outside it."""

import base64
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from skillctl.base import report
from skillctl.base.errors import UNREADABLE, SkillError, ignoring
from skillctl.base.ignored import never_checked
from skillctl.base.results import Problem, Record, Result, internal
from skillctl.formats.encoding import as_text
from skillctl.formats.header import main_file, read_header
from skillctl.formats.model import summary_fields
from skillctl.store import lookup
from skillctl.store.consistency import reading
from skillctl.store.files import bundled_file, stored_tree
from skillctl.store.layers import Layers
from skillctl.store.lockfile import Entry
from skillctl.store.lookup import Found
from skillctl.store.scan import StoredSkill, skill_or_plugin
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.engine.needs.status import NeedStatus


class LockedOrigin(Record):
    """A skill's lock entry."""

    source: str
    ref: str | None
    path: str
    commit: str | None
    digest: str
    renamed: bool = False
    renamed_digest: str | None = None
    dependency: bool = False
    bundled: Sequence[str] = ()
    bundle_rules: int = 1
    unbundled: Mapping[str, str] = {}
    former_path: str | None = None
    tag: str | None = None
    plugin: bool = False
    without: Sequence[str] = ()
    listing: Mapping[str, Any] = {}


class Shown(Result):
    name: str
    path: str
    description: str = ""
    version: str | None = None
    author: str | None = None
    tags: Sequence[str] = ()
    frontmatter: dict[str, Any] | None = None
    # Why its header cannot be read, in which case the keys above are absent.
    problem: str | None = None
    origin: LockedOrigin | None
    # What [policy.revoked] knows this version by. Absent when a file is asked for.
    digest: str | None = None
    # Met or not, as for `deps`. Absent for an archive, and when a file is asked for.
    needs: "Sequence[NeedStatus]" = ()
    # What `audit` finds, for a skill that is shown from its source.
    findings: "Sequence[Problem] | None" = None
    file: str
    # None for a binary file, which is in `content_base64` instead.
    content: str | None
    content_base64: str | None = None
    raw: bytes = internal()
    entry: Entry | None = internal()


class SkillFile(NamedTuple):
    found: Found
    skill: StoredSkill | Problem
    name: str
    content: bytes


def show(store: Store, name: str, file: str | None = None, *, archived: bool = False) -> Shown:
    """Describe a skill, with the text of its SKILL.md or of another of its files.

    `name` may be a source of one skill, which is then read without being installed.
    """
    if not archived and lookup.is_source(store, name):
        return _from_source(store, name, file)
    store = store if archived else Layers(store).holder_of(name)
    found, skill, chosen, content = read_file(store, name, file, archived)
    if isinstance(skill, Problem):
        about: dict[str, Any] = {"name": found.name, "path": skill.path, "problem": skill.message}
    else:
        about = summary_fields(*skill) | {"frontmatter": skill.header.fields}
    shown = _shown(about, _entry(store, found), chosen, content)
    if file is None and not archived:
        shown.digest = _digest(store, found, shown.entry)
        shown.needs = _needs(store, found.name)
    return shown


def _from_source(store: Store, typed: str, file: str | None) -> Shown:
    from skillctl.engine.preview import previews

    with previews(store, [typed], most=1) as (skill,):
        header = read_header(skill.files)
        about = summary_fields(skill.name, skill.entry.path, header)
        about["frontmatter"] = header.fields
        chosen = file or header.file
        shown = _shown(about, skill.entry, chosen, skill.read(chosen))
        if file is None:
            shown.digest = skill.entry.digest
            shown.needs, shown.findings = skill.needs(store), skill.findings(store)
    return shown


def _shown(about: dict[str, Any], entry: Entry | None, file: str, content: bytes) -> Shown:
    shown = Shown(
        **about,
        origin=None if entry is None else LockedOrigin(**entry.to_json()),
        file=file,
        content=as_text(content),
        raw=content,
        entry=entry,
    )
    if shown.content is None:
        shown.content_base64 = base64.b64encode(content).decode()
    return shown


def _digest(store: Store, found: Found, entry: Entry | None) -> str | None:
    from skillctl.engine.screen import source_digest
    from skillctl.store.policy import approval_digest

    if entry is not None:
        return source_digest(store, found.name, entry)
    with suppress(OSError):
        return approval_digest(stored_tree(store, found.folder, never_checked))
    return None


def _needs(store: Store, name: str) -> "list[NeedStatus]":
    # Imported late, since printing a file's bytes needs none of it.
    from skillctl.engine.needs.installed import stored_needs

    # A damaged lock has been reported already.
    with ignoring(*UNREADABLE), stored_needs(store) as needs:
        return needs.statuses([name])
    return []


def exact_bytes(store: Store, name: str, file: str | None, archived: bool) -> bytes:
    """Read just the file, which unlike `show` takes no longer in a large store."""
    store = store if archived else Layers(store).holder_of(name)
    return read_file(store, name, file, archived).content


def read_file(store: Store, name: str, file: str | None, archived: bool) -> SkillFile:
    def read() -> SkillFile:
        found = lookup.find(store, name, archived=archived)
        skill = skill_or_plugin(str(found.folder), found.name)
        chosen = file
        if not chosen and found.folder.is_dir():
            chosen = main_file(os.listdir(found.folder))
        if not chosen and isinstance(skill, StoredSkill):
            chosen = skill.header.file
        if not chosen:
            assert isinstance(skill, Problem)
            raise SkillError("invalid-skill", f"cannot show {name}: {skill.message}", skill.hint)
        return SkillFile(found, skill, chosen, bundled_file(found.folder, chosen).read())

    result = reading(store, read)
    if isinstance(result.skill, Problem):
        report.warn("unreadable", f"{name}: {result.skill.message}. {result.skill.hint}")
    return result


def _entry(store: Store, found: Found) -> Entry | None:
    """Find a skill's lock entry. A damaged lock must not keep anyone from reading the skill."""
    try:
        return reading(store, lambda: lookup.entry_of(store, found))
    except SkillError as error:
        report.warn("ignored-file", f"the origin is unknown: {error.message}")
        return None
