"""Fetching the version of a skill that a lock entry names."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from skillctl.base import report, userdirs
from skillctl.base.errors import UNAVAILABLE, SkillError, ignoring
from skillctl.base.filetree.delete import own_place, replacing
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import Tree, outermost
from skillctl.base.hints import command
from skillctl.formats.set_name import with_name
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import SourceSpec, spell_pick
from skillctl.formats.source.syntax import from_lock
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.source import Source
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, Lock, read_lock
from skillctl.store.lookup import Found
from skillctl.store.records import base_key
from skillctl.store.state import SkillState
from skillctl.store.store import Store
from skillctl.store.transaction.plan import PendingEntry, Plan

_AT_ONCE = 8


def spec_of(store: Store, entry: Entry) -> SourceSpec:
    spec = from_lock(entry.source, entry.ref, entry.commit is not None, store.root.parent)
    return spec._replace(tag=entry.tag)


def tag_of(store: Store, fetcher: Fetcher, entry: Entry | None) -> str | None:
    """Name a locked commit by a tag of its source, if it has one."""
    from skillctl.sources.git import refs

    with ignoring(*UNAVAILABLE):
        if entry and entry.commit:
            repository = fetcher.repository(spec_of(store, entry))
            owners = [*entry.folder.split("/"), entry.folder, repository.name]
            return entry.tag or refs.tag_at(entry.commit, repository.remote_refs, owners)
    return None


def locked_tree(store: Store, fetcher: Fetcher, key: str, entry: Entry) -> Tree:
    """Get upstream's files, verified by digest, from the nearest place that has them."""
    spec = spec_of(store, entry)
    if entry.commit is not None:
        tree = _from_git(fetcher, spec, entry, entry.commit)
    else:
        if snapshot := _from_snapshot(store, key, entry):
            return snapshot
        tree = _from_non_git(fetcher.open(spec).source, entry)
        cache_download(spec, tree)
    if digest(tree) != entry.digest:
        way = command("update" if entry.commit is None else "install SOURCE --force")
        raise SkillError(
            "digest-mismatch",
            f"the files at {entry.source} do not match the digest in the lock",
            f"Restore the lock with git, or take what is there now with {way}.",
        )
    return tree


def _from_non_git(source: Source, entry: Entry) -> Tree:
    """Load a locked version that is not in git. A site may keep it after replacing it."""
    try:
        tree = _load(source, entry)
    except SkillError:
        if earlier := source.earlier(entry.digest):
            return earlier
        raise
    if digest(tree) == entry.digest:
        return tree
    return source.earlier(entry.digest) or tree


def _from_git(fetcher: Fetcher, spec: SourceSpec, entry: Entry, commit: str) -> Tree:
    """Load a locked version from git. If a forced push took its commit, the files may remain."""
    try:
        fetcher.repository(spec).fetch_commits([commit])
    except SkillError as error:
        if error.code != "ref-not-found":
            raise
        with ignoring(*UNAVAILABLE):
            if digest(tree := _load(fetcher.open(spec).source, entry)) == entry.digest:
                return tree
        hint = f"Its history may have been rewritten; {command('update')} locks what is there now."
        raise SkillError(error.code, error.message, hint) from error
    return _load(fetcher.at_commit(spec, commit), entry)


def _load(source: Source, entry: Entry) -> Tree:
    if entry.plugin:
        from skillctl.engine.plugin import load_plugin, locked_plugin

        if (plugin := locked_plugin(source, entry)) is None:
            message = f"{entry.source} has no plugin in '{entry.path}'"
            raise SkillError("not-found", message, "Restore the lock with git.")
        return load_plugin(source, plugin, entry)[1].tree
    tree = source.load(entry.folder, entry.unbundled.get(entry.digest, entry.digest)).tree
    if not entry.bundled:
        return tree
    from skillctl.engine.bundle import assemble

    return assemble(source, entry.folder, tree, entry.bundled, entry.bundle_rules)


def locked_source(store: Store, fetcher: Fetcher, entry: Entry) -> Source:
    """The whole source of a skill: at the locked commit, or as it is now if it has no commits."""
    spec = spec_of(store, entry)
    if entry.commit is None:
        return fetcher.open(spec).source
    fetcher.repository(spec).fetch_commits([entry.commit])
    return fetcher.at_commit(spec, entry.commit)


def _from_snapshot(store: Store, key: str, entry: Entry) -> Tree | None:
    """Find the snapshot of a version that is not from git, and so has no history to read."""
    from skillctl.store.snapshots import open_snapshot

    for path in (store.path_of(base_key(key)), _cached(entry.digest)):
        with ignoring("invalid-snapshot", "not-a-file"), suppress(KeyError, OSError):
            if digest(tree := open_snapshot(path)["base"]) in (entry.digest, entry.renamed_digest):
                return tree
    return None


def cache_download(spec: SourceSpec, tree: Tree) -> None:
    """Cache a web skill, so that another checkout can restore it without the network."""
    if spec.kind != "web":
        return
    from skillctl.store.snapshots import Snapshot

    with suppress(OSError):
        path = _cached(digest(tree))
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, own_place, durable=False) as file:
            file.writelines(Snapshot(tree).chunks())


def _cached(tree_digest: str) -> Path:
    return userdirs.cache_dir() / "web" / f"{tree_digest.replace(':', '-')}.tar"


def local_pristine(
    store: Store, fetcher: Fetcher, found: Found, entry: Entry, untouched: str | None
) -> Tree | None:
    """The folder itself if its digest is `untouched`, else upstream's files if they can be had."""
    if digest(local := read_tree(found.folder)) == untouched:
        return local
    with ignoring(*UNAVAILABLE, "policy"):
        return locked_tree(store, fetcher, found.key, entry)
    return None


def as_named(tree: Tree, name: str, entry: Entry) -> Tree:
    """Upstream's files as they stand in the store. A rename is not an edit."""
    return with_name(tree, name) if entry.renamed else tree


def locked_version(store: Store, fetcher: Fetcher, installed: SkillState) -> PendingEntry:
    name, entry = installed.name, installed.entry
    if entry is None:
        assert installed.placed is not None
        entry = installed.placed.entry
    tree = locked_tree(store, fetcher, name, entry)
    return PendingEntry(entry, tree, as_named(tree, name, entry), records_in_lock=False)


def restore(
    plan: Plan, found: SkillState, pending: PendingEntry, files: Tree | None = None
) -> None:
    """Make a skill's folder the locked version, or `files` that are based on it."""
    if not found.tree and plan.exists(found.name):
        # Another sync was quicker.
        return
    content = found.keeping_caches(files or pending.pristine)
    plan.put_skill(found.name, content, pending, before=found.whole)


def retag(plan: Plan, found: SkillState, entry: Entry) -> None:
    """Record the tag that a skill's files are at now. They are the same, so nothing arrives."""
    plan.lock.skills[found.name] = entry
    if (placed := plan.placed.get(found.name)) and placed.entry == found.entry:
        plan.placed[found.name] = placed._replace(entry=entry)
    plan.names.append(found.name)


def retire(plan: Plan, found: SkillState) -> None:
    """Remove an unedited skill that nobody asked by name to remove."""
    plan.remove_skill(found.name, fingerprint(found.whole) if found.tree else None)
    plan.names.append(found.name)
    if found.caches:
        caches = report.some(outermost(found.caches))
        report.warn(
            "left-out", f"{caches} went with {found.name}; {command('undo')} brings it back"
        )


def heir_of(lock: Lock, found: SkillState) -> str | None:
    """Give the name that a skill which has left the lock has there after a teammate's rename."""
    if found.entry or not found.placed:
        return None
    old = found.placed.entry
    at_path = (n for n, each in lock.skills.items() if old.path in (each.path, each.former_path))
    return next(
        (name for name in at_path if same_source(lock.skills[name].source, old.source)), None
    )


def way_on(store: Store, found: SkillState) -> str:
    """Say what to do with an edited skill that has left the lock."""
    lock, name = read_lock(store.root / LOCK), found.name
    if heir := heir_of(lock, found):
        entry = lock.skills[heir]
        update = command("update", name, source=spell_pick(spec_of(store, entry), entry.path))
        return f"It is {heir} there; {update} carries them over."
    return f"{command('diff', name)} shows them; {command('archive', name)} puts it away."


def check_unmoved(plan: Plan, installed: SkillState) -> None:
    """Fail if a skill's lock entry has changed since its files were fetched."""
    if plan.lock.skills.get(installed.name) != installed.entry:
        message = f"the lock entry of {installed.name} changed while skillctl was working"
        raise SkillError("changed-meanwhile", message, "Retry.")


def for_each_repository(
    store: Store,
    fetcher: Fetcher,
    entries: Iterable[Entry],
    work: Callable[[SourceSpec, list[Entry]], None],
) -> None:
    """Do some work for each repository, several at once.

    It is only a head start: whatever fails here is met again, and reported, skill by skill.
    """
    groups: dict[str, tuple[SourceSpec, list[Entry]]] = {}
    for entry in entries:
        with ignoring(*UNAVAILABLE, "policy"):
            if entry.commit is not None:
                spec = spec_of(store, entry)
                # Made here, since the threads must not race to make it.
                fetcher.repository(spec)
                groups.setdefault(spec.address, (spec, []))[1].append(entry)

    def attempt(group: tuple[SourceSpec, list[Entry]]) -> None:
        try:
            work(*group)
        except SkillError as error:
            report.debug(f"no head start: {error}")

    if len(groups) < 2:
        for group in groups.values():
            attempt(group)
        return
    from concurrent.futures import ThreadPoolExecutor

    from skillctl.sources.git.process import stop_all

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            list(pool.map(report.heard_here(attempt), groups.values()))
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            for spec, _ in groups.values():
                fetcher.repository(spec).give_up(SkillError("interrupted", "interrupted"))
            stop_all()
            raise


def fetch_versions(fetcher: Fetcher, spec: SourceSpec, entries: list[Entry]) -> None:
    """Fetch the versions that entries lock: once for the commits, and once for the files."""
    fetcher.repository(spec).fetch_commits({entry.commit for entry in entries if entry.commit})
    sources = [
        (fetcher.at_commit(spec, each.commit), each.folder) for each in entries if each.commit
    ]
    # They share one repository, so any of them can fetch for all.
    first, _ = sources[0]
    first.fetch(node for source, folder in sources for _, node in source.below(folder))


def prefetch_locked(store: Store, fetcher: Fetcher, entries: Iterable[Entry]) -> None:
    for_each_repository(store, fetcher, entries, partial(fetch_versions, fetcher))
