"""Ranking the skills of a store, with an index in the cache."""

import os
import threading
import weakref
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from skillctl.base import limits, userdirs
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.stamps import are_current, take_stamps
from skillctl.formats.model import EVALS, QUERIES_JSON, USUAL_NAMES, Header
from skillctl.search.index import FORMAT, Searchable
from skillctl.search.router import Match, Router
from skillctl.store.files import body_of, bundled_file
from skillctl.store.layers import Layers, View
from skillctl.store.scan import StoredSkill

# `evals/` may also hold the inputs and results of many runs, and each call looks at these.
_MOST_FOLDERS = 20
_MOST_FILES = 20


class ExampleFiles:
    """The files as they were found. One that is added beside SKILL.md changes the skill itself."""

    def __init__(self, folder: str, *, finds_all: bool = False) -> None:
        self._folder = folder
        # After `read`, why each file that it left out was.
        self.unread: dict[str, str] = {}
        most_folders, most_files = (None, None) if finds_all else (_MOST_FOLDERS, _MOST_FILES)
        files = [f"{folder}/{QUERIES_JSON}"]
        parents = []
        if os.path.isdir(evals := f"{folder}/{EVALS}"):
            for parent, folders, names in islice(os.walk(evals), most_folders):
                folders.sort()
                parents.append(parent)
                found = [name for name in names if name.lower().endswith(".json")]
                # The two usual names come first, in case there are too many.
                found.sort(key=lambda name: (name not in USUAL_NAMES, name))
                files += [os.path.join(parent, name) for name in found]
        self._files = [path for path in files[:most_files] if os.path.exists(path)]
        # Of the files, and of the folders that more could appear in.
        self.stamps = take_stamps([*parents, *self._files])

    def read(self) -> dict[str, bytes]:
        """Give the files by their paths in the skill, less any that is unreadable or too large."""
        contents = {}
        for file in self._files:
            path = Path(file).relative_to(self._folder).as_posix()
            try:
                with os_errors():
                    node = bundled_file(self._folder, path)
                    limits.HEADER_FILE.check(node.size, "it")
                    contents[path] = node.read()
            except SkillError as error:
                self.unread[path] = error.message
        return contents


class Ranker:
    """Ranks the skills of one view. Views of the same folders share one index of all that is there.

    So a whitelist costs no index of its own, and does not change a skill's score.
    """

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._index = _shared_index(layers)
        self._headers: tuple[View, dict[str, Header]] | None = None

    def rank(
        self,
        view: View,
        query: str,
        top_k: int,
        tags: Iterable[str] = (),
        exclude: Iterable[str] = (),
        semantic: bool = False,
    ) -> list[Match]:
        documents = self._index.documents(self._layers, view)
        if (known := self._headers) is None or known[0] is not view:
            known = self._headers = (view, {skill.name: skill.header for skill in view.skills})
        return self._index.router.route(documents, query, top_k, tags, exclude, semantic, known[1])

    def rank_for_model(self, view: View, query: str, top_k: int) -> list[Match]:
        hidden = [skill.name for skill in view.skills if not skill.header.is_for_models]
        return self.rank(view, query, top_k, exclude=hidden)


class _Item(NamedTuple):
    skill: StoredSkill
    stamps: object
    examples: ExampleFiles
    document: Searchable


class _SharedIndex:
    """The index of some folders, and the documents that it was last given."""

    def __init__(self, key: str, layers: Layers) -> None:
        self.router = Router(userdirs.cache_dir() / "search" / f"{key}.sqlite")
        self._whole = layers.whole()
        self._view: View | None = None
        self._items: dict[str, _Item] = {}
        self._with_examples: list[ExampleFiles] = []
        self._documents: list[Searchable] = []
        self._guard = threading.Lock()

    def documents(self, layers: Layers, view: View) -> list[Searchable]:
        """Give every skill in the folders: the same list for as long as none has changed."""
        with self._guard:
            if layers.hides_any:
                layers = self._whole
                view = layers.view() if self._view else layers.recalled_view()
            examples = self._with_examples
            if view is not self._view or not all(are_current(each.stamps) for each in examples):
                self._update(layers, view)
            return self._documents

    def _update(self, layers: Layers, view: View) -> None:
        items = {skill.name: self._item(layers, skill) for skill in view.skills}
        documents = [item.document for item in items.values()]
        if [*map(id, documents)] != [*map(id, self._documents)]:
            self._documents = documents
        self._view, self._items = view, items
        self._with_examples = [
            item.examples for item in items.values() if item.examples.stamps != {}
        ]

    def _item(self, layers: Layers, skill: StoredSkill) -> _Item:
        stamps = layers.stamps_of(skill)
        if known := self._items.get(skill.name):
            is_same = known.skill is skill or (stamps and known.stamps == stamps)
            if is_same and are_current(known.examples.stamps):
                return known
        return _new_item(skill, stamps)


def searchable(layers: Layers, skill: StoredSkill) -> Searchable:
    """Describe a stored skill for an index that holds other skills too."""
    return _new_item(skill, layers.stamps_of(skill)).document


def _new_item(skill: StoredSkill, stamps: object) -> _Item:
    examples = ExampleFiles(skill.folder)
    marks = examples.stamps
    version = ascii([stamps, *marks.values()]) if stamps and marks is not None else ""
    read_body = partial(_body_if_there, skill)
    document = Searchable(skill.name, skill.header, version, read_body, examples.read)
    return _Item(skill, stamps, examples, document)


_indexes: weakref.WeakValueDictionary[object, _SharedIndex] = weakref.WeakValueDictionary()
_guard = threading.Lock()


def _shared_index(layers: Layers) -> _SharedIndex:
    key = userdirs.key_for(FORMAT, type(layers).__name__, *(each.root for each in layers.stores))
    # A connection to SQLite must not cross a fork.
    place = (os.getpid(), userdirs.cache_dir(), key)
    with _guard:
        return _indexes.get(place) or _indexes.setdefault(place, _SharedIndex(key, layers))


def _body_if_there(skill: StoredSkill) -> str:
    """Read a skill's body. One that went since the scan is put right by the next."""
    try:
        return body_of(skill)
    except (SkillError, OSError):
        return ""
