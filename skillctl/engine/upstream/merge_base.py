"""Finding the version that an edited skill was made from, also where there is no record of it."""

from collections.abc import Iterator

from skillctl.base.errors import UNAVAILABLE, SkillError, ignoring
from skillctl.base.filetree.hashes import contents, digest
from skillctl.base.filetree.nodes import Tree, parents
from skillctl.engine.git import is_tracked
from skillctl.engine.upstream.locked import as_named, locked_tree, spec_of
from skillctl.formats.source.spec import SourceSpec
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.git.worktree import ignored
from skillctl.sources.source import Source
from skillctl.store.lockfile import Entry
from skillctl.store.records import Placed
from skillctl.store.state import SkillState
from skillctl.store.store import Store

# With fewer lines in common, a folder may be the user's own skill of the same name.
_LEAST_SHARED_LINES = 7
_MOST_VERSIONS = 200


def merge_base(store: Store, fetcher: Fetcher, installed: SkillState) -> Tree | None:
    """The version that the folder was edited from, if it can be had.

    After a pull the lock may be ahead of what was placed here. A folder that git tracks came
    along with the lock; any other is still on the version that was placed.
    """
    entry, placed = installed.entry, installed.placed
    if placed and (entry is None or installed.state == "stale"):
        entry = placed.entry
    elif placed and installed.state == "modified" and installed.is_behind:
        entry = entry if is_tracked(store, installed.name) else placed.entry
    assert entry is not None
    try:
        return as_named(locked_tree(store, fetcher, installed.name, entry), installed.name, entry)
    except SkillError:
        return installed.tree if installed.state in ("clean", "stale") else None


def with_likely_base(store: Store, fetcher: Fetcher, found: SkillState) -> SkillState:
    """Take the closest upstream version for what was placed. One that git tracks needs none."""
    entry = found.entry
    is_in_doubt = found.state == "modified" and found.placed is None and len(found.tree) > 1
    if not (is_in_doubt and entry and entry.commit):
        return found
    if entry.bundled or is_tracked(store, found.name):
        return found
    with ignoring(*UNAVAILABLE, "policy"):
        return found._replace(placed=_likely_placed(store, fetcher, found, entry, entry.commit))
    return found


def _likely_placed(
    store: Store, fetcher: Fetcher, found: SkillState, entry: Entry, locked_commit: str
) -> Placed | None:
    """Find the version, up to the locked one, that is closest to the folder, if it is close."""
    spec = spec_of(store, entry)
    fetcher.repository(spec).fetch_commits([locked_commit])
    newest = fetcher.at_commit(spec, locked_commit)
    versions = {
        each.commit: each.load(entry.folder).tree
        for each in earlier_versions(fetcher, spec, newest, entry.folder)
        if any(each.below(entry.folder))
    }
    if not versions:
        return None
    commit = closest({c: as_named(t, found.name, entry) for c, t in versions.items()}, found.tree)
    tree = versions[commit]
    named = as_named(tree, found.name, entry)
    lines, local = _lines_of(named), _lines_of(found.tree)
    is_locked = digest(tree) == entry.digest
    if len(lines & local) < (_LEAST_SHARED_LINES if is_locked else len(lines) / 2):
        return None
    if not is_locked:
        entry = entry._replace(commit=commit, digest=digest(tree), renamed_digest=None)
    return Placed.of(entry, named)


def left_out_by_git(store: Store, fetcher: Fetcher, found: SkillState) -> Tree:
    """Find the locked files that git's ignore rules kept from ever reaching this machine."""
    entry, placed = found.entry, found.placed
    is_new_here = found.state == "modified" and (placed is None or found.is_behind)
    if not (is_new_here and entry and is_tracked(store, found.name)):
        return {}
    with ignoring(*UNAVAILABLE, "policy"):
        locked = contents(locked_tree(store, fetcher, found.name, entry))
        had = locked_tree(store, fetcher, found.name, placed.entry) if placed else {}
        files = contents(found.tree)
        new = (path for path in locked if path not in found.tree and path not in had)
        absent = [path for path in new if files.keys().isdisjoint(parents(path))]
        return {path: locked[path] for path in ignored(store.root / found.name, absent)}
    return {}


def closest(versions: dict[str | None, Tree], local: Tree) -> str | None:
    """Pick, of commits that come newest first, the one whose lines differ least from a folder's.

    Of equals the older wins: too old a base can give a conflict, too new a lost change.
    """
    lines = _lines_of(local)
    return min(reversed(versions), key=lambda commit: len(_lines_of(versions[commit]) ^ lines))


def _lines_of(tree: Tree) -> set[tuple[str, int]]:
    return {
        (path, hash(line))
        for path, node in contents(tree).items()
        for line in node.read().splitlines()
    }


def earlier_versions(
    fetcher: Fetcher, spec: SourceSpec, newest: Source, folder: str
) -> Iterator[Source]:
    """List one folder at each commit that changed it, newest first."""
    commits = fetcher.repository(spec).commits_touching(newest.commit or "", folder, _MOST_VERSIONS)
    # In batches: the version wanted is usually recent, and each fetch is a round trip.
    for start in range(0, len(commits), 10):
        batch = [
            fetcher.folder_at_commit(spec, each, folder) for each in commits[start : start + 10]
        ]
        newest.fetch(node for version in batch for node in version.nodes.values())
        yield from batch
