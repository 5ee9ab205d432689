"""Opens sources of every kind, and owns the processes and temporary files behind them."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from skillctl.base import limits
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.nodes import CHUNK, parents
from skillctl.formats.source.spec import SourceSpec
from skillctl.sources.folder import WorkingFolder
from skillctl.sources.skill_folders import skill_folders
from skillctl.sources.source import Source
from skillctl.sources.web import SKILL_PAGES, WELL_KNOWN_INDEX

if TYPE_CHECKING:
    from skillctl.base.codes import ErrorCode
    from skillctl.sources.git.objects import BlobReader
    from skillctl.sources.git.repository import Repository
    from skillctl.sources.spool import Spool


# How a git server may look to a client that is not git.
_NOT_FOR_US: tuple["ErrorCode", ...] = (
    "authentication",
    "invalid-archive",
    "network",
    "source-not-found",
)
_SKILL_PAGE = re.compile(rf"/{SKILL_PAGES}/([^/]+?)(?:\.html)?$|/index\.html$")


class Opened(NamedTuple):
    # With all that the syntax left open decided: its kind, its ref and its path.
    spec: SourceSpec
    source: Source


class Fetcher:
    """Trees from its sources stay readable until it is closed."""

    def __init__(
        self,
        own_folders: Callable[[], Iterable[Path]],
        offline: bool,
        project_folders: Callable[[], list[Path]] = list,
    ) -> None:
        """`own_folders` gives what skillctl wrote, which is no part of a local source.

        `project_folders` gives the folders in which packages are looked for, nearest first.
        """
        self._project_folders = project_folders
        self._own_folders = own_folders
        self.offline = offline
        self._cleanup = ExitStack()
        self._readers: dict[str, BlobReader] = {}
        self._sources: dict[tuple[str, str | None], Source] = {}
        self._failures: dict[tuple[str, str | None], SkillError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def open(self, spec: SourceSpec) -> Opened:
        """Open a source as it is now."""
        if spec.literally is not None:
            return self._open_page(spec._replace(literally=None), spec.literally)
        if spec.kind == "url":
            return self._open_undecided(spec)
        if spec.kind == "git":
            return self._open_git(spec)
        key = (spec.address, spec.ref)
        if key in self._failures:
            raise self._failures[key]
        if key not in self._sources:
            openers = {
                "local": self._open_local,
                "package": self._open_package,
                "web": self._open_web,
            }
            try:
                self._sources[key] = openers[spec.kind](spec)
            except SkillError as error:
                self._failures[key] = error
                raise
        source = self._sources[key]
        return Opened(spec._replace(ref=source.version) if spec.kind == "package" else spec, source)

    def open_stream(self, stream: IO[bytes]) -> Source:
        import tempfile

        from skillctl.sources.archive import open_file

        with tempfile.TemporaryFile() as file:
            while chunk := stream.read(CHUNK):
                file.write(chunk)
                limits.DOWNLOAD.check(file.tell(), "the input")
            return open_file(file, "stdin", self._new_spool())

    def repository(self, spec: SourceSpec) -> "Repository":
        return self._reader(spec).repository

    def at_ref(self, spec: SourceSpec, ref: str | None) -> Opened:
        """Open a repository at a ref that stands for its own, as a tag does for a range."""
        repository = self.repository(spec)
        source = self.at_commit(spec, repository.resolve(ref))
        tag = repository.tag_for(ref, source.commit)
        return Opened(spec._replace(path=_folder_meant(source, spec.path), tag=tag), source)

    def at_commit(self, spec: SourceSpec, commit: str) -> Source:
        key = (spec.address, commit)
        if key not in self._sources:
            self._sources[key] = self.folder_at_commit(spec, commit, "")
        return self._sources[key]

    def folder_at_commit(self, spec: SourceSpec, commit: str, folder: str) -> Source:
        """Lists just one folder, for walking through many commits."""
        from skillctl.sources.git.objects import CommitSource

        return CommitSource(self._reader(spec), commit, folder)

    def _reader(self, spec: SourceSpec) -> "BlobReader":
        from skillctl.sources.git.objects import BlobReader
        from skillctl.sources.git.repository import Repository

        if spec.address not in self._readers:
            self._readers[spec.address] = BlobReader(Repository(spec, self.offline))
            self._cleanup.callback(self._readers[spec.address].close)
        return self._readers[spec.address]

    def _open_git(self, spec: SourceSpec) -> Opened:
        from skillctl.sources.git import refs

        repository = self.repository(spec)
        if spec.ref_in_path:
            ref, path = refs.split_browser_path(spec.path, repository.remote_refs)
            spec = spec._replace(ref=None if ref == "HEAD" else ref, path=path, ref_in_path=False)
        owners = [spec.skill or "", *spec.path.split("/")[::-1]]
        try:
            return self.at_ref(spec, repository.ref_for(spec.ref, owners))
        except SkillError as error:
            # Only where no ref has that very name is `main@pdf` a ref and a skill.
            ref, at_sign, skill = (spec.ref or "").rpartition("@")
            if error.code not in ("ref-not-found", "offline") or spec.skill or not at_sign:
                raise
            if ref and not self.offline and not refs.may_exist(ref, repository.remote_refs):
                raise
            return self._open_git(spec._replace(ref=ref or None, skill=skill))

    def _open_page(self, spec: SourceSpec, literally: SourceSpec) -> Opened:
        try:
            return self.open(spec)
        except SkillError as error:
            if error.code not in ("timeout", "policy"):
                with ignoring(
                    *_NOT_FOR_US, "git-failed", "invalid-index", "offline", "ref-not-found"
                ):
                    return self.open(literally)
            raise

    def _open_package(self, spec: SourceSpec) -> Source:
        from skillctl.sources.packages.source import open_package

        return open_package(spec, self._project_folders())

    def _open_local(self, spec: SourceSpec) -> Source:
        path = Path(spec.address)
        if os.path.isdir(path):
            folder = WorkingFolder(spec.address, self._own_folders())
            path /= WELL_KNOWN_INDEX
            if not os.path.isfile(path) or skill_folders(folder, ""):
                return folder
        elif not os.path.isfile(path):
            what = "is not a folder or a regular file" if os.path.exists(path) else "does not exist"
            raise SkillError("source-not-found", f"{spec.location} {what}", "Check the path.")
        if path.match(WELL_KNOWN_INDEX):
            from skillctl.sources.web.site import open_site_on_disk

            return open_site_on_disk(path, self._new_spool())
        from skillctl.sources.archive import open_file

        with open(path, "rb") as file:
            return open_file(file, spec.address, self._new_spool())

    def _open_web(self, spec: SourceSpec) -> Source:
        from skillctl.sources.web.site import open_site

        if self.offline:
            raise SkillError(
                "offline", f"{spec.location} needs the network", "Run it once without --offline."
            )
        return open_site(spec, self._new_spool())

    def _open_undecided(self, spec: SourceSpec) -> Opened:
        from skillctl.sources.web.site import serves_git

        as_git, as_web = spec._replace(kind="git"), spec._replace(kind="web", ref=None)
        if page := _SKILL_PAGE.search(urlsplit(spec.address).path):
            # A skill's page on a published site means that skill, and its front page the site.
            location, address = (
                each.replace(page[0], "") for each in (spec.location, spec.address)
            )
            skill = spec.skill or unquote(page[1] or "") or None
            return self.open(SourceSpec("web", location, address, skill=skill))
        if not urlsplit(spec.address).path.strip("/"):
            return self.open(as_web)
        # An address that the user's `insteadOf` sends elsewhere is git's.
        if self.offline or git_address(spec.address) != spec.address or serves_git(spec.address):
            return self.open(as_git)
        try:
            return self.open(as_web)
        except SkillError as error:
            if error.code not in _NOT_FOR_US and spec.ref is None:
                raise
            # Git may have logins or certificates that we lack, or be answered where we are not.
            try:
                return self.open(as_git)
            except SkillError as refusal:
                knows_more = refusal.code in ("ref-not-found", "authentication")
                raise refusal if knows_more and refusal.code != error.code else error from None

    def _new_spool(self) -> "Spool":
        from skillctl.sources.spool import Spool

        return self._cleanup.enter_context(closing(Spool()))


def _folder_meant(source: Source, path: str) -> str:
    """Take a file for the skill that holds it, and a README of no skill for its folder."""
    node = source.nodes.get(path)
    if node is None or node.kind != "file":
        return path
    folders = skill_folders(source, "")
    above = sorted(["", *parents(path)], key=len, reverse=True)
    is_readme = path.rpartition("/")[2].lower().startswith("readme")
    return next((each for each in above if each in folders), above[0] if is_readme else path)


def git_address(address: str) -> str:
    """Give the address that git would really contact, after the user's `insteadOf`."""
    from skillctl.sources.git import process

    try:
        outcome = process.run(["ls-remote", "--get-url", address])
    except SkillError:
        return address
    return os.fsdecode(outcome.stdout).strip() if outcome.status == 0 else address
