"""A bare repository in the cache, and running git on it, with its remote or without."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from skillctl.base import filelock, report, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.delete import discard, move, own_place, replacing
from skillctl.formats.source.spec import SourceSpec, without_credentials
from skillctl.sources.git import errors, process, tokens

# It names no promisor: git would then start another git for each object that it misses.
_CONFIG = """\
[core]
\trepositoryformatversion = 1
\tbare = true
\thooksPath = no-hooks
[gc]
\tauto = 0
[maintenance]
\tauto = false
[fetch]
\tunpackLimit = 1
\twriteCommitGraph = false
"""
_FILES = {"config": _CONFIG.encode(), "HEAD": b"ref: refs/heads/skillctl-unborn\n"}
_FOLDERS = ("objects/pack", "refs")
# Repositories are fetched in parallel, but only one may ask for a password at a time.
_terminal = threading.Lock()


class Mirror:
    def __init__(self, spec: SourceSpec, offline: bool) -> None:
        self.location = spec.location
        self.offline = offline
        self._label = f"the cached copy of {spec.location}"
        self._address = spec.address
        self._prompts = False
        self._token: tokens.Token | None = None
        self._failure: SkillError | None = None
        public = without_credentials(spec.address) if "://" in spec.address else spec.address
        self.name = re.split(r"[/\\:]", public.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        self.git_dir = userdirs.cache_dir() / "git" / userdirs.key_for(public)

    @property
    def is_partial(self) -> bool:
        """Whether files were left on the server, so that a missing one is no damage."""
        return any(self.git_dir.glob("objects/pack/*.promisor"))

    @property
    def packs(self) -> list[str]:
        """The names of its packs, which change with what it holds."""
        return sorted(each.name for each in self.git_dir.glob("objects/pack/*.pack"))

    def inventory(self) -> dict[str, int]:
        """The size of every object that is here."""
        if not self.git_dir.exists():
            return {}
        form = "--batch-check=%(objectname) %(objectsize)"
        listing = (
            self.local("cat-file", "--batch-all-objects", "--unordered", form).decode().split()
        )
        try:
            return dict(zip(listing[::2], map(int, listing[1::2]), strict=True))
        except ValueError:
            raise errors.explain("an object is unreadable", self._label) from None

    def is_sound(self, commits: Iterable[str], blobs: Iterable[str]) -> bool:
        """Whether every ref leads to whole trees, and these objects, if here, can be read."""
        try:
            present = self.inventory().keys()
            only_trees = ["--filter=blob:none"] if self.is_partial else []
            tips = "".join(f"{commit}\n" for commit in present & commits).encode()
            self.local(
                "rev-list", "--quiet", "--objects", *only_trees, "--all", "--stdin", stdin=tips
            )
            for blob in present & blobs:
                self.local("cat-file", "blob", blob)
        except SkillError as error:
            if error.code == "git-missing":
                raise
            return False
        return True

    def give_up(self, error: SkillError) -> None:
        """Fail at once from now on, rather than once for each skill of an unreachable remote."""
        self._failure = error

    def local(self, *arguments: str, stdin: bytes = b"") -> bytes:
        outcome = process.run(["-c", "protocol.allow=never", *arguments], self.git_dir, stdin=stdin)
        if outcome.status:
            raise errors.explain(outcome.stderr, self._label)
        return outcome.stdout

    def write_ref(self, name: str, commit: str) -> None:
        """Write a ref, which keeps a commit safe from `git gc`, without starting git."""
        self._write(self.git_dir / "refs" / name, f"{commit}\n".encode())

    def remote(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run git with the remote. It tries git's own logins, then a token, and then a prompt."""
        if self._failure is not None:
            raise self._failure
        report.debug(f"{self.location}: git {' '.join(arguments)}")
        # Given each time rather than stored, since the address may hold a password.
        command = ["-c", f"remote.origin.url={self._address}", *arguments]
        command[:0] = tokens.without_logins(self._address)
        if self._token and not self._prompts:
            command[:0] = self._token.git_options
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
        failure = errors.explain(outcome.stderr, self.location)
        # GitHub says "not found" to a login that may not see a repository.
        if failure.code in ("authentication", "source-not-found"):
            if self._try_another_login(failure):
                return self.remote(*arguments, stdin=stdin)
            failure = tokens.with_advice(failure, self._address)
        if failure.code != "git-failed":
            self.give_up(failure)
        raise failure

    def _try_another_login(self, failure: SkillError) -> bool:
        """Move on to the next way of logging in, if one is left."""
        if self._prompts or tokens.without_logins(self._address):
            return False
        if self._token is None and (token := tokens.token_for(self._address)):
            self._token = token
            return True
        self._prompts = failure.code == "authentication" and report.yield_terminal()
        return self._prompts

    @contextmanager
    def updating(self, needs_network: bool = True) -> Iterator[None]:
        if self.offline and needs_network:
            raise SkillError(
                "offline",
                f"the cache lacks what is needed from {self.location}",
                "Run it once without --offline.",
            )
        self.git_dir.parent.mkdir(parents=True, exist_ok=True)
        with filelock.locked(self.git_dir.with_suffix(".lock")):
            if not all((self.git_dir / folder).is_dir() for folder in _FOLDERS):
                self.start_afresh()
            for name in self.wrong_files():
                self._write(self.git_dir / name, _FILES[name])
            # We hold the only way in, so any lock of git's is from a killed process.
            for stale in [*self.git_dir.glob("*.lock"), *self.git_dir.glob("refs/**/*.lock")]:
                discard(stale, own_place)
            yield

    def start_afresh(self) -> None:
        """Replace the mirror with an empty one. The caller is `updating`."""
        draft = self.git_dir.with_suffix(".new")
        discard(draft, own_place)
        discard(self.git_dir, own_place)
        for folder in _FOLDERS:
            (draft / folder).mkdir(parents=True)
        for name, content in _FILES.items():
            self._write(draft / name, content)
        move(draft, self.git_dir)

    def wrong_files(self) -> list[str]:
        """Those of the files that never change which `updating` will have to restore."""
        paths = [self.git_dir / name for name in _FILES]
        return [p.name for p in paths if not p.is_file() or p.read_bytes() != _FILES[p.name]]

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(exist_ok=True)
        with replacing(path, own_place, durable=False) as file:
            file.write(content)
