"""Finding a stored skill's files of example requests, and noticing when they change."""

import os
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.formats.model import EVALS, QUERIES_JSON
from skillctl.store.files import bundled_file
from skillctl.store.scan import Stamp, is_settled, stamp

# `evals/` may also hold the inputs and results of many runs, and each call looks at these.
_MOST_FOLDERS = 20
_MOST_FILES = 20


class ExampleFiles:
    """The files as they were found. One that is added beside SKILL.md changes the skill itself."""

    def __init__(self, folder: str) -> None:
        self._folder, began = folder, time.time_ns()
        self._files = [f"{folder}/{QUERIES_JSON}"]
        # By full path: the files, and the folders that more could appear in.
        self.stamps: dict[str, Stamp | None] = {}
        if os.path.isdir(evals := f"{folder}/{EVALS}"):
            for parent, folders, names in islice(os.walk(evals), _MOST_FOLDERS):
                folders.sort()
                self.stamps[parent] = _stamp_of(parent)
                found = [name for name in names if name.lower().endswith(".json")]
                # The two usual names come first, in case there are too many.
                found.sort(key=lambda name: (name not in ("evals.json", QUERIES_JSON), name))
                self._files += [os.path.join(parent, name) for name in found]
        self._files = [path for path in self._files[:_MOST_FILES] if os.path.exists(path)]
        self.stamps |= {path: _stamp_of(path) for path in self._files}
        self.is_settled = all(mark and is_settled(mark, began) for mark in self.stamps.values())

    def are_current(self) -> bool:
        return self.is_settled and all(_stamp_of(p) == mark for p, mark in self.stamps.items())

    def read(self) -> dict[str, bytes]:
        """Give the files by their paths in the skill, less any that is unreadable or too large."""
        contents = {}
        for file in self._files:
            path = Path(file).relative_to(self._folder).as_posix()
            with suppress(SkillError, OSError):
                if (node := bundled_file(self._folder, path)).size <= limits.HEADER_FILE.value:
                    contents[path] = node.read()
        return contents


def _stamp_of(path: str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None
