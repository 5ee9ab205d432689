"""The folder that is published to. What skillctl did not write there is never lost."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import own_place, replacing
from skillctl.base.filetree.disk import is_within, read_regular, read_tree
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.filetree.write import write_tree
from skillctl.base.names import random_suffix
from skillctl.engine.export.zip import SITE_RECORD
from skillctl.store.layout import KEPT
from skillctl.store.store import Store
from skillctl.store.transaction.journal import writing

FORCE_IT = "Replace it with --force, or choose another folder."


class OutputFolder:
    def __init__(self, store: Store, folder: Path, force: bool, *inner: str) -> None:
        """`inner` are the folders in it that will be written to."""
        self._store, self.folder, self._force = store, folder, force
        recorded = read_json(folder / SITE_RECORD).items()
        # The hashes of what skillctl wrote, by path.
        self._written = {name: hashes for name, hashes in recorded if isinstance(hashes, list)}
        hint = "Choose another folder."
        if is_within(folder, store.root):
            raise SkillError("unsafe-path", f"{folder} is inside the store", hint)
        for each in map(folder.joinpath, inner):
            if not is_within(each, folder):
                raise SkillError("unsafe-path", f"{each} leads out of {folder}", hint)
            if os.path.lexists(each) and not each.is_dir():
                raise SkillError("not-a-folder", f"{each} is not a folder", hint)

    def _replace(self, path: Path, content: bytes, ours: list[str]) -> None:
        """Write a file. What it replaces is kept in the store, unless skillctl wrote it."""
        old = read_regular(path) if path.exists() else None
        if old == content and not is_link(path):
            return
        if old is not None and text_hash(old) not in (text_hash(content), *ours):
            self._keep(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(
            path, lambda at: is_link(at) or read_regular(at) == old, durable=False
        ) as file:
            file.write(content)

    def _keep(self, path: Path) -> None:
        kept = self._store.path_of(f"{KEPT}/{random_suffix()}-{path.name}")
        with writing(self._store):
            kept.parent.mkdir(exist_ok=True)
            write_tree(read_tree(path.resolve()), kept)
        report.warn("kept", f"the {path.name} that was there is kept as {kept}")

    def _record(self, written: dict[str, list[str]]) -> None:
        if written != self._written:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / SITE_RECORD, own_place, durable=False) as file:
                file.write(json.dumps(written, indent=2, sort_keys=True).encode() + b"\n")
        self._written = written


def read_json(path: Path) -> dict[str, Any]:
    """Read one of the folder's records. One that is missing or damaged says nothing."""
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and isinstance(record := json.loads(path.read_bytes()), dict):
            return record
    return {}


def text_hash(content: bytes) -> str:
    """Hash a text, blind to the line ends that a checkout may have converted."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
