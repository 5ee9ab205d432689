"""Getting the untouched files of the version that a lock entry describes."""

from contextlib import suppress
from pathlib import Path

from skillctl import userdirs
from skillctl.errors import SkillError
from skillctl.filetree.disk import read_tree
from skillctl.filetree.hashing import digest
from skillctl.filetree.nodes import Tree
from skillctl.filetree.writing import replacing
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.spec import SourceSpec, from_lock
from skillctl.store.layout import Store
from skillctl.store.lockfile import Entry
from skillctl.store.lookup import Found
from skillctl.store.placed import base_key


def spec_of(store: Store, entry: Entry) -> SourceSpec:
    return from_lock(entry.source, entry.ref, entry.commit is not None, store.root.parent)


def locked_tree(store: Store, fetcher: Fetcher, key: str, entry: Entry) -> Tree:
    """Upstream's files, verified by digest, from the nearest place that has them."""
    spec = spec_of(store, entry)
    if entry.commit is not None:
        fetcher.repository(spec).fetch_commits([entry.commit])
        tree = fetcher.at_commit(spec, entry.commit).load(entry.folder).tree
    else:
        tree = kept_tree(store, key, entry) or fetcher.open(spec).source.load(entry.folder).tree
    if digest(tree) != entry.digest:
        raise SkillError(
            "digest-mismatch",
            f"the files at {entry.source} do not match the digest in the lock",
            "Restore the lock with git, or take what is there now with `skillctl update`.",
        )
    return tree


def kept_tree(store: Store, key: str, entry: Entry) -> Tree | None:
    """A source other than git has no history, so its versions are kept as snapshots."""
    from skillctl.store.snapshots import open_snapshot

    for path in (store.path_of(base_key(key)), _cached(entry.digest)):
        with suppress(SkillError, KeyError, OSError):
            if digest(tree := open_snapshot(path)["base"]) == entry.digest:
                return tree
    return None


def cache_download(spec: SourceSpec, tree: Tree) -> None:
    """Lets another checkout on this machine restore a web skill without the network."""
    if spec.kind != "web":
        return
    from skillctl.store.snapshots import Snapshot

    with suppress(OSError):
        path = _cached(digest(tree))
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, durable=False) as file:
            file.writelines(Snapshot({"base": tree}).chunks())


def _cached(tree_digest: str) -> Path:
    return userdirs.cache_dir() / "web" / f"{tree_digest.replace(':', '-')}.tar"


def local_pristine(
    store: Store, fetcher: Fetcher, found: Found, entry: Entry, untouched: str | None
) -> Tree | None:
    """The folder itself if its digest is `untouched`, else upstream's files if they can be had."""
    if digest(local := read_tree(found.folder)) == untouched:
        return local
    with suppress(SkillError):
        return locked_tree(store, fetcher, found.key, entry)
    return None
