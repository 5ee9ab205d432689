"""Merging, entry by entry, a lock and a skillctl.toml that git could not merge line by line."""

from typing import NamedTuple, TypeVar

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_regular, read_tree
from skillctl.base.filetree.hashes import fingerprint
from skillctl.base.filetree.nodes import MemoryNode
from skillctl.base.hints import command
from skillctl.base.names import fold
from skillctl.base.results import Fact, store_fact
from skillctl.engine.transaction import change
from skillctl.engine.upstream.locked import spec_of
from skillctl.formats.encoding import decode
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import spell_source
from skillctl.merging.text import CONFLICT
from skillctl.sources.git.refs import is_release
from skillctl.sources.git.worktree import git_output
from skillctl.store.config import parse_config
from skillctl.store.layout import CONFIG, LOCK
from skillctl.store.lockfile import Entry, Lock, parse_lock, read_lock
from skillctl.store.store import Store
from skillctl.store.transaction.plan import Plan

T = TypeVar("T")
# The stages of a conflicted file in git's index.
_BASE, _OURS, _THEIRS = 1, 2, 3


class MergedFile(NamedTuple):
    conflicted: bytes
    content: bytes
    # One for each entry that both sides changed.
    problems: list[Fact]


def merge_conflicts(store: Store, dry_run: bool) -> list[Fact]:
    """Merge the lock and skillctl.toml, as one change that can be undone. Returns the disputes."""
    files, lock = {}, None
    try:
        read_lock(store.path_of(LOCK))
    except SkillError as error:
        if error.code not in ("lock-conflict", "invalid-lock"):
            raise
        lock, files[LOCK] = _merged_lock(store)
    if config := merged_config(store):
        files[CONFIG] = config

    def fill(plan: Plan) -> None:
        for name, merged in files.items():
            path = store.path_of(name)
            if read_regular(path) != merged.conflicted:
                raise SkillError("changed-meanwhile", f"{name} changed meanwhile", "Retry.")
            plan.remove(name, fingerprint(read_tree(path)))
            plan.add_file(name, MemoryNode(merged.content))

    change(store, "merge-lock", fill, dry_run, lock=lock)
    return [problem for merged in files.values() for problem in merged.problems]


def _merged_lock(store: Store) -> tuple[Lock, MergedFile]:
    conflicted = store.path_of(LOCK).read_bytes()
    base, ours, theirs = _lock_versions(store, conflicted)
    skills, disputed = _merged(base.skills, ours.skills, theirs.skills)
    # Of two names that differ only in case, ours is kept.
    spellings = {fold(name): name for name in sorted(skills, key=lambda name: name in ours.skills)}
    disputed += sorted(skills.keys() - spellings.values())
    lock = Lock(
        {name: skills[name] for name in spellings.values()},
        _merged(base.agents, ours.agents, theirs.agents)[0],
        _merged(base.unknown, ours.unknown, theirs.unknown)[0],
    )
    problems = []
    for name in disputed:
        kept = spellings[fold(name)]
        other = theirs.skills.get(name) if kept in ours.skills else None
        problems.append(_dispute(store, kept, lock.skills[kept], other))
    return lock, MergedFile(conflicted, lock.dump(), problems)


def _dispute(store: Store, name: str, kept: Entry, other: Entry | None) -> Fact:
    message = f"both sides changed the lock entry of {name}: {_version(kept)} was kept, and "
    if other is None:
        message += "the other side removed it"
        way = command("remove", name)
    else:
        message += f"the other side has {_version(other)}"
        # A branch or a range may have moved on since.
        ref = other.ref if is_release(other.ref or "") else other.commit
        if ref and same_source(kept.source, other.source):
            way = command("update", name, to=ref)
        else:
            source = spell_source(spec_of(store, other._replace(ref=ref)))
            way = command("update", name, source=source)
    hint = f"To take the other side's, run {way}. {command('undo')} brings the conflict back."
    return store_fact("disputed-entry", store.root / LOCK, message, hint)


def _version(entry: Entry) -> str:
    ref = f"#{entry.ref}" if entry.ref not in (None, entry.commit) else ""
    return f"{entry.source}{ref} at {entry.commit[:7] if entry.commit else entry.digest[:19]}"


def merged_config(store: Store) -> MergedFile | None:
    """Merge a skillctl.toml that has conflicts, if they are all in entries that commands write."""
    path = store.path_of(CONFIG)
    try:
        conflicted = read_regular(path, limits.HEADER_FILE)
        source = decode(conflicted)
        our_text, their_text = _sides(source.text)
        ours, theirs = parse_config(path, our_text), parse_config(path, their_text)
        base = parse_config(path, _in_index(store, CONFIG, _BASE))
    except (SkillError, OSError):
        # Whatever reads the file next says what is wrong with it.
        return None
    # What only people write, such as the policy, is for them to settle.
    if our_text == source.text or ours.hand_written() != theirs.hand_written():
        return None
    from skillctl.store.config_editor import edited

    mine, other = ours.editable(), theirs.editable()
    merged, disputed = _merged(base.editable(), mine, other)
    changes = {key: merged.get(key) for key in mine | merged if merged.get(key) != mine.get(key)}
    content = edited(source.encode(our_text), changes, their_text)
    problems = []
    for place in disputed:
        dropped = other.get(place) if place in mine else None
        message = (
            f"both sides changed {place.replace('/', ' ', 1)} in {CONFIG}: {merged[place]} "
            f"was kept, and the other side has {'none' if dropped is None else dropped}"
        )
        hint = "Edit it if need be."
        problems.append(store_fact("disputed-entry", path, message, hint))
    return MergedFile(conflicted, content, problems)


def _lock_versions(store: Store, conflicted: bytes) -> tuple[Lock, Lock, Lock]:
    """Read the base and both sides from git's index, or else both sides from the markers."""
    base, ours, theirs = (_in_index(store, LOCK, stage) for stage in (_BASE, _OURS, _THEIRS))
    if not (ours and theirs):
        # With no base, every entry of each side is kept.
        base, (ours, theirs) = "", _sides(decode(conflicted).text)
    path = store.root / LOCK
    old = parse_lock(base, path) if base else Lock()
    return old, parse_lock(ours, path), parse_lock(theirs, path)


def _in_index(store: Store, file: str, stage: int) -> str:
    return decode(git_output(store.root, "cat-file", "blob", f":{stage}:./{file}") or b"").text


def _sides(text: str) -> tuple[str, str]:
    return CONFLICT.sub(r"\g<ours>", text), CONFLICT.sub(r"\g<theirs>", text)


def _merged(
    base: dict[str, T], ours: dict[str, T], theirs: dict[str, T]
) -> tuple[dict[str, T], list[str]]:
    """Merge three ways, and list the keys that both sides changed. For those, ours is kept."""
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
