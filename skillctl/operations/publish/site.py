"""Writing a site's own files, and never over what somebody has edited."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import discard, own_place, replacing
from skillctl.base.filetree.disk import is_within, read_regular, read_tree
from skillctl.base.filetree.hashes import digest
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import write_tree
from skillctl.base.names import random_suffix
from skillctl.engine.export.zip import SITE_RECORD
from skillctl.operations.publish.page import GENERATOR
from skillctl.sources.archive import open_file
from skillctl.sources.spool import Spool
from skillctl.sources.web.index import EARLIER, INDEX_PATHS
from skillctl.store.layout import KEPT
from skillctl.store.store import Store
from skillctl.store.transaction.journal import writing

ARCHIVES = "archives"
_PAGE, _INDEX = "index.html", INDEX_PATHS[0]
_SIGNS = {_PAGE: GENERATOR, _INDEX: f'"url": "{ARCHIVES}/'}
_OUR_ARCHIVE = re.compile(r".+-([0-9a-f]{12})\.zip")


class Site:
    def __init__(self, store: Store, folder: Path, force: bool) -> None:
        self._store, self._folder, self._force = store, folder, force
        self._archives = (folder / _INDEX).parent / ARCHIVES
        self._written: dict[str, list[str]] = {}
        with suppress(OSError, SkillError, ValueError, TypeError, AttributeError):
            recorded = json.loads(read_regular(folder / SITE_RECORD))
            self._written = {name: list(marks) for name, marks in recorded.items()}
        self._check()

    def _check(self) -> None:
        folder, hint = self._folder, "Choose another folder."
        if is_within(folder, self._store.root):
            raise SkillError("unsafe-path", f"{folder} is inside the store", hint)
        if not all(is_within(each, folder) for each in (self._archives, self._archives.parent)):
            raise SkillError("unsafe-path", f"{self._archives} leads out of {folder}", hint)
        hint = "Replace it with --force, or choose another folder."
        for name, sign in _SIGNS.items() if not self._force else ():
            if (folder / name).exists() and sign.encode() not in read_regular(folder / name):
                raise SkillError(
                    "file-exists", f"{folder / name} was not written by skillctl", hint
                )
        if self._is_edited(_INDEX) and not self._force:
            raise SkillError("file-exists", f"{folder / _INDEX} has been edited", hint)

    def _is_edited(self, name: str) -> bool:
        path = self._folder / name
        is_known = name in self._written and path.exists()
        return is_link(path) or (is_known and _mark(read_regular(path)) not in self._written[name])

    def add_archive(self, name: str, content: bytes) -> None:
        path = self._archives / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (path.is_file() and read_regular(path) == content):
            self._replace(path, content, [])

    def finish(self, index: bytes, page: bytes, archives: set[str], keep: bool) -> None:
        """Write the index once its archives are there, and only then delete the old archives."""
        files = {_INDEX: index, _PAGE: page}
        if self._is_edited(_PAGE) and not self._force:
            del files[_PAGE]
            message = f"{self._folder / _PAGE} has been edited, so it was kept; --force replaces it"
            report.warn("kept", message)
        before = self._written
        # Both versions count as ours in between, so that a kill disowns neither.
        self._record(before | {n: [*before[n], _mark(c)] for n, c in files.items() if n in before})
        for name, content in files.items():
            self._replace(self._folder / name, content, before.get(name, []))
        self._record(before | {name: [_mark(content)] for name, content in files.items()})
        # GitHub Pages leaves out .well-known without this.
        if not os.path.lexists(self._folder / ".nojekyll"):
            (self._folder / ".nojekyll").touch()
        named = map(_OUR_ARCHIVE.fullmatch, sorted(os.listdir(self._archives)))
        earlier = {ours[0]: ours[1] for ours in named if ours and ours[0] not in archives}
        if keep:
            self._list_earlier(earlier)
            return
        discard(self._archives.parent / EARLIER, own_place)
        for name, start in earlier.items():
            self._drop_archive(self._archives / name, start)

    def _list_earlier(self, names: Iterable[str]) -> None:
        """Say which archive has each digest that a lock may hold."""
        by_digest = {}
        with closing(Spool()) as spool:
            for name in names:
                with suppress(SkillError), open(self._archives / name, "rb") as file:
                    by_digest[digest(open_file(file, name, spool).load("").tree)] = (
                        f"{ARCHIVES}/{quote(name)}"
                    )
        with replacing(self._archives.parent / EARLIER, own_place, durable=False) as listing:
            listing.write(json.dumps(by_digest, indent=2).encode() + b"\n")

    def _drop_archive(self, path: Path, start: str) -> None:
        def is_as_named(location: str) -> bool:
            content = read_regular(location) if os.path.isfile(location) else b""
            return hashlib.sha256(content).hexdigest().startswith(start)

        if not discard(path, is_as_named):
            report.warn("kept", f"{path} is not as skillctl wrote it, so it was kept")

    def _replace(self, path: Path, content: bytes, ours: list[str]) -> None:
        """Write a file. What it replaces is kept in the store, unless skillctl wrote it."""
        seen = _mark(read_regular(path)) if path.exists() else None
        if seen not in (None, _mark(content), *ours):
            kept = self._store.path_of(f"{KEPT}/{random_suffix()}-{path.name}")
            with writing(self._store):
                kept.parent.mkdir(exist_ok=True)
                write_tree(read_tree(path.resolve()), kept)
            report.warn("kept", f"the {path.name} that was there is kept as {kept}")

        def is_as_seen(location: str) -> bool:
            return is_link(location) or _mark(read_regular(location)) == seen

        with replacing(path, is_as_seen, durable=False) as file:
            file.write(content)

    def _record(self, written: dict[str, list[str]]) -> None:
        with replacing(self._folder / SITE_RECORD, own_place, durable=False) as file:
            file.write(json.dumps(written, indent=2).encode() + b"\n")


def _mark(content: bytes) -> str:
    """Hash a text, blind to the line ends that a checkout may have converted."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
