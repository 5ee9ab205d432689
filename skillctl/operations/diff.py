"""diff: the user's edits, or what upstream has changed."""

from collections.abc import Iterable, Mapping

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import Tree, parents
from skillctl.base.hints import command
from skillctl.base.names import as_list, split_exclusions
from skillctl.base.results import Result, internal
from skillctl.engine.git import CommittedFile, blobs_at, find_commit, read_blobs
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.status import locked_states, states_of
from skillctl.engine.upstream.latest import Upstream, UpstreamChecker
from skillctl.engine.upstream.locked import as_named, locked_tree, locked_version, prefetch_locked
from skillctl.engine.upstream.merge_base import merge_base
from skillctl.formats.encoding import decode
from skillctl.merging.diff import FileDiff, diff_trees
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.git.worktree import git_output, paths_in
from skillctl.store.consistency import reading
from skillctl.store.content_cache import open_content_cache
from skillctl.store.files import stored_tree
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, Lock, parse_lock, read_lock
from skillctl.store.records import read_placed
from skillctl.store.selectors import Selectors
from skillctl.store.skill_files import privacy_of
from skillctl.store.state import SkillState, state_of
from skillctl.store.store import Store

# The states in which a folder is not yet what the lock says.
_BEHIND = ("missing", "stale")


class Diff(Result):
    files: list[FileDiff]
    # For `git apply` in the source. Bytes that are not UTF-8 are surrogate escapes.
    patch: str | None = None
    # By skill, the lock entries of the two sides.
    entries: Mapping[str, tuple[Entry | None, Entry | None]] = internal(default={})


def diff(
    store: Store,
    names: Iterable[str] = (),
    *,
    upstream: bool = False,
    to: str | None = None,
    from_: str | None = None,
    patch: bool = False,
) -> Diff:
    """Compare skills with their locked versions, or with `upstream` those with the newest.

    `from_` is a commit of the project, and compares what the skills were then with now. `patch`
    also gives one skill's edits as a patch for its source.
    """
    names = as_list(names)
    if patch and (upstream or to or from_ is not None):
        raise SkillError("usage", "--patch excludes --upstream, --to and --from", "Give one.")
    if from_ is not None:
        if upstream or to:
            raise SkillError("usage", "--from excludes --upstream and --to", "Give one of them.")
        with fetcher_for(store) as fetcher:
            return _since(store, fetcher, from_, names)
    if names or upstream or to:
        found = locked_states(store, names, or_once_locked=bool(names) and not (upstream or to))
    else:
        found = reading(store, lambda: _changed(store))
    diffs, entries = [], {each.name: (each.entry, each.entry) for each in found}
    with fetcher_for(store) as fetcher:
        if upstream or to:
            for each in UpstreamChecker(store, fetcher, to).check(found):
                diffs += _incoming(store, fetcher, each, named=bool(names))
                entries[each.installed.name] = each.locked, each.entry
            return Diff(files=diffs, entries=entries)
        for skill in found:
            if skill.state == "missing":
                message = f"the folder of {skill.name} is missing; {command('sync')} restores it"
                report.warn("missing", message)
            else:
                base = merge_base(store, fetcher, skill)
                base = base or locked_version(store, fetcher, skill).pristine
                diffs += diff_trees(skill.name, base, skill.tree)
        if patch:
            return _patch(store, fetcher, found if names else [], diffs)
    return Diff(files=diffs, entries=entries)


def _changed(store: Store) -> list[SkillState]:
    """Compare with the lock all skills but those that the cache knows to be as placed."""
    entries, placed = read_lock(store.root / LOCK).skills, read_placed(store)
    with open_content_cache(store) as cache:
        cache.prepare(names := store.whitelist.keep(sorted(entries)))
        current = {
            n: each.fingerprint for n, each in placed.items() if each.entry == entries.get(n)
        }
        changed = [name for name in names if cache.fingerprint_of(name) != current.get(name, "")]
    return list(states_of(store, changed, None))


def _patch(store: Store, fetcher: Fetcher, found: list[SkillState], diffs: list[FileDiff]) -> Diff:
    from skillctl.engine.upstream.patch import patch_for_source

    if len(found) != 1:
        raise SkillError("usage", "--patch takes one skill", "Name the one that you have edited.")
    skill = found[0]
    if skill.entry is None or skill.state == "missing" or skill.is_behind:
        message = f"the folder of {skill.name} was not made from the version in the lock"
        raise SkillError("usage", message, f"Run {command('sync')} first.")
    is_private = privacy_of(store, store.root / skill.name)
    if withheld := [each.path for each in diffs if is_private(each.path)]:
        names = sorted({next(filter(is_private, [*parents(p)][::-1]), p) for p in withheld})
        message = f"left out of the patch, as private: {report.some(names)}"
        report.warn("left-out", message)
    written = patch_for_source(store, fetcher, skill.name, skill.entry, skill.tree, withheld)
    shared = [each for each in diffs if each.path not in withheld]
    return Diff(files=shared, patch=written.decode(errors="surrogateescape"))


def _incoming(store: Store, fetcher: Fetcher, upstream: Upstream, named: bool) -> list[FileDiff]:
    installed = upstream.installed
    if upstream.error is not None:
        raise upstream.error
    if successor := upstream.successor:
        upstream = upstream._replace(tree=successor.tree)
    elif upstream.state == "gone" and named:
        message = f"{installed.name} is no longer in {upstream.entry.source}"
        raise SkillError("not-found", message, "Your copy is kept, and there is nothing to update.")
    if upstream.tree is not None:
        new = as_named(upstream.tree, installed.name, upstream.entry)
    elif installed.is_behind:
        new = locked_version(store, fetcher, installed).pristine
    else:
        return []
    return diff_trees(installed.name, merge_base(store, fetcher, installed) or installed.tree, new)


class _Revision:
    """The store as one commit of the project has it."""

    def __init__(self, store: Store, ref: str) -> None:
        self._store = store
        self._commit = find_commit(store.root, ref)
        # The files of each skill whose folder is in git.
        self.committed: dict[str, dict[str, CommittedFile]] = {}
        for path, blob in blobs_at(store.root, self._commit).items():
            name, _, inner = path.partition("/")
            if inner and name[0] != ".":
                self.committed.setdefault(name, {})[inner] = blob
        text = git_output(store.root, "cat-file", "blob", f"{self._commit}:./{LOCK}")
        self.lock = parse_lock(decode(text).text, store.root / LOCK) if text else Lock()

    def changed_since(self) -> set[str]:
        """List the folders in which git sees a difference, or a file that it does not track."""
        root = self._store.root
        differing = git_output(
            root, "diff", "--name-only", "--no-renames", "--relative", "-z", self._commit, "--"
        )
        untracked = git_output(root, "ls-files", "-z", "--others", "--exclude-standard")
        return {path.partition("/")[0] for path in paths_in(differing) + paths_in(untracked)}

    def files_of(self, name: str) -> Tree:
        return read_blobs(self._store.root, self.committed[name])


def _since(store: Store, fetcher: Fetcher, ref: str, selectors: list[str]) -> Diff:
    """Compare the skills with a commit. Where a folder is not in git, its lock entry counts."""
    then = _Revision(store, ref)
    now = read_lock(store.root / LOCK).skills
    names = _chosen(store, then, now, selectors)
    changed = then.changed_since()
    placed = read_placed(store)
    moved = [name for name in names if then.lock.skills.get(name) != now.get(name)]
    sides = (entries.get(name) for name in moved for entries in (then.lock.skills, now))
    prefetch_locked(store, fetcher, filter(None, sides))

    def locked(name: str, entry: Entry | None) -> Tree:
        return as_named(locked_tree(store, fetcher, name, entry), name, entry) if entry else {}

    diffs = []
    for name in names:
        if name not in changed and name not in moved:
            continue
        if name in then.committed:
            before = then.files_of(name)
        else:
            before = locked(name, then.lock.skills.get(name))
        is_in_git = name in changed or name in then.committed
        entry = now.get(name)
        if is_in_git and state_of(store, name, entry, placed.get(name)).state not in _BEHIND:
            after = stored_tree(store, store.root / name)
        else:
            after = locked(name, entry)
        diffs += diff_trees(name, before, after)
    return Diff(files=diffs, entries={n: (then.lock.skills.get(n), now.get(n)) for n in names})


def _chosen(store: Store, then: _Revision, now: dict[str, Entry], typed: list[str]) -> list[str]:
    names = store.skill_names(now, then.lock.skills, then.committed)
    # It refuses a list that only excludes.
    split_exclusions(typed)
    selectors = Selectors(store.root, then.lock.skills | now)
    for each in selectors.unmatched(typed, names):
        raise selectors.no_match(each)
    return selectors.pick(typed, names) if typed else names
