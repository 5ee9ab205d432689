"""Edited folders that this machine has no record of: fresh from a clone, or with .skillctl lost."""

from contextlib import suppress

from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashing import contents, digest, fingerprint
from skillctl.base.filetree.nodes import Tree, parents
from skillctl.engine.closest import earlier_versions, lines_of
from skillctl.engine.pristine import as_named, locked_tree, spec_of
from skillctl.engine.projectgit import ignored, is_tracked
from skillctl.sources.fetcher import Fetcher
from skillctl.store.layout import Store
from skillctl.store.placed import Placed
from skillctl.store.state import Standing

# With fewer lines in common, a folder may be the user's own skill of the same name.
_LEAST_SHARED_LINES = 7


def with_likely_base(store: Store, fetcher: Fetcher, found: Standing) -> Standing:
    """Take the closest upstream version for what was placed. One that git tracks needs none."""
    entry = found.entry
    is_in_doubt = found.state == "modified" and found.placed is None and len(found.tree) > 1
    if (
        not (is_in_doubt and entry and entry.commit)
        or entry.bundled
        or is_tracked(store, found.name)
    ):
        return found
    with suppress(SkillError):
        spec, local, best = spec_of(store, entry), lines_of(found.tree), None
        fetcher.repository(spec).fetch_commits([entry.commit])
        for version in earlier_versions(
            fetcher, spec, fetcher.at_commit(spec, entry.commit), entry.folder
        ):
            if any(version.below(entry.folder)):
                tree = version.load(entry.folder).tree
                lines = lines_of(as_named(tree, found.name, entry))
                # Of equals the older wins: too new a base would lose one of upstream's changes.
                if best is None or len(lines ^ local) <= len(best[0] ^ local):
                    best = (lines, version.commit, tree)
        if best is not None:
            lines, commit, tree = best
            is_locked = digest(tree) == entry.digest
            if len(lines & local) >= (_LEAST_SHARED_LINES if is_locked else len(lines) / 2):
                base = (
                    entry
                    if is_locked
                    else entry._replace(commit=commit, digest=digest(tree), renamed_digest=None)
                )
                named = as_named(tree, found.name, entry)
                return found._replace(placed=Placed(base, digest(named), fingerprint(named)))
    return found


def left_out_by_git(store: Store, fetcher: Fetcher, found: Standing) -> Tree:
    """Find the locked files that git's ignore rules kept from ever reaching this machine."""
    entry, placed = found.entry, found.placed
    is_new_here = found.state == "modified" and (placed is None or found.is_behind)
    if not (is_new_here and entry and is_tracked(store, found.name)):
        return {}
    with suppress(SkillError):
        locked = contents(locked_tree(store, fetcher, found.name, entry))
        had = locked_tree(store, fetcher, found.name, placed.entry) if placed else {}
        files = contents(found.tree)
        absent = [
            p
            for p in locked
            if p not in found.tree and p not in had and files.keys().isdisjoint(parents(p))
        ]
        return {path: locked[path] for path in ignored(store.root / found.name, absent)}
    return {}
