"""The latest version of each skill in its source, also if it has moved there."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple

from skillctl.base import report
from skillctl.base.errors import UNAVAILABLE, SkillError, ignoring
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.names import fold
from skillctl.engine.plugin import load_plugin, locked_plugin
from skillctl.engine.upstream.locked import (
    cache_download,
    fetch_versions,
    for_each_repository,
    locked_source,
    locked_tree,
    spec_of,
)
from skillctl.engine.upstream.moved import SourceSkills, has_skill, moved_to, renamed_to
from skillctl.engine.upstream.ranges import Ranges
from skillctl.formats.header import read_header
from skillctl.formats.source.canonical import is_local
from skillctl.formats.source.spec import VERSION_RANGE, SourceSpec, check_ref, is_download
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Fetcher, Opened
from skillctl.sources.git import refs
from skillctl.sources.source import Source
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.state import SkillState
from skillctl.store.store import Store


class Successor(NamedTuple):
    """The skill that another has become in its source."""

    skill: Candidate
    entry: Entry
    tree: Tree
    # Whether only its text says so, and no marketplace.
    is_guess: bool


class Upstream(NamedTuple):
    installed: SkillState
    # "pinned" is on a tag or commit, "gone" has left its source, "unknown" could not be checked.
    state: Literal["current", "pinned", "outdated", "gone", "unknown"]
    # What the lock should say. A current skill too may have another path, ref or tag.
    entry: Entry
    # Upstream's files, when the entry differs in more than its tag.
    tree: Tree | None = None
    newer_tags: Sequence[str] = ()
    error: SkillError | None = None
    # For a skill that is gone, and for the update that takes it there.
    successor: Successor | None = None
    # The name that the update gives it, if that is another.
    new_name: str | None = None
    # The locked version's tag, also if an older lock does not record it.
    locked_tag: str | None = None

    @property
    def locked(self) -> Entry | None:
        entry = self.installed.entry
        return entry and entry._replace(tag=self.locked_tag or entry.tag)


class UpstreamChecker:
    def __init__(self, store: Store, fetcher: Fetcher, to: str | None = None) -> None:
        self._store, self._fetcher = store, fetcher
        self._to = check_ref(to.removeprefix("#")) if to else None
        self._skills_in = cache(SourceSkills)
        self._ranges = Ranges(store, fetcher)
        self._goes_back = cache(self._warn_of_going_back)

    def check(
        self, skill_states: list[SkillState], named: Sequence[str] | None = None
    ) -> list[Upstream]:
        """Ask each skill's source what it holds.

        A deleted zip fails only a skill that was `named`.
        """
        locked = [(each, each.entry) for each in skill_states if each.entry]
        for_each_repository(self._store, self._fetcher, (e for _, e in locked), self._prefetch)
        results = []
        for done, (installed, entry) in enumerate(locked):
            report.progress("Comparing with upstream", done, len(locked))
            try:
                results.append(self._check(installed, entry))
            except SkillError as error:
                is_excused = named is not None and fold(installed.name) not in map(fold, named)
                is_file = is_local(entry.source) and is_download(entry.source)
                if is_excused and is_file and error.code == "source-not-found":
                    message = f"{entry.source} is gone, so {installed.name} stays as it is"
                    update = command("update", installed.name, source="SOURCE")
                    report.warn("gone-upstream", f"{message}; {update} gives it another source")
                    results.append(Upstream(installed, "unknown", entry))
                else:
                    results.append(Upstream(installed, "unknown", entry, error=error))
        return results

    def _prefetch(self, spec: SourceSpec, entries: list[Entry]) -> None:
        versions = []
        for entry in entries:
            commit = self._commit_now(spec, entry)
            if commit != entry.commit or self._ranges.may_step(entry.ref):
                versions += [entry, entry._replace(commit=commit)]
        if versions:
            fetch_versions(self._fetcher, spec, versions)

    def _wanted_ref(self, entry: Entry) -> str | None:
        return None if self._to == "HEAD" else self._to or entry.ref

    def _is_pinned(self, spec: SourceSpec, entry: Entry) -> bool:
        if self._to or entry.ref is None or VERSION_RANGE.fullmatch(entry.ref):
            return False
        name = refs.full_name(entry.ref, self._fetcher.repository(spec).remote_refs)
        return name.startswith("refs/tags/") if name else (entry.commit or "").startswith(entry.ref)

    def _commit_now(self, spec: SourceSpec, entry: Entry) -> str | None:
        if self._is_pinned(spec, entry):
            return entry.commit
        ref = self._ref_in_remote(spec, entry, self._wanted_ref(entry))
        return self._fetcher.repository(spec).resolve(ref)

    def _tag_of(
        self, spec: SourceSpec, entry: Entry, ref: str | None, commit: str | None
    ) -> str | None:
        return self._fetcher.repository(spec).tag_for(self._ref_in_remote(spec, entry, ref), commit)

    def _ref_in_remote(self, spec: SourceSpec, entry: Entry, ref: str | None) -> str | None:
        """Give the ref to resolve. A range may be over tags that are named for the skill."""
        if not VERSION_RANGE.fullmatch(ref or ""):
            return ref
        repository = self._fetcher.repository(spec)
        tagged = refs.tag_owners(repository.remote_refs, entry.commit)
        return repository.ref_for(ref, [*reversed(entry.folder.split("/")), *tagged])

    def _check(self, installed: SkillState, entry: Entry) -> Upstream:
        spec = spec_of(self._store, entry)
        if entry.commit is None:
            if self._to:
                message = f"{entry.source} is not a git source, so it has no refs"
                raise SkillError("invalid-source", message, "Update it without --to.")
            if entry.ref and spec.kind == "web":
                # A marketplace pinned this download to its digest.
                return Upstream(installed, "pinned", entry)
            # A package's ref is the version that is installed now.
            now = spec._replace(ref=None) if spec.kind == "package" else spec
            spec, source = self._fetcher.open(now)
            if source.still_holds(entry.folder, entry.digest, installed.tree):
                return Upstream(installed, "current", entry)
            return self._compare(installed, entry, entry._replace(ref=spec.ref), source)
        ref, commit = self._wanted_ref(entry), self._commit_now(spec, entry)
        was = entry.tag or self._tag_of(spec, entry, entry.ref, entry.commit)
        spec, is_pinned = spec._replace(tag=was), self._is_pinned(spec, entry)
        tag = was if is_pinned else self._tag_of(spec, entry, ref, commit)
        newer = self._newer_tags(spec, entry, tag, is_pinned)
        wanted = entry._replace(ref=ref, commit=commit, tag=tag)
        if self._ranges.may_step(ref):
            wanted = self._unrevoked(installed, entry, wanted)
        if (wanted.ref, wanted.commit) == (entry.ref, entry.commit):
            result = Upstream(installed, "pinned" if is_pinned else "current", wanted)
        else:
            source = self._fetcher.at_commit(spec, wanted.commit or "")
            result = self._compare(installed, entry, wanted, source)
            # That a range steps over a revoked version has been said.
            if (self._to or tag) and wanted.commit == commit:
                self._goes_back(spec, entry.commit, tag or ref, commit)
        return result._replace(newer_tags=newer, locked_tag=was)

    def _unrevoked(self, installed: SkillState, entry: Entry, wanted: Entry) -> Entry:
        def load(opened: Opened) -> tuple[Entry, Tree] | None:
            found = self._located(installed, entry, wanted, opened.source)
            return found and self._load(opened.source, found)

        spec = spec_of(self._store, wanted)
        newest = Opened(spec, self._fetcher.at_commit(spec, wanted.commit or ""))
        best = self._ranges.best(installed.name, newest, load) or newest
        return wanted._replace(commit=best.source.commit, tag=best.spec.tag)

    def _warn_of_going_back(
        self, spec: SourceSpec, locked: str, name: str | None, commit: str
    ) -> bool:
        with ignoring(*UNAVAILABLE):
            if self._fetcher.repository(spec).is_before(commit, locked):
                earlier, later = name or "the default branch", spec.tag or locked[:7]
                message = f"{earlier} comes before {later} in the history of {spec.location}"
                report.warn("goes-back", f"{message}, so it is a step back")
                return True
        return False

    def _newer_tags(
        self, spec: SourceSpec, entry: Entry, tag: str | None, is_pinned: bool
    ) -> list[str]:
        if self._to or not (
            entry.commit and (is_pinned or VERSION_RANGE.fullmatch(entry.ref or ""))
        ):
            return []
        repository = self._fetcher.repository(spec)
        if not (tag and refs.is_release(tag)):
            return repository.tags_after(entry.commit)
        tags, commits = refs.newer_tags(tag, repository.remote_refs), repository.remote_refs
        # A project may have started its numbers afresh.
        while tags and self._goes_back(
            spec, entry.commit, tags[-1], commits[f"refs/tags/{tags[-1]}"]
        ):
            tags.pop()
        return tags

    def _located(
        self, installed: SkillState, entry: Entry, wanted: Entry, source: Source
    ) -> Entry | None:
        """Give `wanted` the path that the skill has in this source, if it is still there."""
        if entry.plugin:
            return wanted if locked_plugin(source, entry) else None
        if has_skill(source, entry.folder):
            return wanted
        old, before = self._locked(installed, entry) or {}, self._before(entry)
        moved = moved_to(installed.name, entry, old, before, self._skills_in(source))
        return wanted._replace(path=moved.path) if moved else None

    def _compare(
        self, installed: SkillState, entry: Entry, wanted: Entry, source: Source
    ) -> Upstream:
        if (found := self._located(installed, entry, wanted, source)) is None:
            successor = None if entry.plugin else self._successor(installed, entry, wanted, source)
            return Upstream(installed, "gone", entry, successor=successor)
        wanted, tree = self._load(source, found)
        spec = spec_of(self._store, entry)
        if wanted.digest != entry.digest or self._differs_beyond_digest(installed, entry, tree):
            # A version whose header cannot be read is an error, and no update.
            if not entry.plugin:
                read_header(tree)
            source.refuse_pointers(tree)
            cache_download(spec, tree)
            return Upstream(installed, "outdated", wanted, tree)
        # After a forced push, the locked commit may be gone for good.
        is_lost = bool(entry.commit) and entry.commit not in self._fetcher.repository(spec).sizes
        if is_lost or (wanted.path, wanted.ref) != (entry.path, entry.ref):
            return Upstream(installed, "current", wanted, tree)
        # A branch's commit stays, or every push would rewrite the lock.
        return Upstream(installed, "current", wanted if wanted.tag else entry)

    def _differs_beyond_digest(self, installed: SkillState, entry: Entry, new: Tree) -> bool:
        """Compare what the digest is blind to: executable bits and, for git, line ends."""
        old = self._locked(installed, entry)
        if not old:
            return False
        if _executables(old) != _executables(new):
            return True
        return entry.commit is not None and fingerprint(old) != fingerprint(new)

    def _load(self, source: Source, wanted: Entry) -> tuple[Entry, Tree]:
        if wanted.plugin and (plugin := locked_plugin(source, wanted)):
            wanted, (tree, _) = load_plugin(source, plugin, wanted)
            return wanted._replace(digest=digest(tree)), tree
        tree = source.load(wanted.folder, wanted.digest).tree
        if wanted.bundled:
            from skillctl.engine.bundle import bundle
            from skillctl.engine.resolve.siblings import Siblings, SkillLocation

            # Afresh, since the new version may point to other files.
            location = SkillLocation(spec_of(self._store, wanted), Siblings(source), wanted.folder)
            made = bundle(location, tree)
            tree, wanted = made.tree, made.recorded_in(wanted)
        return wanted._replace(digest=digest(tree)), tree

    def _locked(self, installed: SkillState, entry: Entry) -> Tree | None:
        with ignoring(*UNAVAILABLE, "policy"):
            return locked_tree(self._store, self._fetcher, installed.name, entry)
        return None

    def _before(self, entry: Entry) -> SourceSkills | None:
        """The source as it was at the locked commit, if it has one that can still be had."""
        with ignoring(*UNAVAILABLE, "policy"):
            if entry.commit:
                return self._skills_in(locked_source(self._store, self._fetcher, entry))
        return None

    @cached_property
    def _locked_paths(self) -> set[tuple[str, str]]:
        return {
            (each.source, each.path) for each in read_lock(self._store.root / LOCK).skills.values()
        }

    def _successor(
        self, installed: SkillState, entry: Entry, wanted: Entry, source: Source
    ) -> Successor | None:
        old = self._locked(installed, entry)
        if old is None:
            return None
        skill, is_guess = renamed_to(
            entry, old, self._before(entry), self._skills_in(source), self._locked_paths
        )
        if skill is None:
            return None
        wanted, tree = self._load(source, wanted._replace(path=skill.path))
        source.refuse_pointers(tree)
        cache_download(spec_of(self._store, entry), tree)
        return Successor(skill, wanted, tree, is_guess)


def _executables(tree: Tree) -> set[str]:
    return {path for path, node in tree.items() if node.executable}
