"""Caching what follows from a skill's files, by their exact content.

A store's stamps only save hashing its skills again. The answers are shared by all stores, so a
fresh clone finds them too. Neither is ever proof for deleting, overwriting, trusting or approving.
"""

import hashlib
import marshal
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from skillctl.base import limits, report
from skillctl.base.cache import CacheFile
from skillctl.base.errors import ignoring
from skillctl.base.filetree.hashes import digest, exact_hash, fingerprint
from skillctl.base.filetree.nodes import Tree, in_memory, outermost, without
from skillctl.base.ignored import never_checked
from skillctl.base.parallel import parallel_map
from skillctl.base.stamps import is_settled, stamps_below
from skillctl.base.userdirs import key_for
from skillctl.base.version import __version__
from skillctl.store.skill_files import SkillFiles
from skillctl.store.store import Store

# In bytes, beside the answers in use: those of about ten thousand skills.
_ROOM_FOR_OLD_ANSWERS = 10_000_000
_LARGEST_IN_MEMORY = 20_000_000


class Question(NamedTuple):
    """Something to work out from a skill's files."""

    key: str
    # Gets the name and the files. It gives values that marshal can write, and no absolute path.
    answer: Callable[[str, Tree], Any]

    @classmethod
    def of(cls, name: str, answer: Callable[[str, Tree], Any], *inputs: object) -> "Question":
        """`inputs` are all that the answer rests on, beside the files and the skill's name."""
        return cls(f"{name} {key_for(*inputs)}", answer)


class _Folder(NamedTuple):
    # The skill's paths, joined by NULs.
    paths: str
    stamps_hash: int
    content_hash: str
    digest: str
    fingerprint: str
    # The folders of tools' caches, which are left out.
    caches: list[str]


class ContentCache:
    """It knows nothing of tools' caches, nor of a skill with a link or a fresh change."""

    def __init__(self, store: Store) -> None:
        self._store, self._root = store, os.path.join(store.root, "")
        self._stamps_file = CacheFile("memory", store.root, (__version__, _Folder._fields))
        self._files = SkillFiles(store)
        rows = self._stamps_file.load() or {}
        self._stamped = {name: _Folder._make(row) for name, row in rows.items()}
        # The folders that this command has looked at.
        self._current: dict[str, _Folder | None] = {}
        self._used: set[str] = set()
        self._has_new_stamps = self._has_new_answers = False

    @cached_property
    def _answers_file(self) -> CacheFile:
        return CacheFile("memory", "answers", (program_hash(), sys.platform))

    @cached_property
    def _answers(self) -> dict[str, bytes]:
        """As marshal wrote them, which takes a fraction of the room. The oldest come first."""
        return self._answers_file.load() or {}

    def prepare(
        self,
        names: Iterable[str],
        questions_for: Callable[[str], Sequence[Question]] = lambda _: (),
    ) -> None:
        """Read, once and on every core, each skill whose hash or answers are not known."""
        pending = [name for name in names if self._must_read(name, questions_for(name))]
        results = parallel_map(lambda name: self._read(name, questions_for(name)), pending)
        for done, (name, (folder, answers)) in enumerate(zip(pending, results, strict=True)):
            report.progress("Checking skills", done, len(pending))
            self._current[name] = folder
            if folder and folder != self._stamped.get(name):
                self._stamped[name], self._has_new_stamps = folder, True
            if answers:
                self._answers.update(answers)
                self._has_new_answers = True

    def digest_of(self, name: str) -> str | None:
        folder = self._folder(name)
        return folder.digest if folder else None

    def fingerprint_of(self, name: str) -> str | None:
        folder = self._folder(name)
        return folder.fingerprint if folder else None

    def lacks_caches(self, name: str) -> bool:
        folder = self._folder(name)
        return folder is not None and not folder.caches

    def recall(self, name: str, question: Question) -> Any:
        """Give an answer. With None, the caller reads the skill itself, and meets any error."""
        folder = self._current.get(name)
        if not folder or (key := _key(folder, name, question)) not in self._answers:
            self.prepare([name], lambda _: [question])
            if (folder := self._current[name]) is None:
                return None
            key = _key(folder, name, question)
        return self._use(key)

    def recall_for_store(self, work_out: Callable[[], Any], *inputs: object) -> Any:
        """Give an answer that rests on every skill's files."""
        folders = {name: self._folder(name) for name in self._store.skill_names()}
        hashes = [f"{name} {folder.content_hash}" for name, folder in folders.items() if folder]
        if len(hashes) < len(folders):
            return work_out()
        key = key_for(*inputs, *hashes)
        if key not in self._answers:
            self._answers[key], self._has_new_answers = marshal.dumps(work_out()), True
        return self._use(key)

    def _use(self, key: str) -> Any:
        # Put back, it shares its key with the set, which saves a quarter of the room.
        self._answers[key] = answer = self._answers.pop(key)
        self._used.add(key)
        return marshal.loads(answer)

    def _folder(self, name: str) -> _Folder | None:
        if name not in self._current:
            self.prepare([name])
        return self._current[name]

    def _must_read(self, name: str, questions: Sequence[Question]) -> bool:
        if name not in self._current:
            known = self._stamped.get(name)
            if known is None or self._hash_of_stamps(known.paths) != known.stamps_hash:
                return True
            # Git may have come to track one, which changes no stamp.
            if any(self._files.is_tracked(self._root + name, each) for each in known.caches):
                return True
            self._current[name] = known
        folder = self._current[name]
        return folder is not None and any(
            _key(folder, name, each) not in self._answers for each in questions
        )

    def _hash_of_stamps(self, paths: str, settled_by: int | None = None) -> int | None:
        stamps = stamps_below(self._root, paths.split("\0"), follows_links=False)
        if stamps is None or (settled_by and not all(is_settled(e, settled_by) for e in stamps)):
            return None
        return hash(tuple(stamps))

    def _read(
        self, name: str, questions: Sequence[Question]
    ) -> tuple[_Folder | None, dict[str, bytes]]:
        began, answers = time.time_ns(), {}
        with suppress(OSError), ignoring("limit"):
            tree, caches = self._files.read(self._root + name)
            limits.SKILL_FILES.check(len(tree) - 1, name)
            limits.SKILL_SIZE.check(sum(node.size for node in tree.values()), name)
            if any(node.kind not in ("file", "folder") for node in tree.values()):
                return None, {}
            paths = "\0".join(f"{name}/{path}" if path else name for path in tree)
            if (stamps := self._hash_of_stamps(paths, settled_by=began)) is None:
                return None, {}
            if questions and sum(node.size for node in tree.values()) <= _LARGEST_IN_MEMORY:
                tree = in_memory(tree)
            folder = _Folder(
                paths,
                stamps,
                _content_hash(tree),
                digest(tree),
                fingerprint(tree),
                outermost(caches),
            )
            for question in questions:
                if (key := _key(folder, name, question)) not in self._answers:
                    answers[key] = marshal.dumps(None)
                    # The caller then reads the skill itself, and meets the error.
                    with ignoring("limit", "invalid-skill"):
                        checked = without(tree, lambda path: not path or never_checked(path))
                        answers[key] = marshal.dumps(question.answer(name, checked))
            # An edit meanwhile would file an answer under the wrong content.
            if not answers or self._hash_of_stamps(paths) == stamps:
                return folder, answers
        return None, {}

    def save(self) -> None:
        if self._has_new_stamps:
            present = self._stamped.keys() & self._store.every_folder()
            self._stamps_file.save({name: tuple(self._stamped[name]) for name in present})
        if self._has_new_answers:
            self._answers_file.save(self._newest_answers())

    def _newest_answers(self) -> dict[str, bytes]:
        old, room = [], _ROOM_FOR_OLD_ANSWERS
        for key, answer in reversed(self._answers.items()):
            if key not in self._used and (room := room - len(key) - len(answer)) >= 0:
                old.append(key)
        return {key: self._answers[key] for key in (*reversed(old), *self._used)}


@contextmanager
def open_content_cache(store: Store) -> Iterator[ContentCache]:
    content_cache = ContentCache(store)
    yield content_cache
    content_cache.save()


def _key(folder: _Folder, name: str, question: Question) -> str:
    return f"{folder.content_hash} {question.key} {name}"


def _content_hash(tree: Tree) -> str:
    """Unlike a fingerprint, it also sees junk and empty folders, as the checks do."""
    entries = ((path, n.kind, n.executable, exact_hash(n)) for path, n in tree.items())
    return key_for(ascii(sorted(entries)))


@cache
def program_hash() -> str:
    """Tell other code or rules from these. By content, since CI installs skillctl afresh."""
    program = hashlib.sha256()
    for folder, inner, files in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(each for each in inner if each not in ("__pycache__", "cli", "runtime"))
        for name in sorted(files):
            with open(os.path.join(folder, name), "rb") as file:
                program.update(file.read())
    return program.hexdigest()
