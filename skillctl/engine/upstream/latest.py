"""The latest version of each skill in its source, also if it has moved there."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command
from skillctl.base.names import fold
from skillctl.engine.upstream.locked import (
    cache_download,
    fetch_versions,
    for_each_repository,
    locked_source,
    locked_tree,
    spec_of,
)
from skillctl.engine.upstream.moved import SourceSkills, has_skill, new_home, new_name
from skillctl.formats.header import read_header
from skillctl.formats.source.canonical import is_local, same_source
from skillctl.formats.source.spec import VERSION_RANGE, SourceSpec, check_ref, is_download
from skillctl.sources.discovery import Candidate
from skillctl.sources.fetcher import Fetcher
from skillctl.sources.git import refs
from skillctl.sources.source import Source
from skillctl.store.layout import LOCK
from skillctl.store.lockfile import Entry, read_lock
from skillctl.store.state import SkillState
from skillctl.store.store import Store

if TYPE_CHECKING:
    from skillctl.sources.git.repository import Repository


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
    # What the lock should say. It differs for a current skill too, if that moved or changed ref.
    entry: Entry
    # Upstream's files, when the entry differs.
    tree: Tree | None = None
    newer_tags: Sequence[str] = ()
    error: SkillError | None = None
    # For a skill that is gone, and for the update that takes it there.
    successor: Successor | None = None


class UpstreamChecker:
    def __init__(self, store: Store, fetcher: Fetcher, to: str | None = None) -> None:
        self._store, self._fetcher = store, fetcher
        self._to = to and check_ref(to.removeprefix("#"))
        self._skills_in = cache(SourceSkills)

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
                if is_excused and self._is_deleted_file(entry, error):
                    self._note_deleted_file(installed.name, entry)
                    results.append(Upstream(installed, "unknown", entry))
                else:
                    results.append(Upstream(installed, "unknown", entry, error=error))
        return results

    def _is_deleted_file(self, entry: Entry, error: SkillError) -> bool:
        is_file = is_local(entry.source) and is_download(entry.source)
        return is_file and error.code == "source-not-found"

    def _note_deleted_file(self, name: str, entry: Entry) -> None:
        remedy = f"{command('update', name, source='SOURCE')} gives it another source"
        report.warn("gone-upstream", f"{entry.source} is gone, so {name} stays as it is; {remedy}")

    def _prefetch(self, spec: SourceSpec, entries: list[Entry]) -> None:
        pairs = [(old, old._replace(commit=self._commit_now(spec, old))) for old in entries]
        if versions := [each for pair in pairs if pair[0] != pair[1] for each in pair]:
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
        return self._fetcher.repository(spec).resolve(self._ref_in_remote(spec, entry))

    def _ref_in_remote(self, spec: SourceSpec, entry: Entry) -> str | None:
        """Give the ref to resolve. A range may be over tags that are named for the skill."""
        repository, ref = self._fetcher.repository(spec), self._wanted_ref(entry)
        if not VERSION_RANGE.fullmatch(ref or ""):
            return ref
        tagged = refs.tag_owners(repository.remote_refs, entry.commit)
        return repository.ref_for(ref, [*entry.folder.split("/")[::-1], *tagged])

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
        wanted = entry._replace(ref=self._wanted_ref(entry), commit=self._commit_now(spec, entry))
        if wanted == entry:
            result = Upstream(
                installed, "pinned" if self._is_pinned(spec, entry) else "current", entry
            )
        else:
            source = self._fetcher.at_commit(spec, wanted.commit or "")
            result = self._compare(installed, entry, wanted, source)
        return result._replace(newer_tags=self._newer_tags(spec, entry, result.state == "pinned"))

    def _newer_tags(self, spec: SourceSpec, entry: Entry, is_pinned: bool) -> list[str]:
        if self._to or not (entry.ref and (is_pinned or VERSION_RANGE.fullmatch(entry.ref))):
            return []
        repository = self._fetcher.repository(spec)
        ref = self._ref_in_remote(spec, entry) or ""
        tag = refs.short_name(refs.full_name(ref, repository.remote_refs) or "")
        if refs.is_release(tag):
            return refs.newer_tags(tag, repository.remote_refs)
        return repository.tags_after(entry.commit or "")

    def _compare(
        self, installed: SkillState, entry: Entry, wanted: Entry, source: Source
    ) -> Upstream:
        if not has_skill(source, entry.folder):
            moved = self._new_home(installed, entry, source)
            if moved is None:
                successor = self._successor(installed, entry, wanted, source)
                return Upstream(installed, "gone", entry, successor=successor)
            wanted = wanted._replace(path=moved.path)
        wanted, tree = self._load(source, wanted)
        old = self._locked(installed, entry) if wanted.digest == entry.digest else None
        if wanted.digest != entry.digest or (
            old and _unseen_by_digest(old, entry) != _unseen_by_digest(tree, entry)
        ):
            read_header(tree)
            cache_download(spec_of(self._store, entry), tree)
            return Upstream(installed, "outdated", wanted, tree)
        # After a forced push, the locked commit may be gone for good.
        is_lost = entry.commit and entry.commit not in self._repository(entry).sizes
        if is_lost or (wanted.path, wanted.ref) != (entry.path, entry.ref):
            return Upstream(installed, "current", wanted, tree)
        return Upstream(installed, "current", entry)

    def _load(self, source: Source, wanted: Entry) -> tuple[Entry, Tree]:
        tree = source.load(wanted.folder, wanted.digest).tree
        if wanted.bundled:
            tree, wanted = self._bundled(source, tree, wanted)
        return wanted._replace(digest=digest(tree)), tree

    def _bundled(self, source: Source, tree: Tree, wanted: Entry) -> tuple[Tree, Entry]:
        """Bundle it afresh, since the new version may point to other files."""
        from skillctl.engine.bundle import bundle
        from skillctl.engine.resolve.siblings import Siblings, SkillLocation

        made = bundle(
            SkillLocation(spec_of(self._store, wanted), Siblings(source), wanted.folder), tree
        )
        return made.tree, made.recorded_in(wanted)

    def _repository(self, entry: Entry) -> "Repository":
        return self._fetcher.repository(spec_of(self._store, entry))

    def _locked(self, installed: SkillState, entry: Entry) -> Tree | None:
        with suppress(SkillError):
            return locked_tree(self._store, self._fetcher, installed.name, entry)
        return None

    def _before(self, entry: Entry) -> SourceSkills | None:
        """The source as it was at the locked commit, if it has one that can still be had."""
        with suppress(SkillError):
            if entry.commit:
                return self._skills_in(locked_source(self._store, self._fetcher, entry))
        return None

    def _new_home(self, installed: SkillState, entry: Entry, source: Source) -> Candidate | None:
        old, before = self._locked(installed, entry) or {}, self._before(entry)
        old_source = before.source.nodes if before else {}
        return new_home(installed.name, entry, old, old_source, self._skills_in(source).candidates)

    def _successor(
        self, installed: SkillState, entry: Entry, wanted: Entry, source: Source
    ) -> Successor | None:
        old = self._locked(installed, entry)
        if old is None:
            return None
        entries = read_lock(self._store.root / LOCK).skills.values()
        locked = {each.path for each in entries if same_source(each.source, entry.source)}
        heir, is_guess = new_name(entry, old, self._before(entry), self._skills_in(source), locked)
        if heir is None:
            return None
        wanted, tree = self._load(source, wanted._replace(path=heir.path))
        cache_download(spec_of(self._store, entry), tree)
        return Successor(heir, wanted, tree, is_guess)


def _unseen_by_digest(tree: Tree, entry: Entry) -> object:
    """Give what the digest is blind to: modes and, for git, line ends."""
    programs = {path for path, node in tree.items() if node.executable}
    return programs, entry.commit and fingerprint(tree)
