"""A remote's refs, commits and files, fetched into its mirror only when they are asked for."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec, TypeVar

from skillctl.base import report, userdirs
from skillctl.base.errors import SkillError
from skillctl.formats.source.spec import VERSION_RANGE, SourceSpec
from skillctl.sources.git import errors, process, refs
from skillctl.sources.git.mirror import Mirror

P = ParamSpec("P")
T = TypeVar("T")

_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
_NO_BLOBS = "--filter=blob:none"
# Given each time, since git would otherwise store them in the mirror.
_PARTIAL = ("-c", "remote.origin.promisor=true", "-c", "remote.origin.partialCloneFilter=blob:none")
_ALL_HISTORY = "--depth=2147483647"
_LISTING = "remote-refs"
_EVERY_REF = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def _mending(
    method: Callable[Concatenate["Repository", P], T],
) -> Callable[Concatenate["Repository", P], T]:
    """Run a method again if it failed and mending the mirror may have removed the cause."""

    @wraps(method)
    def mended(self: "Repository", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        if self._busy:
            return method(self, *arguments, **keywords)
        self._busy = True
        try:
            return method(self, *arguments, **keywords)
        except SkillError as error:
            if error.code != "git-failed" or not self.mend():
                raise
            return method(self, *arguments, **keywords)
        finally:
            self._busy = False

    return mended


class Repository(Mirror):
    def __init__(self, spec: SourceSpec, offline: bool) -> None:
        super().__init__(spec, offline)
        self._inventory: dict[str, int] | None = None
        self._resolved: dict[str | None, str] = {}
        self._has_history = False
        self._lost: set[str] = set()
        # What this process relies on, and must fetch again into a rebuilt mirror.
        self._commits: set[str] = set()
        self._blobs: set[str] = set()
        self._busy = self._was_rebuilt = self._has_sound_refs = False

    @property
    @_mending
    def sizes(self) -> dict[str, int]:
        """Every object that is here."""
        if self._inventory is None:
            self._inventory = self.inventory()
        return self._inventory

    def mend(self, unreadable: Sequence[str] = ()) -> bool:
        """After a failure, rebuild the mirror if it is damaged. Says whether to try again."""
        if self._was_rebuilt:
            return False
        had_wrong_files = bool(self.wrong_files())
        with self.updating(needs_network=False):
            if not self.is_sound(self._commits, unreadable):
                self._discard()
            self._inventory = self.inventory()
        if not self._was_rebuilt and self._commits | self._blobs <= self._inventory.keys():
            return had_wrong_files
        # Whether this process or another rebuilt it, once is enough.
        self._was_rebuilt, self._has_history = True, False
        self.fetch_commits(self._commits)
        self.fetch_blobs(self._blobs)
        for ref, commit in self._resolved.items():
            self._remember(ref, commit)
        return True

    def _discard(self) -> None:
        if self.offline:
            raise SkillError(
                "offline", f"{self._label} is damaged", "Run it once without --offline."
            )
        report.debug(f"{self._label} is damaged, and is fetched again")
        self.start_afresh()
        self._was_rebuilt = True

    @cached_property
    def remote_refs(self) -> dict[str, str]:
        """The commit of each branch and tag."""
        with self.updating():
            listing = self.remote("ls-remote", "--heads", "--tags", "origin")
            self._write(self.git_dir / _LISTING, listing)
        return refs.parse(listing)

    @cached_property
    def last_refs(self) -> dict[str, str]:
        """The remote's refs or, offline, what they were when they were last listed."""
        if not self.offline:
            return self.remote_refs
        path = self.git_dir / _LISTING
        return refs.parse(path.read_bytes() if path.is_file() else b"")

    def tag_for(self, ref: str | None, commit: str | None) -> str | None:
        """Name the tag by which a ref chose a commit, if it is a tag or a range."""
        if ref is None or ref in ("HEAD", commit):
            return None
        name = refs.full_name(ref, (n for n, at in self.last_refs.items() if at == commit)) or ""
        return refs.short_name(name) if name.startswith("refs/tags/") else None

    def ref_for(self, ref: str | None, owners: Iterable[str]) -> str | None:
        """Narrow a range that no plain tag fits to the tags of the first owner that has one."""
        if ref is None or not VERSION_RANGE.fullmatch(ref):
            return ref
        for each in (ref, *(refs.range_of(owner, ref) for owner in (*owners, self.name) if owner)):
            if (
                self._read_ref(_remembered_ref(each))
                if self.offline
                else refs.full_name(each, self.remote_refs)
            ):
                return each
        return ref

    @_mending
    def resolve(self, ref: str | None) -> str:
        """Fetch the commit that a ref means now. None is the default branch."""
        if ref not in self._resolved:
            self._resolved[ref] = self._resolve(ref)
            self._commits.add(self._resolved[ref])
        return self._resolved[ref]

    def _resolve(self, ref: str | None) -> str:
        if ref and refs.FULL_COMMIT.fullmatch(ref):
            self.fetch_commits([ref])
            return ref
        remembered = _remembered_ref(ref)
        if self.offline and (commit := self._read_ref(remembered)) and commit in self.sizes:
            return commit
        name = "HEAD" if ref in (None, "HEAD") else refs.full_name(ref or "", self.remote_refs)
        if name == "HEAD":
            with self.updating():
                self._fetch([f"+HEAD:refs/{remembered}"])
                commit = self._read_ref(remembered) or self._commit(f"refs/{remembered}")
        elif name is not None:
            commit = self.remote_refs[name]
            if commit not in self.sizes:
                with self.updating():
                    self._fetch([f"+{name}:refs/fetched"])
                    commit = self._commit("refs/fetched")
        else:
            commit = self._abbreviated(ref or "")
        self._remember(ref, commit)
        return commit

    def _remember(self, ref: str | None, commit: str) -> None:
        with self.updating(needs_network=False):
            self.write_ref(_remembered_ref(ref), commit)
            self.write_ref(f"pins/{commit}", commit)

    def _read_ref(self, name: str) -> str | None:
        path = self.git_dir / "refs" / name
        commit = path.read_text("ascii", "replace").strip() if path.is_file() else ""
        return commit if refs.FULL_COMMIT.fullmatch(commit) else None

    @_mending
    def fetch_commits(self, commits: Collection[str]) -> None:
        missing = sorted(commit for commit in commits if commit not in self.sizes)
        if lost := self._lost.intersection(missing):
            raise refs.unknown(min(lost), self.location, [])
        try:
            if missing:
                with self.updating():
                    self._fetch([f"{commit}:refs/pins/{commit}" for commit in missing])
        except SkillError as error:
            if error.code != "git-failed":
                raise
            # Some servers refuse to be asked for a commit by its id.
            self.fetch_history()
            for commit in missing:
                if commit in self.sizes:
                    self.write_ref(f"pins/{commit}", commit)
            if absent := [commit for commit in missing if commit not in self.sizes]:
                self._lost.update(absent)
                raise refs.unknown(absent[0], self.location, []) from error
        self._commits.update(commits)

    @_mending
    def tags_after(self, commit: str) -> list[str]:
        """List the tags that come after a commit, oldest first."""
        self.fetch_history()
        self.fetch_commits([commit])
        with process.repository_at(self.git_dir, self._label) as repo:
            tags = repo.git.tag(sort="creatordate", contains=commit).split()
        return [tag for tag in tags if self.remote_refs.get(f"refs/tags/{tag}", commit) != commit]

    @_mending
    def is_before(self, commit: str, other: str) -> bool:
        """Whether a commit is an ancestor of another."""
        self.fetch_commits([commit, other])
        with process.repository_at(self.git_dir, self._label) as repo:
            one, two = repo.commit(commit), repo.commit(other)
            # The dates nearly always tell, and the history is a large download.
            if one == two or one.committed_date > two.committed_date:
                return False
            self.fetch_history()
            return repo.is_ancestor(one, two)

    @_mending
    def commits_touching(self, newest: str, folder: str, most: int) -> list[str]:
        self.fetch_history()
        paths = [f":(literal){folder}"] if folder else []
        with process.repository_at(self.git_dir, self._label) as repo:
            return [each.hexsha for each in repo.iter_commits(newest, paths, max_count=most)]

    @_mending
    def listing(self, commit: str, folder: str) -> list[str]:
        """The lines of `git ls-tree` for every file below a folder."""
        paths = [f":(literal){folder}"] if folder else []
        listed = self.local("ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)
        return os.fsdecode(listed).split("\0")[:-1]

    @_mending
    def folder_id(self, commit: str, folder: str) -> str:
        with process.repository_at(self.git_dir, self._label) as repo:
            return str(repo.git.rev_parse(f"{commit}:{folder}"))

    @_mending
    def fetch_history(self) -> None:
        if self._has_history:
            return
        with self.updating():
            self._fetch(["--prune", *_EVERY_REF], _ALL_HISTORY)
        self._has_history = True

    def fetch_blobs(self, blobs: Iterable[str]) -> None:
        wanted = set(blobs)
        self._fetch_blobs(wanted)
        self._blobs |= wanted

    @_mending
    def _fetch_blobs(self, blobs: set[str]) -> None:
        sizes = self.sizes
        missing = {blob for blob in blobs if blob not in sizes}
        if not missing:
            return
        if not self.is_partial:
            raise errors.explain("files are missing", self._label)
        wanted = "".join(f"{blob}\n" for blob in sorted(missing)).encode()
        without_haggling = (*_PARTIAL, "-c", "fetch.negotiationAlgorithm=noop")
        with self.updating():
            try:
                self.remote(
                    *without_haggling, *_FETCH, _NO_BLOBS, "--stdin", "origin", stdin=wanted
                )
            except SkillError as error:
                if error.code != "git-failed":
                    raise
                self.remote(*_PARTIAL, *_FETCH, "--refetch", "--no-filter", "origin", *_EVERY_REF)
        if not missing <= self.sizes.keys():
            raise errors.explain("it did not send all the files", self.location)

    def _commit(self, revision: str) -> str:
        return self.local("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()

    def _abbreviated(self, ref: str) -> str:
        if refs.SHORT_COMMIT.fullmatch(ref):
            self.fetch_history()
            if any(name.startswith(ref) for name in self.sizes):
                return self._commit(ref)
        raise refs.unknown(ref, self.location, self.remote_refs)

    def _fetch(self, refspecs: Sequence[str], depth: str = "--depth=1") -> None:
        """Fetch commits without their files, or whole from a server of plain files.

        Such a server is found out by the depth, which git refuses before it fetches anything.
        """
        try:
            self.remote(*_PARTIAL, *_FETCH, depth, _NO_BLOBS, "origin", *refspecs)
        except SkillError as error:
            if "not support shallow" not in error.message:
                raise
            self.remote(*_FETCH, "origin", *refspecs)

    def remote(self, *arguments: str, stdin: bytes = b"") -> bytes:
        self._inventory = None
        if _NO_BLOBS in arguments and not self._has_sound_refs:
            # At a ref whose commit is missing, a git that does not know GIT_NO_LAZY_FETCH would
            # start fetch within fetch without end. This fails instead, and the mirror is mended.
            if any((self.git_dir / "refs").iterdir()):
                self.local("for-each-ref", "--format=%(objecttype)")
            self._has_sound_refs = True
        return super().remote(*arguments, stdin=stdin)


def _remembered_ref(ref: str | None) -> str:
    """The ref under which the mirror remembers what a ref meant, for use offline."""
    return f"wishes/{userdirs.key_for(ref or 'HEAD')}"
