"""Parsing a source: a path, a shorthand, a package, a URL or a forge's page."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import is_passable, is_source_path
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.source.spec import (
    FORMS,
    VERSION_RANGE,
    SourceSpec,
    check_ref,
    is_download,
    python_name,
    without_credentials,
)

_SCP_FORM = re.compile(
    r"(?:\w[\w.-]*@\w[\w.-]*|\w[\w-]*\.[\w.-]+(?!:\d+/)|\w[\w-]+(?=:.*\.git$)):[^:\s]\S*"
)
# The skill after a ref that cannot itself hold an @.
_PICK = re.compile(rf"(?P<source>[^#]+)#(?P<ref>{VERSION_RANGE.pattern}|)@(?P<skill>[^@#]+)")
_PACKAGE = re.compile(r"(python:|npm:(?:@\w[\w.-]*/)?)(\w[\w.-]*)(?:@([^@]+))?", re.ASCII)
_FORGES = {"github": "github.com", "gitlab": "gitlab.com"}
_GIT_HOSTS = {"bitbucket.org", "codeberg.org", "gist.github.com"}
_SEGMENT = re.compile(r"\w[\w.-]*|\.[\w-][\w.-]*")
_AZURE = re.compile(r"(.*/_git/[^/]+)(?:/commit/([0-9a-f]+))?")
_BITBUCKET_SERVER = re.compile(r"(.*)/(projects|users)/([^/]+)/repos/([^/]+)(?:/browse(/.*)?)?")
# What stands between a repository and a ref.
_GITHUB = "tree|blob|commit|releases/tag"
_GITLAB = "-/(?:tree|blob|commits?|tags|releases(?!/.*/downloads/))"
_GITEA = "src/(?:branch|tag|commit)"
_BITBUCKET = "src|commits|branch"
# A repository, and perhaps a ref with a path. GitLab nests groups, and marks their end with a `-`.
_PAGES = {
    "github": rf"([^/]*(?:/[^/]+)?)(?:/(?:{_GITHUB})/(.+))?",
    "gitlab": rf"((?:(?!/-/).)*)(?:/{_GITLAB}/(.+))?",
}


class _ForgePage(NamedTuple):
    # The path by which git reaches the repository, still quoted.
    repository: str
    # The folder or file that is shown. With `ref_in_path`, a ref comes first.
    inside: list[str]
    ref: str | None = None
    ref_in_path: bool = False


def parse(typed: str, base: Path) -> SourceSpec:
    """Read a typed source. A path starts from the current folder, and is recorded from `base`."""
    _check_text(typed)
    local = os.path.expanduser(typed)
    if os.path.lexists(local):
        return _local(local, None, base)
    picked = _PICK.fullmatch(local.strip())
    if picked and os.path.lexists(picked["source"]):
        return _with_pick(_local(picked["source"], None, base), picked["ref"], picked["skill"])
    body, _, ref = local.strip().rpartition("#")
    if body and os.path.isdir(body):
        return _local(body, check_ref(ref), base)
    return parse_remote(typed.strip())


def from_lock(source: str, ref: str | None, is_git: bool, base: Path) -> SourceSpec:
    """Read a lock's source. It is never a shorthand, so a folder of its name cannot shadow it."""
    _check_text(source)
    ref = check_ref(ref or "")
    if source.startswith(".") or os.path.isabs(source):
        address = os.path.normpath(base / source)
        return SourceSpec("git" if is_git else "local", source, address, ref)
    spec = parse_remote(source)
    spec = spec.literally or spec
    if is_git and spec.kind != "package":
        return spec._replace(kind="git", ref=ref)
    if spec.kind in ("local", "package"):
        return spec._replace(ref=ref)
    return SourceSpec("web", source, source)


def _with_pick(spec: SourceSpec, ref: str, skill: str) -> SourceSpec:
    if ref and spec.kind == "package":
        raise _no_versions(spec)
    if ref and spec.kind != "web":
        return spec._replace(kind="git", ref=ref, skill=skill, literally=None)
    if spec.kind == "git" and not (spec.ref or spec.ref_in_path or spec.literally):
        # A branch may start with an @, so the remote decides.
        return spec._replace(ref=check_ref(f"@{skill}"))
    literally = spec.literally._replace(skill=skill) if spec.literally else None
    return spec._replace(skill=skill, literally=literally)


def is_shorthand(typed: str, spec: SourceSpec) -> bool:
    """Whether a source was taken for GitHub's though it names no host."""
    return spec.location.startswith("github:") and bool(re.match(r"[\w-]+/", typed.strip()))


def is_bare_word(typed: str) -> bool:
    """Whether this is spelled as a skill's name is, and no file or folder has that name."""
    return bool(re.fullmatch(r"\w[\w*?-]*", typed)) and not os.path.lexists(typed)


def _check_text(source: str) -> None:
    if not source.strip() or not is_passable(source):
        raise SkillError("invalid-source", "the source is empty or not text", FORMS)


def _local(path: str, ref: str | None, base: Path) -> SourceSpec:
    address = os.path.abspath(path)
    is_bare = all(os.path.exists(f"{address}/{part}") for part in ("HEAD", "objects", "refs"))
    return SourceSpec("git" if ref or is_bare else "local", _portable(address, base), address, ref)


def _portable(address: str, base: Path) -> str:
    """Spell a path from `base`, unless the two share nothing and so never move together."""
    try:
        common = os.path.commonpath([address, base])
    except ValueError:
        return Path(address).as_posix()
    if os.path.dirname(common) == common and common != str(base):
        return Path(address).as_posix()
    relative = Path(os.path.relpath(address, base)).as_posix()
    return relative if relative.partition("/")[0] in (".", "..") else f"./{relative}"


def parse_remote(typed: str) -> SourceSpec:
    """Read an address without asking the disk whether a folder has that name."""
    _check_text(typed)
    if picked := _PICK.fullmatch(typed):
        return _with_pick(parse_remote(picked["source"]), picked["ref"], picked["skill"])
    body, _, fragment = typed.partition("#")
    forge, _, rest = body.partition(":")
    if "://" in body:
        return _parse_url(body, fragment)
    if forge in _FORGES:
        return _shorthand(forge, rest, check_ref(fragment))
    if bare := re.match(r"(?:www\.)?(github|gitlab)\.com/(.*)", body):
        if re.fullmatch(r"[^/]+/[^/]+@[^/]+", bare[2]):
            return _shorthand(bare[1], bare[2], check_ref(fragment))
        return _parse_url(f"https://{body}", fragment)
    if _SCP_FORM.fullmatch(body):
        return _scp(body, check_ref(fragment))
    if forge in ("python", "npm"):
        return _package(body, fragment)
    if re.match(r"[A-Za-z0-9][\w-]*/[^/]", body) and not is_download(body):
        return _shorthand("github", body, check_ref(fragment))
    if re.match(r"[A-Za-z][\w+.-]+:(?!\d+/)", body):
        raise SkillError("invalid-source", f"'{forge}:' is not a kind of source", FORMS)
    hint = FORMS
    if re.match(r"\w[\w-]*(\.[\w-]+)+(:\d+)?/[^/]", body):
        hint = f"If it is an address, write https://{typed}."
    if is_bare_word(typed):
        hint = f"{command('find', typed)} looks for a skill of that name. {hint}"
    raise SkillError("source-not-found", f"there is no file or folder '{typed}'", hint)


def _scp(address: str, ref: str | None) -> SourceSpec:
    spec = SourceSpec("git", address, address, ref)
    host, _, path = address.partition(":")
    page = None if ref or path.endswith(".git") else _page_at("", path)
    if page is None or not page.ref_in_path:
        return spec
    return _of_page(f"{host}:{page.repository}", page, spec)


def _package(typed: str, fragment: str) -> SourceSpec:
    found = _PACKAGE.fullmatch(typed)
    if found is None:
        hint = "Write python:NAME or npm:NAME, with no version: the installed one is used."
        raise SkillError("invalid-source", f"'{typed}' does not name a package", hint)
    location = found[1] + (python_name(found[2]) if found[1] == "python:" else found[2])
    spec = SourceSpec("package", location, location, skill=found[3])
    if fragment or re.match(r"[\^~]|\d+\.|latest$", found[3] or ""):
        raise _no_versions(spec)
    return spec


def _no_versions(spec: SourceSpec) -> SkillError:
    return SkillError(
        "invalid-source",
        f"{spec.location} takes no version, since the installed one is used",
        f"Install that version of the package in the project, and write {spec.location}.",
    )


def _shorthand(forge: str, text: str, ref: str | None) -> SourceSpec:
    located = re.fullmatch(r"(.*[^/])@([^/@]+)", text)
    text, skill = located.groups() if located else (text, None)
    parts = text.strip("/").split("/")
    # GitLab nests groups, so there the repository's end can be marked.
    ends = [at + 1 for at, part in enumerate(parts) if part.endswith(".git") and forge == "gitlab"]
    end = ends[0] if ends else 2
    return _on_forge(forge, parts[:end], parts[end:])._replace(ref=ref, skill=skill)


def _of_page(origin: str, page: _ForgePage, literally: SourceSpec) -> SourceSpec:
    location = without_credentials(origin) if "://" in origin else origin
    ref = check_ref(page.ref or "")
    path = _folder(page.inside)
    return SourceSpec("git", location, origin, ref, path, None, page.ref_in_path, literally)


def _on_forge(forge: str, repository: list[str], inside: list[str]) -> SourceSpec:
    slug = "/".join(repository).removesuffix(".git")
    if len(repository) < 2 or not all(map(_SEGMENT.fullmatch, slug.split("/"))):
        raise SkillError(
            "invalid-source", f"'{slug}' does not name a repository", f"Write {forge}:user/repo."
        )
    location = f"{forge}:{slug}{'.git' if len(repository) > 2 else ''}"
    return SourceSpec("git", location, f"https://{_FORGES[forge]}/{slug}", path=_folder(inside))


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


def _parse_url(address: str, fragment: str) -> SourceSpec:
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
    forge = next((name for name, known in _FORGES.items() if known == host), None)
    if forge is None:
        return _as_page(url, host, _plain_url(url, host, fragment, is_git))
    page = re.fullmatch(_PAGES[forge], unquote(url.path.strip("/")))
    if page is None:
        return _plain_url(url, host, fragment, is_git)
    repository, inside = page.groups("")
    spec = _on_forge(forge, repository.split("/"), inside.split("/"))
    if url.username:
        spec = spec._replace(address=url._replace(path=f"/{repository}", query="").geturl())
    # After a page's address, a fragment is one of its anchors.
    is_anchor = inside or url.query or fragment == "readme"
    return spec._replace(ref=None if is_anchor else check_ref(fragment), ref_in_path=bool(inside))


def _as_page(url: SplitResult, host: str, plain: SourceSpec) -> SourceSpec:
    """Read an address as a forge's page first, and then as it stands. Any host may be a forge."""
    page = _page_at(host, url.path, url.query)
    is_file = plain.kind == "web" and not url.path.lower().endswith((".md", ".json"))
    if page is None or is_file or url.path.rstrip("/").endswith(".git"):
        return plain
    origin = url._replace(path=page.repository, query="").geturl()
    if origin == url.geturl().rstrip("/"):
        return plain._replace(kind="git")
    # After a page's address a fragment is one of its anchors, so it is no ref.
    return _of_page(origin, page, plain)


def _plain_url(url: SplitResult, host: str, fragment: str, is_git: bool) -> SourceSpec:
    address = url.geturl()
    location = without_credentials(address)
    if is_git or url.path.rstrip("/").endswith(".git"):
        return SourceSpec("git", location, address, check_ref(fragment))
    if is_download(url.path) or "/.well-known/" in url.path:
        return SourceSpec("web", location, address)
    ref = check_ref(fragment)
    return SourceSpec("git" if host in _GIT_HOSTS else "url", location, address, ref)


def _page_at(host: str, path: str, query: str = "") -> _ForgePage | None:
    """Read a URL's path as a forge would. None if it looks like no forge's page."""
    path = path.rstrip("/")
    asked = {key: values[-1] for key, values in parse_qs(query).items()}
    if host == "bitbucket.org":
        return _with_ref_in_path(path, _BITBUCKET)
    if found := _AZURE.fullmatch(path):
        # GB is a branch, GT a tag and GC a commit.
        ref = found[2] or re.sub("^G[BTC]", "", asked.get("version", ""))
        return _ForgePage(found[1], asked.get("path", "").split("/"), ref or None)
    if found := _BITBUCKET_SERVER.fullmatch(path):
        owner = f"~{found[3]}" if found[2] == "users" else found[3]
        ref = re.sub("^refs/(heads|tags)/", "", asked.get("at", ""))
        repository = f"{found[1]}/scm/{owner.lower()}/{found[4]}.git"
        return _ForgePage(repository, unquote(found[5] or "").split("/"), ref or None)
    return _with_ref_in_path(path, _GITLAB) or _with_ref_in_path(path, f"{_GITEA}|{_GITHUB}")


def _with_ref_in_path(path: str, markers: str) -> _ForgePage | None:
    found = re.fullmatch(rf"(/?[^/]+(?:/[^/]+)+?)/(?:{markers})/(.+)", path)
    return _ForgePage(found[1], unquote(found[2]).split("/"), ref_in_path=True) if found else None
