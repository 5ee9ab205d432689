"""Merging, entry by entry, a lock that git could not merge line by line."""

import re
from typing import NamedTuple, TypeVar

from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular, read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.base.names import fold
from skillctl.engine.git import git_output
from skillctl.engine.transaction import change
from skillctl.formats.encoding import decode
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Lock, parse_lock
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

T = TypeVar("T")
_HUNK = re.compile(
    r"(?ms)^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(?P<theirs>.*?)^>{7}[^\n]*\n?"
)


class MergedLock(NamedTuple):
    lock: Lock
    # The skills that both sides changed. This branch's entry is kept for each.
    disputed: list[str]


def merge_lock(store: Store, dry_run: bool) -> MergedLock:
    """Replace a lock that holds conflict markers, as a change that can be undone."""
    path = store.path_of(LOCK)
    conflicted = path.read_bytes()
    base, ours, theirs = _from_git(store) or _from_markers(store, decode(conflicted).text)
    skills, disputed = _merged(base.skills, ours.skills, theirs.skills)
    spellings = {fold(name): name for name in sorted(skills, key=lambda name: name in ours.skills)}
    disputed += sorted(skills.keys() - spellings.values())
    lock = Lock(
        {name: skills[name] for name in spellings.values()},
        _merged(base.agents, ours.agents, theirs.agents)[0],
        _merged(base.unknown, ours.unknown, theirs.unknown)[0],
    )

    def fill(plan: Plan) -> None:
        if read_regular(path) != conflicted:
            raise SkillError("changed-meanwhile", f"{LOCK} changed meanwhile", "Retry.")
        plan.remove(LOCK, fingerprint(read_tree(path)))
        plan.add_file(LOCK, MemoryNode(lock.dump()))

    change(store, "merge-lock", fill, dry_run, lock=lock)
    return MergedLock(lock, disputed)


def _from_git(store: Store) -> tuple[Lock, Lock, Lock] | None:
    """Read the base and both sides from git's index, where they are during a merge."""
    base, ours, theirs = (
        git_output(store.root, "cat-file", "blob", f":{n}:./{LOCK}") for n in "123"
    )
    if ours is None or theirs is None:
        return None

    def parsed(content: bytes | None) -> Lock:
        return parse_lock(decode(content).text, store.root / LOCK) if content else Lock()

    return parsed(base), parsed(ours), parsed(theirs)


def _from_markers(store: Store, text: str) -> tuple[Lock, Lock, Lock]:
    """Read both sides from the conflict markers. With no base, every entry of each is kept."""
    ours, theirs = (_HUNK.sub(rf"\g<{side}>", text) for side in ("ours", "theirs"))
    return Lock(), parse_lock(ours, store.root / LOCK), parse_lock(theirs, store.root / LOCK)


def _merged(
    base: dict[str, T], ours: dict[str, T], theirs: dict[str, T]
) -> tuple[dict[str, T], list[str]]:
    merged, disputed = {}, []
    for key in sorted({*ours, *theirs}):
        old, mine, other = base.get(key), ours.get(key), theirs.get(key)
        value = other if mine == old else mine
        if mine != other and old not in (mine, other):
            disputed.append(key)
            value = other if mine is None else mine
        if value is not None:
            merged[key] = value
    return merged, disputed
