"""Writing a site's own files, and never over what somebody has edited."""

import os
import posixpath
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import discard
from skillctl.base.filetree.disk import read_regular
from skillctl.base.filetree.symlinks import is_link
from skillctl.operations.publish.index import ARCHIVES
from skillctl.operations.publish.output import FORCE_IT, OutputFolder, read_json, text_hash
from skillctl.operations.publish.page import FRONT_PAGE, GENERATOR
from skillctl.sources.web import SKILL_PAGES
from skillctl.sources.web.index import INDEX_PATHS
from skillctl.store.store import Store

_INDEX = INDEX_PATHS[0]
# Text by which a file can be told to be skillctl's.
_SIGNATURES = {FRONT_PAGE: GENERATOR, _INDEX: f'"url": "{ARCHIVES}/'}


class Site(OutputFolder):
    def __init__(self, store: Store, folder: Path, force: bool) -> None:
        top = posixpath.dirname(_INDEX)
        super().__init__(store, folder, force, f"{top}/{ARCHIVES}", top, SKILL_PAGES)
        self.archives = folder / top / ARCHIVES
        if force:
            return
        for name, signature in _SIGNATURES.items():
            path = folder / name
            if path.exists() and signature.encode() not in read_regular(path):
                raise SkillError("file-exists", f"{path} was not written by skillctl", FORCE_IT)
        if self._is_edited(_INDEX):
            raise SkillError("file-exists", f"{folder / _INDEX} has been edited", FORCE_IT)

    def _is_edited(self, name: str) -> bool:
        """Whether the user has changed or made this file. A site may have lost its record."""
        path = self.folder / name
        if is_link(path) or not path.is_file():
            return os.path.lexists(path)
        content = read_regular(path)
        if name in self._written:
            return text_hash(content) not in self._written[name]
        return _SIGNATURES.get(name, GENERATOR).encode() not in content

    def skill_names(self) -> set[str]:
        """List the skills that it has before this publication."""
        with suppress(TypeError, KeyError):
            return {str(each["name"]) for each in read_json(self.folder / _INDEX)["skills"]}
        return set()

    def add_archive(self, name: str, content: bytes) -> None:
        self._replace(self.archives / name, content, [])

    def finish(
        self, index: bytes, pages: dict[str, bytes], every_page: Container[str]
    ) -> list[str]:
        """Write the index and the new pages, once the archives are there. Give the edited ones."""
        edited = [] if self._force else list(filter(self._is_edited, pages))
        for name in edited:
            message = f"{self.folder / name} has been edited, so it was kept; --force replaces it"
            report.warn("kept", message)
        self._write({_INDEX: index} | {name: pages[name] for name in pages if name not in edited})
        self._drop_pages(but=every_page)
        # GitHub Pages leaves out .well-known without this.
        if not os.path.lexists(self.folder / ".nojekyll"):
            (self.folder / ".nojekyll").touch()
        return edited

    def _write(self, files: dict[str, bytes]) -> None:
        before, hashes = self._written, {name: text_hash(each) for name, each in files.items()}
        meanwhile = {}
        for name in files:
            # Both versions count as ours in between, so that a kill disowns neither.
            if name in before or not os.path.lexists(self.folder / name):
                meanwhile[name] = list(dict.fromkeys([*before.get(name, []), hashes[name]]))
        self._record(before | meanwhile)
        for name, content in files.items():
            self._replace(self.folder / name, content, before.get(name, []))
        self._record(before | {name: [each] for name, each in hashes.items()})

    def _drop_pages(self, but: Container[str]) -> None:
        """Delete the pages of skills that are gone, if they are as they were written."""

        def is_as_written(location: str) -> bool:
            return not self._is_edited(f"{SKILL_PAGES}/{os.path.basename(location)}")

        written = dict(self._written)
        for file in sorted(os.listdir(self.folder / SKILL_PAGES)):
            name = f"{SKILL_PAGES}/{file}"
            if name not in written or name in but:
                continue
            if discard(self.folder / name, is_as_written):
                del written[name]
            else:
                message = f"{self.folder / name} has been edited, so it was kept"
                report.warn("kept", message)
        self._record(written)
