"""Making skills of the store stand alone, for a zip."""

import os
from pathlib import Path

from skillctl.base.filetree.disk import is_within
from skillctl.engine.bundling import bundle
from skillctl.engine.needs.finding import Home
from skillctl.engine.needs.siblings import Siblings
from skillctl.engine.needs.stored import StoredNeeds
from skillctl.engine.packing import Packable, gather
from skillctl.engine.pristine import locked_source, spec_of
from skillctl.formats.sourcespec import SourceSpec
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.folder import open_folder
from skillctl.store import lookup
from skillctl.store.layout import ARCHIVED, Store, git_root


class Standalone:
    def __init__(self, store: Store, fetcher: Fetcher) -> None:
        self._store, self._fetcher = store, fetcher
        self._folders: dict[Path, Siblings] = {}

    def bundled(self, skill: Packable) -> Packable:
        """The skill as it is in the store, edits and all, with the outside files copied in."""
        made = bundle(self._home(skill.found), skill.tree)
        return skill._replace(tree=made.tree, warnings=[*skill.warnings, *made.warnings])

    def companions(self, skills: list[Packable]) -> list[Packable]:
        """The skills of the store that these require by name. A linked one is in the bundle."""
        needs = StoredNeeds(self._store, self._fetcher)
        pending, seen = list(skills), {each.name for each in skills}
        for skill in pending:
            names = (
                set()
                if skill.found.is_archived
                else needs.required_skills(skill.name, by_link=False)
            )
            if new := sorted(names - seen):
                seen.update(new)
                pending += map(self.bundled, gather(self._store, new))
        return pending[len(skills) :]

    def _home(self, found: lookup.Found) -> Home:
        if entry := lookup.entry_of(self._store, found):
            source = locked_source(self._store, self._fetcher, entry)
            return Home(spec_of(self._store, entry), Siblings(source), entry.folder)
        # A hand-written skill's source is the store; an editable one's, its repository.
        folder = Path(os.path.realpath(found.folder))
        is_stored = is_within(folder, self._store.root)
        root = folder.parent if is_stored else git_root(folder) or folder.parent
        if root not in self._folders:
            without = [self._store.root / ARCHIVED] if is_stored else [self._store.root]
            self._folders[root] = Siblings(open_folder(root, without))
        # The store itself is often ignored by git, which says nothing about a skill's files.
        spec = SourceSpec("local", str(root), "" if is_stored else str(root))
        return Home(
            spec, self._folders[root], "" if folder == root else folder.relative_to(root).as_posix()
        )
