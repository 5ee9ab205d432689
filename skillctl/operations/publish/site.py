"""Writing a site's own files, and never over what somebody has edited."""

import hashlib
import json
import os
import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import discard, own_place, replacing
from skillctl.base.filetree.disk import is_within, read_regular, read_tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import write_tree
from skillctl.base.names import random_suffix
from skillctl.engine.export.zip import SITE_RECORD
from skillctl.operations.publish.index import ARCHIVES, url_of
from skillctl.operations.publish.page import FRONT_PAGE, GENERATOR
from skillctl.sources.web import SKILL_PAGES
from skillctl.sources.web.index import EARLIER, INDEX_PATHS
from skillctl.store.layout import KEPT
from skillctl.store.store import Store
from skillctl.store.transaction.journal import writing

_INDEX = INDEX_PATHS[0]
# Text by which a file can be told to be skillctl's.
_SIGNATURES = {FRONT_PAGE: GENERATOR, _INDEX: f'"url": "{ARCHIVES}/'}
_OUR_ARCHIVE = re.compile(r".+-[0-9a-f]{12}\.zip")


class Earlier(NamedTuple):
    """The archive of a version that the index has no longer."""

    path: Path
    # As a lock records it. None until the site has listed the archive.
    digest: str | None

    def delete(self) -> None:
        def is_as_named(location: str) -> bool:
            content = read_regular(location) if os.path.isfile(location) else b""
            return self.path.stem.endswith(hashlib.sha256(content).hexdigest()[:12])

        if not discard(self.path, is_as_named):
            report.warn("kept", f"{self.path} is not as skillctl wrote it, so it was kept")


class Site:
    def __init__(self, store: Store, folder: Path, force: bool) -> None:
        self._store, self._folder, self._force = store, folder, force
        self._archives = (folder / _INDEX).parent / ARCHIVES
        recorded = _read_json(folder / SITE_RECORD).items()
        self._written = {name: hashes for name, hashes in recorded if isinstance(hashes, list)}
        self._check()

    def _check(self) -> None:
        folder = self._folder
        hint = "Choose another folder."
        if is_within(folder, self._store.root):
            raise SkillError("unsafe-path", f"{folder} is inside the store", hint)
        for each in (self._archives, self._archives.parent, folder / SKILL_PAGES):
            if not is_within(each, folder):
                raise SkillError("unsafe-path", f"{each} leads out of {folder}", hint)
            if os.path.lexists(each) and not each.is_dir():
                raise SkillError("not-a-folder", f"{each} is not a folder", hint)
        if self._force:
            return
        hint = "Replace it with --force, or choose another folder."
        for name, signature in _SIGNATURES.items():
            path = folder / name
            if path.exists() and signature.encode() not in read_regular(path):
                raise SkillError("file-exists", f"{path} was not written by skillctl", hint)
        if self._is_edited(_INDEX):
            raise SkillError("file-exists", f"{folder / _INDEX} has been edited", hint)

    def _is_edited(self, name: str) -> bool:
        """Whether the user has changed or made this file. A site may have lost its record."""
        path = self._folder / name
        if is_link(path) or not path.is_file():
            return os.path.lexists(path)
        content = read_regular(path)
        if name in self._written:
            return _text_hash(content) not in self._written[name]
        return _SIGNATURES.get(name, GENERATOR).encode() not in content

    def skill_names(self) -> set[str]:
        """List the skills that it has before this publication."""
        with suppress(TypeError, KeyError):
            return {str(each["name"]) for each in _read_json(self._folder / _INDEX)["skills"]}
        return set()

    def add_archive(self, name: str, content: bytes) -> None:
        path = self._archives / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (path.is_file() and read_regular(path) == content):
            self._replace(path, content, [])

    def finish(self, index: bytes, pages: dict[str, bytes]) -> None:
        """Write the index and the pages, once the archives are there."""
        edited = [] if self._force else list(filter(self._is_edited, pages))
        for name in edited:
            message = f"{self._folder / name} has been edited, so it was kept; --force replaces it"
            report.warn("kept", message)
        self._write({_INDEX: index} | {name: pages[name] for name in pages if name not in edited})
        self._drop_pages(but=pages)
        # GitHub Pages leaves out .well-known without this.
        if not os.path.lexists(self._folder / ".nojekyll"):
            (self._folder / ".nojekyll").touch()

    def earlier_archives(self, current: Container[str]) -> list[Earlier]:
        listing = _read_json(self._archives.parent / EARLIER)
        digests = {str(link): listed for listed, link in listing.items()}
        names = filter(_OUR_ARCHIVE.fullmatch, sorted(os.listdir(self._archives)))
        return [
            Earlier(self._archives / n, digests.get(url_of(n))) for n in names if n not in current
        ]

    def list_earlier(self, archives: list[Earlier]) -> None:
        """Say which archive has each digest that a lock may hold."""
        path = self._archives.parent / EARLIER
        if by_digest := {each.digest: url_of(each.path.name) for each in archives}:
            with replacing(path, own_place, durable=False) as listing:
                listing.write(json.dumps(by_digest, indent=2).encode() + b"\n")
        else:
            discard(path, own_place)

    def _write(self, files: dict[str, bytes]) -> None:
        before = self._written
        meanwhile = {}
        for name, content in files.items():
            # Both versions count as ours in between, so that a kill disowns neither.
            if name in before or not os.path.lexists(self._folder / name):
                meanwhile[name] = [*before.get(name, []), _text_hash(content)]
        self._record(before | meanwhile)
        (self._folder / SKILL_PAGES).mkdir(exist_ok=True)
        for name, content in files.items():
            self._replace(self._folder / name, content, before.get(name, []))
        self._record(before | {name: [_text_hash(content)] for name, content in files.items()})

    def _drop_pages(self, but: Container[str]) -> None:
        """Delete the pages of skills that are gone, if they are as they were written."""

        def is_as_written(location: str) -> bool:
            return not self._is_edited(f"{SKILL_PAGES}/{os.path.basename(location)}")

        written = dict(self._written)
        for file in sorted(os.listdir(self._folder / SKILL_PAGES)):
            name = f"{SKILL_PAGES}/{file}"
            if name not in written or name in but:
                continue
            if discard(self._folder / name, is_as_written):
                del written[name]
            else:
                message = f"{self._folder / name} has been edited, so it was kept"
                report.warn("kept", message)
        self._record(written)

    def _replace(self, path: Path, content: bytes, ours: list[str]) -> None:
        """Write a file. What it replaces is kept in the store, unless skillctl wrote it."""
        seen = _text_hash(read_regular(path)) if path.exists() else None
        if seen not in (None, _text_hash(content), *ours):
            kept = self._store.path_of(f"{KEPT}/{random_suffix()}-{path.name}")
            with writing(self._store):
                kept.parent.mkdir(exist_ok=True)
                write_tree(read_tree(path.resolve()), kept)
            report.warn("kept", f"the {path.name} that was there is kept as {kept}")

        def is_as_seen(location: str) -> bool:
            return is_link(location) or _text_hash(read_regular(location)) == seen

        with replacing(path, is_as_seen, durable=False) as file:
            file.write(content)

    def _record(self, written: dict[str, list[str]]) -> None:
        with replacing(self._folder / SITE_RECORD, own_place, durable=False) as file:
            file.write(json.dumps(written, indent=2, sort_keys=True).encode() + b"\n")
        self._written = written


def _read_json(path: Path) -> dict[str, Any]:
    """Read one of the site's records. One that is missing or damaged says nothing."""
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and isinstance(record := json.loads(path.read_bytes()), dict):
            return record
    return {}


def _text_hash(content: bytes) -> str:
    """Hash a text, blind to the line ends that a checkout may have converted."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
