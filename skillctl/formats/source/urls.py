"""Reading a source that is given as a URL, a forge's page, or a path on a forge."""

import os
import re
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from skillctl.base.errors import SkillError
from skillctl.base.names import is_source_path
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.source.spec import (
    FORMS,
    SourceSpec,
    check_ref,
    is_download,
    without_credentials,
)

FORGES = {"github": "github.com", "gitlab": "gitlab.com"}
_GIT_HOSTS = {"bitbucket.org", "codeberg.org", "gist.github.com"}
_SEGMENT = re.compile(r"\w[\w.-]*|\.[\w-][\w.-]*")


class ForgePage(NamedTuple):
    # The path by which git reaches the repository, still quoted.
    repository: str
    # The folder or file that is shown. With `ref_in_path`, a ref comes first.
    inside: list[str]
    ref: str | None = None
    ref_in_path: bool = False


def of_page(origin: str, page: ForgePage, literally: SourceSpec) -> SourceSpec:
    location = without_credentials(origin) if "://" in origin else origin
    ref, path = check_ref(page.ref or ""), _folder(page.inside)
    return SourceSpec("git", location, origin, ref, path, None, page.ref_in_path, literally)


def on_forge(forge: str, repository: list[str], inside: list[str]) -> SourceSpec:
    slug = "/".join(repository).removesuffix(".git")
    if len(repository) < 2 or not all(map(_SEGMENT.fullmatch, slug.split("/"))):
        raise SkillError(
            "invalid-source", f"'{slug}' does not name a repository", f"Write {forge}:user/repo."
        )
    location = f"{forge}:{slug}{'.git' if len(repository) > 2 else ''}"
    return SourceSpec("git", location, f"https://{FORGES[forge]}/{slug}", path=_folder(inside))


def _folder(parts: list[str]) -> str:
    parts = [part for part in parts if part not in ("", ".")]
    if parts and parts[-1].lower() in HEADER_FILES:
        parts.pop()
    path = "/".join(parts)
    if path and not is_source_path(path):
        raise SkillError(
            "invalid-source", f"'{path}' leaves the repository", "Give a path inside it."
        )
    return path


def parse_url(address: str, fragment: str) -> SourceSpec:
    is_git = address.startswith("git+")
    address = address.removeprefix("git+")
    try:
        url = urlsplit(address)
        has_host = bool(url.hostname and url.hostname[0] != "-" and url.port != 0)
    except ValueError:
        raise SkillError("invalid-source", "the URL's host or port is malformed", FORMS) from None
    if url.scheme not in ("http", "https", "ssh", "git", "file"):
        raise SkillError("invalid-source", f"'{url.scheme}:' URLs are not supported", FORMS)
    if url.scheme == "file":
        return _file_url(address, url, fragment)
    if not has_host:
        raise SkillError("invalid-source", "the URL has no host", FORMS)
    if url.scheme.startswith("http"):
        return _http_url(url, fragment, is_git)
    return SourceSpec("git", without_credentials(address), address, check_ref(fragment))


def _file_url(address: str, url: SplitResult, fragment: str) -> SourceSpec:
    from urllib.request import url2pathname

    try:
        path = url2pathname(url.path)
    except OSError:
        raise SkillError("invalid-source", "the file URL names no local path", FORMS) from None
    if os.path.isfile(path):
        return SourceSpec("local", address, path)
    return SourceSpec("git", address, address, check_ref(fragment))


def _http_url(url: SplitResult, fragment: str, is_git: bool) -> SourceSpec:
    host = (url.hostname or "").removeprefix("www.")
    parts = [unquote(part) for part in url.path.strip("/").split("/")]
    forge = next((name for name, known in FORGES.items() if known == host), None)
    marker = parts.index("-") if "-" in parts[2:] else 2 if forge == "github" else len(parts)
    repository, page = parts[:marker], [part for part in parts[marker:] if part != "-"]
    browsing = len(page) > 1 and page[0] in ("tree", "blob", "commit")
    if page[:2] == ["releases", "tag"]:
        browsing, page = True, page[1:]
    if browsing or (forge and not page):
        origin = url._replace(path="/" + "/".join(repository), query="").geturl()
        spec = SourceSpec("git", without_credentials(origin), origin, path=_folder(page[1:]))
        if forge:
            spec = on_forge(forge, repository, page[1:])
            spec = spec._replace(address=origin) if url.username else spec
        # After a page's address, a fragment is one of its anchors.
        is_anchor = browsing or fragment == "readme"
        return spec._replace(ref=None if is_anchor else check_ref(fragment), ref_in_path=browsing)
    spec = _plain_url(url, host, fragment, is_git)
    return spec if forge else _as_page(url, host, spec)


def _as_page(url: SplitResult, host: str, plain: SourceSpec) -> SourceSpec:
    """Read an address as a forge's page first, and then as it stands. Any host may be a forge."""
    page = page_at(host, url.path, url.query)
    is_file = plain.kind == "web" and not url.path.lower().endswith((".md", ".json"))
    if page is None or is_file or url.path.rstrip("/").endswith(".git"):
        return plain
    origin = url._replace(path=page.repository, query="").geturl()
    if origin == url.geturl().rstrip("/"):
        return plain._replace(kind="git")
    # After a page's address a fragment is one of its anchors, so it is no ref.
    return of_page(origin, page, plain)


def _plain_url(url: SplitResult, host: str, fragment: str, is_git: bool) -> SourceSpec:
    address = url.geturl()
    location = without_credentials(address)
    if is_git or url.path.rstrip("/").endswith(".git"):
        return SourceSpec("git", location, address, check_ref(fragment))
    if is_download(url.path) or "/.well-known/" in url.path:
        return SourceSpec("web", location, address)
    return SourceSpec(
        "git" if host in _GIT_HOSTS else "url", location, address, check_ref(fragment)
    )


_AZURE = re.compile(r"(.*/_git/[^/]+)(?:/commit/([0-9a-f]+))?")
_BITBUCKET_SERVER = re.compile(r"(.*)/(projects|users)/([^/]+)/repos/([^/]+)(?:/browse(/.*)?)?")
# What stands between a repository and a ref.
_GITHUB = "tree|blob|commit|releases/tag"
_GITLAB = "-/(?:tree|blob|commit|tags)"
_GITEA = "src/(?:branch|tag|commit)"
_BITBUCKET = "src|commits|branch"


def page_at(host: str, path: str, query: str = "") -> ForgePage | None:
    """Read a URL's path as a forge would. None if it looks like no forge's page."""
    path = path.rstrip("/")
    asked = {key: values[-1] for key, values in parse_qs(query).items()}
    if host == "bitbucket.org":
        return _with_ref_in_path(path, _BITBUCKET)
    if found := _AZURE.fullmatch(path):
        # GB is a branch, GT a tag and GC a commit.
        ref = found[2] or re.sub("^G[BTC]", "", asked.get("version", ""))
        return ForgePage(found[1], asked.get("path", "").split("/"), ref or None)
    if found := _BITBUCKET_SERVER.fullmatch(path):
        owner = f"~{found[3]}" if found[2] == "users" else found[3]
        ref = re.sub("^refs/(heads|tags)/", "", asked.get("at", ""))
        repository = f"{found[1]}/scm/{owner.lower()}/{found[4]}.git"
        return ForgePage(repository, unquote(found[5] or "").split("/"), ref or None)
    return _with_ref_in_path(path, _GITLAB) or _with_ref_in_path(path, f"{_GITEA}|{_GITHUB}")


def _with_ref_in_path(path: str, markers: str) -> ForgePage | None:
    found = re.fullmatch(rf"(/?[^/]+(?:/[^/]+)+?)/(?:{markers})/(.+)", path)
    return ForgePage(found[1], unquote(found[2]).split("/"), ref_in_path=True) if found else None
