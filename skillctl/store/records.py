"""This machine's records of a store: what was placed, and skills' identities.

What was placed is the proof that tells an untouched old version from an edit. An identity tells a
skill from an earlier one of its name, for its trust and its scripts' working folder. It is the
name, until the skill is renamed or the name passes to another.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from skillctl.base.filetree.caches import cache_folders
from skillctl.base.filetree.hashes import contents, digest, fingerprint
from skillctl.base.filetree.nodes import Tree, outermost
from skillctl.base.gitignore import GITIGNORE, gitignore_test_of
from skillctl.base.names import is_folder_name
from skillctl.formats.plugin import skills_in_tree
from skillctl.formats.source.canonical import is_local
from skillctl.store import versions
from skillctl.store.layout import ARCHIVED, STATE
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store

PLACED = f"{STATE}/placed.json"
IDENTITIES = f"{STATE}/identities.json"


# Starts the identity of someone else's skill that has no lock entry: one from a zip on stdin.
RECEIVED = "_received-"


class Placed(NamedTuple):
    entry: Entry
    # Both are of the version without local edits, under its name in the store.
    digest: str
    fingerprint: str
    # What came from the source though it looks like a cache, or the skill's .gitignore names it.
    # None in the records of 0.2.
    shipped: Sequence[str] | None = None
    # The digests of a plugin's skills, each of which a policy may revoke.
    parts: Sequence[str] = ()

    @classmethod
    def of(cls, entry: Entry, tree: Tree) -> "Placed":
        shipped = cache_folders(tree)
        is_remote = entry.commit or not is_local(entry.source)
        if is_remote and any(path.endswith(GITIGNORE) for path in tree):
            is_ignored = gitignore_test_of(tree)
            shipped.update(filter(is_ignored, contents(tree)))
        return cls(
            entry, digest(tree), fingerprint(tree), outermost(shipped), digests_of_parts(tree)
        )

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"entry": self.entry.to_json()}

    @classmethod
    def from_json(cls, data: Any) -> "Placed":
        entry, shipped = Entry.from_json(data["entry"]), data.get("shipped")
        parts = list(map(str, data.get("parts", ())))
        paths = None if shipped is None else list(map(str, shipped))
        return cls(entry, str(data["digest"]), str(data["fingerprint"]), paths, parts)


def digests_of_parts(tree: Tree) -> list[str]:
    return [digest(files) for _, folder, files in skills_in_tree("", tree) if folder]


def read_placed(store: Store) -> dict[str, Placed]:
    """Read what was placed, by path."""
    return dict(versions.read_record(store.path_of(PLACED), versions.PLACED, _placed) or {})


def _placed(document: Any) -> dict[str, Placed]:
    return {key: Placed.from_json(data) for key, data in document["skills"].items()}


def dump_placed(placed: dict[str, Placed]) -> bytes:
    return versions.dump(versions.PLACED, skills={k: each.to_json() for k, each in placed.items()})


def is_base_key(key: str) -> bool:
    return key.startswith(f"{STATE}/bases/")


def base_key(skill_key: str) -> str:
    """Where a skill that is not from git keeps its pristine snapshot."""
    return f"{STATE}/bases/{skill_key.replace(f'{ARCHIVED}/', '.')}.tar"


def read_identities(store: Store) -> dict[str, str]:
    """Read each skill's identity, by its path in the store."""
    return dict(versions.read_record(store.path_of(IDENTITIES), versions.IDENTITIES, _ids) or {})


def _ids(document: Any) -> dict[str, str]:
    return {key: each for key, each in document["skills"].items() if is_folder_name(each)}


def identity_of(store: Store, name: str) -> str:
    top, _, short = name.partition(":")
    identity = read_identities(store).get(top, top)
    return f"{identity}--{short}" if short else identity
