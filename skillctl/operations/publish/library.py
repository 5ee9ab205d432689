"""Making a site's archives and pages: on every core, and only for the skills that have changed."""

import hashlib
import io
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.cache import CacheFile
from skillctl.base.names import top_of
from skillctl.base.parallel import parallel_map
from skillctl.base.stamps import take_stamps
from skillctl.base.userdirs import key_for
from skillctl.engine.export.zip import Packable, write_zip
from skillctl.formats.needs.model import NameSet
from skillctl.formats.source.canonical import is_local
from skillctl.formats.source.spec import without_secret_parameters
from skillctl.operations.publish.index import Packed, entry_for, why_others_skip
from skillctl.operations.publish.page import page_of, skill_page
from skillctl.operations.publish.selection import header_of
from skillctl.operations.publish.site import Site
from skillctl.store.content_cache import program_hash
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.store import Store


class Made(NamedTuple):
    """What came of one skill, in values that a cache can keep."""

    archive: str
    # Its entry in the index.
    entry: dict[str, Any]
    # Why other clients will skip it.
    faults: list[str]


class SiteMaker:
    def __init__(self, store: Store, site: Site, skills: dict[str, Packable]) -> None:
        self._site, self._skills = site, skills
        # A page links to the other skills, so it rests on their names.
        self._names = NameSet(skills)
        self._cache = CacheFile("memory", site.folder, (program_hash(), key_for(*skills)))
        entries = read_lock(store.root / LOCK).skills
        self._sources = {name: _source_of(entries, skill) for name, skill in skills.items()}
        self._inputs = {name: self._stamp_of_input(name) for name in skills}
        self.made: dict[str, Made] = {}
        # The new pages, by their paths in the site.
        self.pages: dict[str, bytes] = {}

    def make(self, dry_run: bool) -> None:
        """Write the archives, and render the pages."""
        for name, (stamps, row) in (self._cache.load() or {}).items():
            if stamps == self._stamps(name, made := Made._make(row)):
                self.made[name] = made
        pending = [name for name in self._skills if name not in self.made]
        results = parallel_map(self._make_one, pending)
        for done, (name, (made, archive, page)) in enumerate(zip(pending, results, strict=True)):
            report.progress("Packing skills", done, len(pending))
            self.made[name], self.pages[page_of(name)] = made, page
            if not dry_run:
                self._site.add_archive(made.archive, archive)
        self.made = {name: self.made[name] for name in self._skills}

    def remember(self, edited: list[str]) -> None:
        """Note what the site holds. An `edited` page is looked at again, to be warned of again."""
        if self.pages:
            rows = {
                name: (stamps, tuple(made))
                for name, made in self.made.items()
                if page_of(name) not in edited and (stamps := self._stamps(name, made))
            }
            self._cache.save(rows)

    def _stamp_of_input(self, name: str) -> str | None:
        skill = self._skills[name]
        stamps = take_stamps(f"{skill.found.folder}/{path}" for path in skill.tree)
        programs = [path for path, node in skill.tree.items() if node.executable]
        return key_for(stamps, programs, skill.included, self._sources[name]) if stamps else None

    def _stamps(self, name: str, made: Made) -> object:
        archive, page = f"{self._site.archives}/{made.archive}", page_of(name)
        written = take_stamps([archive, f"{self._site.folder}/{page}"])
        return self._inputs[name] and written and (self._inputs[name], written)

    def _make_one(self, name: str) -> tuple[Made, bytes, bytes]:
        """Pack a skill under a name made from its content, so that no CDN serves a stale one."""
        skill, archive = self._skills[name], io.BytesIO()
        write_zip(archive, {"": skill.tree})
        digest = hashlib.sha256(archive.getbuffer()).hexdigest()
        file, header = f"{name[:50]}-{digest[:12]}.zip", header_of(skill)
        packed = Packed(name, header, skill.tree, file, f"sha256:{digest}", self._sources[name])
        made = Made(file, entry_for(packed), list(why_others_skip(packed)))
        return made, archive.getvalue(), skill_page(packed, self._names)


def _source_of(entries: dict[str, Entry], skill: Packable) -> str:
    entry = None if skill.found.is_outside else entries.get(top_of(skill.found.name))
    return (
        "" if entry is None or is_local(entry.source) else without_secret_parameters(entry.source)
    )
