"""A remote's refs, commits and files, fetched into its mirror only when they are asked for."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from skillctl.base import userdirs
from skillctl.base.errors import SkillError
from skillctl.formats.sourcespec import SourceSpec
from skillctl.sources.git import failures, refs
from skillctl.sources.git.mirror import Mirror

_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
_NO_BLOBS = "--filter=blob:none"
_ALL_HISTORY = "--depth=2147483647"
_EVERY_REF = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class Repository(Mirror):
    def __init__(self, spec: SourceSpec, offline: bool) -> None:
        super().__init__(spec, offline)
        self._inventory: dict[str, int] | None = None
        self._resolved: dict[str | None, str] = {}
        self._has_history = False
        self._lost: set[str] = set()

    @property
    def sizes(self) -> dict[str, int]:
        """Every object that is here. Asking for one that is not would make git fetch it alone."""
        if self._inventory is None:
            if not self.git_dir.exists():
                return {}
            form = "--batch-check=%(objectname) %(objectsize)"
            listing = (
                self.local("cat-file", "--batch-all-objects", "--unordered", form).decode().split()
            )
            self._inventory = dict(zip(listing[::2], map(int, listing[1::2]), strict=True))
        return self._inventory

    @cached_property
    def remote_refs(self) -> dict[str, str]:
        """The commit of each branch and tag."""
        with self.updating():
            listing = self.remote("ls-remote", "--heads", "--tags", "origin")
        pairs = (line.split("\t") for line in listing.decode(errors="replace").splitlines())
        # A tag's peeled line follows the tag's own, and so wins.
        return {name.removesuffix("^{}"): commit for commit, name in pairs}

    def resolve(self, ref: str | None) -> str:
        """The commit that a ref means now, fetched. None is the default branch."""
        if ref not in self._resolved:
            self._resolved[ref] = self._resolve(ref)
        return self._resolved[ref]

    def _resolve(self, ref: str | None) -> str:
        if ref and refs.FULL_COMMIT.fullmatch(ref):
            self.fetch_commits([ref])
            return ref
        remembered = self.git_dir / "refs" / "wishes" / userdirs.key_for(ref or "HEAD")
        if self.offline and remembered.exists():
            return remembered.read_text().strip()
        name = "HEAD" if ref in (None, "HEAD") else refs.full_name(ref or "", self.remote_refs)
        if name == "HEAD":
            with self.updating():
                self._fetch_shallow([f"+HEAD:refs/wishes/{remembered.name}"])
                commit = (
                    remembered.read_text().strip()
                    if remembered.exists()
                    else self._commit(f"refs/wishes/{remembered.name}")
                )
        elif name is not None:
            commit = self.remote_refs[name]
            if commit not in self.sizes:
                with self.updating():
                    self._fetch_shallow([f"+{name}:refs/fetched"])
                    commit = self._commit("refs/fetched")
        else:
            commit = self._abbreviated(ref or "")
        with self.updating(needs_network=False):
            self.write_ref(f"wishes/{remembered.name}", commit)
            self.write_ref(f"pins/{commit}", commit)
        return commit

    def fetch_commits(self, commits: Iterable[str]) -> None:
        missing = sorted({commit for commit in commits if commit not in self.sizes})
        if lost := self._lost.intersection(missing):
            raise refs.unknown(min(lost), self.location, [])
        if not missing:
            return
        try:
            with self.updating():
                self._fetch_shallow([f"{commit}:refs/pins/{commit}" for commit in missing])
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

    def tags_after(self, commit: str) -> list[str]:
        """Oldest first."""
        self.fetch_history()
        self.fetch_commits([commit])
        tags = self.local("tag", "--sort=creatordate", "--contains", commit).decode().split()
        return [tag for tag in tags if self.remote_refs.get(f"refs/tags/{tag}", commit) != commit]

    def commits_touching(self, newest: str, folder: str, most: int) -> list[str]:
        self.fetch_history()
        paths = [f":(literal){folder}"] if folder else []
        return self.local("rev-list", f"--max-count={most}", newest, "--", *paths).decode().split()

    def folder_id(self, commit: str, folder: str) -> str:
        return self.local("rev-parse", f"{commit}:{folder}").decode().strip()

    def fetch_history(self) -> None:
        if self._has_history:
            return
        with self.updating():
            deepen = [_ALL_HISTORY] if (self.git_dir / "shallow").exists() else []
            self.remote(*_FETCH, "--prune", *deepen, _NO_BLOBS, "origin", *_EVERY_REF)
        self._has_history = True

    def fetch_blobs(self, blobs: Iterable[str]) -> None:
        missing = {blob for blob in blobs if blob not in self.sizes}
        if not missing:
            return
        wanted = "".join(f"{blob}\n" for blob in sorted(missing)).encode()
        without_haggling = ("-c", "fetch.negotiationAlgorithm=noop")
        with self.updating():
            try:
                self.remote(
                    *without_haggling, *_FETCH, _NO_BLOBS, "--stdin", "origin", stdin=wanted
                )
            except SkillError as error:
                if error.code != "git-failed":
                    raise
                self.remote(*_FETCH, "--refetch", "--no-filter", "origin", *_EVERY_REF)
        if not missing <= self.sizes.keys():
            raise failures.explain("it did not send all the files", self.location)

    def _commit(self, revision: str) -> str:
        return self.local("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()

    def _abbreviated(self, ref: str) -> str:
        if refs.SHORT_COMMIT.fullmatch(ref):
            self.fetch_history()
            if any(name.startswith(ref) for name in self.sizes):
                return self._commit(ref)
        raise refs.unknown(ref, self.location, self.remote_refs)

    def _fetch_shallow(self, refspecs: Sequence[str]) -> None:
        try:
            self.remote(*_FETCH, "--depth=1", _NO_BLOBS, "origin", *refspecs)
        except SkillError as error:
            if "shallow" not in error.message:
                raise
            self.remote(*_FETCH, "origin", *refspecs)

    def remote(self, *arguments: str, stdin: bytes = b"") -> bytes:
        self._inventory = None
        return super().remote(*arguments, stdin=stdin)
