"""A bare repository in the cache, and running git on it, with its remote or without."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from skillctl.base import oslock, report, userdirs
from skillctl.base.errors import SkillError
from skillctl.base.filetree.writing import delete
from skillctl.formats.sourcespec import SourceSpec, without_credentials
from skillctl.sources.git import failures, process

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
# Repositories are fetched in parallel, but only one may ask for a password at a time.
_terminal = threading.Lock()


class Mirror:
    def __init__(self, spec: SourceSpec, offline: bool) -> None:
        self.location = spec.location
        self.offline = offline
        self._address = spec.address
        self._prompts = False
        self._failure: SkillError | None = None
        public = without_credentials(spec.address) if "://" in spec.address else spec.address
        self.name = re.split(r"[/\\:]", public.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        self.git_dir = userdirs.cache_dir() / "git" / userdirs.key_for(public)

    def give_up(self, error: SkillError) -> None:
        """Fail at once from now on, rather than once for each skill of an unreachable remote."""
        self._failure = error

    def local(self, *arguments: str) -> bytes:
        outcome = process.run(["-c", "protocol.allow=never", *arguments], self.git_dir)
        if outcome.status:
            raise failures.explain(outcome.stderr, f"the cached copy of {self.location}")
        return outcome.stdout

    def write_ref(self, name: str, commit: str) -> None:
        """A ref keeps a commit safe from `git gc`. Writing the file saves starting git."""
        path, draft = self.git_dir / "refs" / name, self.git_dir / f"ref-{os.getpid()}"
        path.parent.mkdir(exist_ok=True)
        draft.write_bytes(f"{commit}\n".encode())
        os.replace(draft, path)

    def remote(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Tries without prompts first, so that a prompt never competes with a progress bar."""
        if self._failure is not None:
            raise self._failure
        report.debug(f"{self.location}: git {' '.join(arguments)}")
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
            return self.remote(*arguments, stdin=stdin)
        if failure.code != "git-failed":
            self.give_up(failure)
        raise failure

    @contextmanager
    def updating(self, needs_network: bool = True) -> Iterator[None]:
        if self.offline and needs_network:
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
