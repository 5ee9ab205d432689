"""Finding out what a web address offers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within, read_regular
from skillctl.base.filetree.hashes import sha256_of
from skillctl.formats.source.spec import SourceSpec, digest_ref, is_download
from skillctl.sources.archive import is_html, open_file
from skillctl.sources.source import Source
from skillctl.sources.spool import Spool
from skillctl.sources.web.http import Download, content_type, download
from skillctl.sources.web.index import INDEX_PATHS, IndexSource, parse_listing


def serves_git(address: str) -> bool:
    """Whether an address answers as a git server. One that wants a login first does not."""
    url = urlsplit(address)
    probe = url._replace(path=f"{url.path.rstrip('/')}/info/refs", query="service=git-upload-pack")
    return content_type(probe.geturl()) == "application/x-git-upload-pack-advertisement"


def open_site(spec: SourceSpec, spool: Spool) -> Source:
    """Open the address if it is a download, else an index below it, else its host's index."""
    if spec.ref:
        return _open_pinned(spec, spool)
    url = urlsplit(spec.address)
    path = url.path.rstrip("/")
    failure = None
    if path:
        try:
            with download(spec.address) as fetched:
                if not is_html(fetched.file.read(2000)):
                    index = _index(fetched, spec, spool)
                    return index or open_file(fetched.file, spec.location, spool)
        except SkillError as error:
            if error.code not in ("source-not-found", "authentication") or is_download(path):
                raise
            failure = error
    saw_html = bool(path) and failure is None
    for attempt in _index_paths(path, page_exists=saw_html):
        try:
            with download(url._replace(path=attempt).geturl(), limits.INDEX) as fetched:
                if not is_html(fetched.file.read(2000)):
                    if index := _index(fetched, spec, spool):
                        if not attempt.startswith(f"{path}/"):
                            index.stand_in = urljoin(spec.location, "/")
                        return index
                    raise _not_an_index(attempt)
                saw_html = True
        except SkillError as error:
            if error.code not in ("source-not-found", "authentication"):
                raise
            if error.code == "authentication":
                failure = error
    found = "is an HTML page" if saw_html else "has no skills index (HTTP 404)"
    raise failure or SkillError(
        "source-not-found",
        f"{spec.location} {found}, so there is nothing to install",
        f"Give the address of a zip, a SKILL.md, a repository, or a site with /{INDEX_PATHS[0]}.",
    )


def _index_paths(path: str, page_exists: bool) -> list[str]:
    """List where the index for a URL's path may be, in the order to try."""
    if is_download(path):
        return []
    if "/.well-known/" in path:
        return [f"{path}/index.json"]
    # A lock may name a page for its host's index. A typed one is refused, by `stand_in`.
    folders = [path, ""] if page_exists else [path]
    return [f"{folder}/{index}" for folder in folders for index in INDEX_PATHS]


def open_site_on_disk(path: Path, spool: Spool) -> Source:
    """Open the index of a site that is in a folder."""
    index = parse_listing(read_regular(path, limits.INDEX))
    if index is None:
        raise _not_an_index(str(path))
    return _IndexOnDisk(index, path, spool)


class _IndexOnDisk(IndexSource):
    """It reads only what is beside or below the index: no other file, and nothing on the web."""

    def __init__(self, index: dict[str, Any], path: Path, spool: Spool) -> None:
        super().__init__(index, "", "", spool)
        self._folder = path.parent

    @contextmanager
    def _download(self, link: str) -> Iterator[Download]:
        path = self._folder / unquote(link)
        if not (os.path.isfile(path) and is_within(path, self._folder)):
            hint = "Publish the site again, or install from its web address."
            raise SkillError("source-not-found", f"{self._folder} does not hold {link}", hint)
        with open(path, "rb") as file:
            yield Download(file, link)


def _open_pinned(spec: SourceSpec, spool: Spool) -> Source:
    """Open a download whose ref is its digest. It is checked before anything is unpacked."""
    with download(spec.address) as fetched:
        if digest_ref(sha256_of(fetched.file)) != spec.ref:
            raise SkillError(
                "digest-mismatch",
                f"{spec.location} does not match its digest in the marketplace",
                "It was damaged or changed. Retry, or tell the marketplace's owner.",
            )
        return open_file(fetched.file, spec.location, spool)


def _index(fetched: Download, spec: SourceSpec, spool: Spool) -> Source | None:
    fetched.file.seek(0)
    content = fetched.file.read(limits.INDEX.value + 1)
    if not content[:200].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return None
    limits.INDEX.check(len(content), spec.location)
    index = parse_listing(content)
    if index is None:
        if fetched.url.endswith("index.json"):
            raise _not_an_index(fetched.url)
        return None
    login, _, host = urlsplit(spec.address).netloc.rpartition("@")
    was_redirected_away = urlsplit(fetched.url).netloc != host
    return IndexSource(index, fetched.url, "" if was_redirected_away else login, spool)


def _not_an_index(where: str) -> SkillError:
    message = f"{where} is not a JSON object with a list of skills"
    return SkillError("invalid-index", message, "Tell the site's owner.")
