"""The cached bare repository of one remote, filled with only what is asked for."""

import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property

from skillctl import oslock, report, userdirs
from skillctl.errors import SkillError
from skillctl.filetree.writing import delete
from skillctl.sources.git import failures, process, refs
from skillctl.sources.spec import SourceSpec, without_credentials

_CONFIG = """\
[core]
\trepositoryformatversion = 1
\tbare = true
\thooksPath = no-hooks
[remote "origin"]
\tpromisor = true
[gc]
\tauto = 0
[maintenance]
\tauto = false
[fetch]
\tunpackLimit = 1
\twriteCommitGraph = false
"""
_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
_NO_BLOBS = "--filter=blob:none"
_ALL_HISTORY = "--depth=2147483647"
_EVERY_REF = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

# Repositories are fetched in parallel, but only one may ask for a password at a time.
_terminal = threading.Lock()


class Repository:
    def __init__(self, spec: SourceSpec, offline: bool) -> None:
        self.location = spec.location
        self._address = spec.address
        self._offline = offline
        self._prompts = False
        public = without_credentials(spec.address) if "://" in spec.address else spec.address
        self.name = re.split(r"[/\\:]", public.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        self.git_dir = userdirs.cache_dir() / "git" / userdirs.key_for(public)
        self._inventory: dict[str, int] | None = None
        self._resolved: dict[str | None, str] = {}
        self._has_history = False
        self._failure: SkillError | None = None

    def give_up(self, error: SkillError) -> None:
        """Fail at once from now on, rather than once for each skill of an unreachable remote."""
        self._failure = error

    @property
    def sizes(self) -> dict[str, int]:
        """Every object that is here. Asking for one that is not would make git fetch it alone."""
        if self._inventory is None:
            if not self.git_dir.exists():
                return {}
            listing = (
                self.local(
                    "cat-file",
                    "--batch-all-objects",
                    "--unordered",
                    "--batch-check=%(objectname) %(objectsize)",
                )
                .decode()
                .split()
            )
            self._inventory = dict(zip(listing[::2], map(int, listing[1::2]), strict=True))
        return self._inventory

    @cached_property
    def remote_refs(self) -> dict[str, str]:
        """The commit of each branch and tag."""
        with self._updating():
            listing = self._remote("ls-remote", "--heads", "--tags", "origin")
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
        if self._offline and remembered.exists():
            return remembered.read_text().strip()
        name = "HEAD" if ref in (None, "HEAD") else refs.full_name(ref or "", self.remote_refs)
        if name == "HEAD":
            with self._updating():
                self._fetch_shallow([f"+HEAD:refs/wishes/{remembered.name}"])
                commit = (
                    remembered.read_text().strip()
                    if remembered.exists()
                    else self._commit(f"refs/wishes/{remembered.name}")
                )
        elif name is not None:
            commit = self.remote_refs[name]
            if commit not in self.sizes:
                with self._updating():
                    self._fetch_shallow([f"+{name}:refs/fetched"])
                    commit = self._commit("refs/fetched")
        else:
            commit = self._abbreviated(ref or "")
        with self._updating(needs_network=False):
            self._write_ref(f"wishes/{remembered.name}", commit)
            self._write_ref(f"pins/{commit}", commit)
        return commit

    def fetch_commits(self, commits: Iterable[str]) -> None:
        missing = sorted({commit for commit in commits if commit not in self.sizes})
        if not missing:
            return
        try:
            with self._updating():
                self._fetch_shallow([f"{commit}:refs/pins/{commit}" for commit in missing])
        except SkillError as error:
            if error.code != "git-failed":
                raise
            # Some servers refuse to be asked for a commit by its id.
            self.fetch_history()
            for commit in missing:
                if commit in self.sizes:
                    self._write_ref(f"pins/{commit}", commit)
            if absent := [commit for commit in missing if commit not in self.sizes]:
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
        with self._updating():
            deepen = [_ALL_HISTORY] if (self.git_dir / "shallow").exists() else []
            self._remote(*_FETCH, "--prune", *deepen, _NO_BLOBS, "origin", *_EVERY_REF)
        self._has_history = True

    def fetch_blobs(self, blobs: Iterable[str]) -> None:
        missing = {blob for blob in blobs if blob not in self.sizes}
        if not missing:
            return
        wanted = "".join(f"{blob}\n" for blob in sorted(missing)).encode()
        without_haggling = ("-c", "fetch.negotiationAlgorithm=noop")
        with self._updating():
            try:
                self._remote(
                    *without_haggling, *_FETCH, _NO_BLOBS, "--stdin", "origin", stdin=wanted
                )
            except SkillError as error:
                if error.code != "git-failed":
                    raise
                self._remote(*_FETCH, "--refetch", "--no-filter", "origin", *_EVERY_REF)
        if not missing <= self.sizes.keys():
            raise failures.explain("it did not send all the files", self.location)

    def local(self, *arguments: str) -> bytes:
        outcome = process.run(["-c", "protocol.allow=never", *arguments], self.git_dir)
        if outcome.status:
            raise failures.explain(outcome.stderr, f"the cached copy of {self.location}")
        return outcome.stdout

    def _commit(self, revision: str) -> str:
        return self.local("rev-parse", "--verify", f"{revision}^{{commit}}").decode().strip()

    def _abbreviated(self, ref: str) -> str:
        if refs.SHORT_COMMIT.fullmatch(ref):
            self.fetch_history()
            if any(name.startswith(ref) for name in self.sizes):
                return self._commit(ref)
        raise refs.unknown(ref, self.location, self.remote_refs)

    def _write_ref(self, name: str, commit: str) -> None:
        """A ref keeps a commit safe from `git gc`. Writing the file saves starting git."""
        path, draft = self.git_dir / "refs" / name, self.git_dir / f"ref-{os.getpid()}"
        path.parent.mkdir(exist_ok=True)
        draft.write_bytes(f"{commit}\n".encode())
        os.replace(draft, path)

    def _fetch_shallow(self, refspecs: Sequence[str]) -> None:
        try:
            self._remote(*_FETCH, "--depth=1", _NO_BLOBS, "origin", *refspecs)
        except SkillError as error:
            if "shallow" not in error.message:
                raise
            self._remote(*_FETCH, "origin", *refspecs)

    def _remote(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Tries without prompts first, so that a prompt never competes with a progress bar."""
        if self._failure is not None:
            raise self._failure
        report.debug(f"{self.location}: git {' '.join(arguments)}")
        self._inventory = None
        # Given each time rather than stored, since the address may hold a password.
        command = ["-c", f"remote.origin.url={self._address}", *arguments]
        prompts = self._prompts and report.yield_terminal()
        try:
            with _terminal if prompts else nullcontext():
                outcome = process.run(
                    command, self.git_dir, stdin=stdin, remote=self.location, prompts=prompts
                )
        except SkillError as error:
            self.give_up(error)
            raise
        if outcome.status == 0:
            return outcome.stdout
        failure = failures.explain(outcome.stderr, self.location)
        if failure.code == "authentication" and not self._prompts and report.yield_terminal():
            self._prompts = True
            return self._remote(*arguments, stdin=stdin)
        if failure.code != "git-failed":
            self.give_up(failure)
        raise failure

    @contextmanager
    def _updating(self, needs_network: bool = True) -> Iterator[None]:
        if self._offline and needs_network:
            raise SkillError(
                "offline",
                f"the cache lacks what is needed from {self.location}",
                "Run it once without --offline.",
            )
        self.git_dir.parent.mkdir(parents=True, exist_ok=True)
        with oslock.locked(self.git_dir.with_suffix(".lock")):
            if not (self.git_dir / "HEAD").exists():
                self._create()
            # We hold the only way in, so any lock of git's is from a killed process.
            for stale in [*self.git_dir.glob("*.lock"), *self.git_dir.glob("refs/**/*.lock")]:
                stale.unlink(missing_ok=True)
            yield

    def _create(self) -> None:
        draft = self.git_dir.with_suffix(".new")
        delete(draft)
        delete(self.git_dir)
        for folder in ("objects/pack", "refs"):
            (draft / folder).mkdir(parents=True)
        (draft / "config").write_bytes(_CONFIG.encode())
        (draft / "HEAD").write_bytes(b"ref: refs/heads/skillctl-unborn\n")
        draft.rename(self.git_dir)
