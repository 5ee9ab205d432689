"""The syntax of a source, as typed and as the lock records it."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from skillctl.base.errors import SkillError
from skillctl.base.names import is_passable, is_source_path
from skillctl.formats.model import HEADER_FILES
from skillctl.formats.pages import ForgePage, page_at

_FORGES = {"github": "github.com", "gitlab": "gitlab.com"}
_GIT_HOSTS = {"bitbucket.org", "codeberg.org", "gist.github.com"}
_SCP_FORM = re.compile(r"(?:\w[\w.-]*@\w[\w.-]*|\w[\w-]*\.[\w.-]+|\w[\w-]+(?=:.*\.git$)):[^:\s]\S*")
_SEGMENT = re.compile(r"\w[\w.-]*|\.[\w-][\w.-]*")
_BAD_REF = re.compile(r"^[-+/]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/$")
_SECRET_PARAMETER = re.compile(r"(?i).*(token|secret|signature|password|credential|key)|sig|auth")
VERSION_RANGE = re.compile(r"([\^~])v?(\d{1,9}(?:\.\d{1,9}){0,2})")
# The skill after a ref that cannot itself hold an @.
_PICK = re.compile(rf"(?P<source>[^#]+)#(?P<ref>{VERSION_RANGE.pattern}|)@(?P<skill>[^@#]+)")
_PACKAGE = re.compile(r"(python:|npm:(?:@\w[\w.-]*/)?)(\w[\w.-]*)(?:@([^@]+))?", re.ASCII)
_FORMS = "Use github:user/repo, a git or web URL, a folder, or a zip."


class SourceSpec(NamedTuple):
    # "url" is an address that may turn out to be either git or web.
    kind: Literal["git", "local", "web", "url", "package"]
    # What the lock and messages say. Never holds credentials.
    location: str
    # What is opened. May hold credentials.
    address: str
    ref: str | None = None
    path: str = ""
    skill: str | None = None
    # True when `path` starts with a ref, as in a browser's URL; only the remote can split them.
    ref_in_path: bool = False
    # For what only looks like a forge's page: the address as it stands, to be tried next.
    literally: "SourceSpec | None" = None

    def __repr__(self) -> str:
        return f"<source {self.location}>"


def parse(typed: str, base: Path) -> SourceSpec:
    """Relative paths are read from the current folder, and recorded relative to `base`."""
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
    """The lock's `source` is never a shorthand, so a folder of the same name cannot shadow it."""
    _check_text(source)
    ref = check_ref(ref or "")
    if source.startswith(".") or os.path.isabs(source):
        address = os.path.normpath(base / source)
        return SourceSpec("git" if is_git else "local", source, address, ref)
    spec = parse_remote(source)
    spec = spec.literally or spec
    if spec.kind == "package":
        return spec._replace(ref=ref)
    if is_git or spec.kind == "local":
        return spec._replace(kind="git" if is_git else "local", ref=ref)
    return SourceSpec("web", source, source)


def _with_pick(spec: SourceSpec, ref: str, skill: str) -> SourceSpec:
    if ref and spec.kind == "package":
        raise _no_versions(spec)
    if ref and spec.kind != "web":
        return spec._replace(kind="git", ref=ref, skill=skill, literally=None)
    if spec.kind == "git" and not (spec.ref or spec.ref_in_path or spec.literally):
        # A branch may start with an @, so the remote decides.
        return spec._replace(ref=check_ref(f"@{skill}"))
    literally = spec.literally and spec.literally._replace(skill=skill)
    return spec._replace(skill=skill, literally=literally)


def is_shorthand(typed: str, spec: SourceSpec) -> bool:
    """Whether a source was taken for GitHub's though it names no host."""
    return spec.location.startswith("github:") and bool(re.match(r"[\w-]+/", typed.strip()))


def is_bare_word(typed: str) -> bool:
    """Whether this is spelled as a skill's name is, and no file or folder has that name."""
    return bool(re.fullmatch(r"\w[\w*?-]*", typed)) and not os.path.lexists(typed)


def _check_text(source: str) -> None:
    if not source.strip() or not is_passable(source):
        raise SkillError("invalid-source", "the source is empty or not text", _FORMS)


def digest_ref(sha256: str) -> str | None:
    """Spell the ref that pins a download to its digest. It has no colon, which no ref may."""
    return f"sha256-{sha256}" if sha256 else None


def same_source(one: str, other: str) -> bool:
    """Whether two locations differ at most in case, or in how they end."""
    return comparable(one) == comparable(other)


def comparable(location: str) -> str:
    return location.lower().rstrip("/").removesuffix(".git")


def is_download(path: str) -> bool:
    return path.lower().endswith((".zip", ".skill", ".tar", ".tgz", ".tar.gz", ".md", ".json"))


def check_ref(ref: str) -> str | None:
    if (_BAD_REF.search(ref) and not VERSION_RANGE.fullmatch(ref)) or not is_passable(ref):
        raise SkillError(
            "invalid-source",
            f"'{ref}' is not a valid ref",
            "Give a branch, a tag, a commit, or a range such as ^1.2.",
        )
    return ref or None


def _local(path: str, ref: str | None, base: Path) -> SourceSpec:
    address = os.path.abspath(path)
    is_bare = all(os.path.exists(f"{address}/{part}") for part in ("HEAD", "objects", "refs"))
    return SourceSpec("git" if ref or is_bare else "local", _portable(address, base), address, ref)


def _portable(address: str, base: Path) -> str:
    """Relative, unless the two paths share nothing and so would never move together."""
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
        return _url(body, fragment)
    if forge in _FORGES:
        return _shorthand(forge, rest, check_ref(fragment))
    if bare := re.match(r"(?:www\.)?(github|gitlab)\.com/(.*)", body):
        if re.fullmatch(r"[^/]+/[^/]+@[^/]+", bare[2]):
            return _shorthand(bare[1], bare[2], check_ref(fragment))
        return _url(f"https://{body}", fragment)
    if _SCP_FORM.fullmatch(body):
        return _scp(body, check_ref(fragment))
    if forge in ("python", "npm"):
        return _package(body, fragment)
    if re.match(r"[A-Za-z0-9][\w-]*/[^/]", body) and not is_download(body):
        return _shorthand("github", body, check_ref(fragment))
    if re.match(r"[A-Za-z][\w+.-]+:", body):
        raise SkillError("invalid-source", f"'{forge}:' is not a kind of source", _FORMS)
    hint = _FORMS
    if is_bare_word(typed):
        hint = f"`skillctl find {typed}` looks for a skill of that name. {hint}"
    raise SkillError("source-not-found", f"there is no file or folder '{typed}'", hint)


def _scp(address: str, ref: str | None) -> SourceSpec:
    spec = SourceSpec("git", address, address, ref)
    host, _, path = address.partition(":")
    page = None if ref or path.endswith(".git") else page_at("", path)
    if page is None or not page.ref_in_path:
        return spec
    return _of_page(f"{host}:{page.repository}", page, spec)


def _of_page(origin: str, page: ForgePage, literally: SourceSpec) -> SourceSpec:
    location = without_credentials(origin) if "://" in origin else origin
    ref, path = check_ref(page.ref or ""), _folder(page.inside)
    return SourceSpec("git", location, origin, ref, path, None, page.ref_in_path, literally)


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


def python_name(name: str) -> str:
    """Normalise a distribution's name, as Python's packaging does."""
    return re.sub(r"[-_.]+", "-", name).lower()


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


def _url(address: str, fragment: str) -> SourceSpec:
    is_git = address.startswith("git+")
    address = address.removeprefix("git+")
    try:
        url = urlsplit(address)
        has_host = bool(url.hostname and url.hostname[0] != "-" and url.port != 0)
    except ValueError:
        raise SkillError("invalid-source", "the URL's host or port is malformed", _FORMS) from None
    if url.scheme not in ("http", "https", "ssh", "git", "file"):
        raise SkillError("invalid-source", f"'{url.scheme}:' URLs are not supported", _FORMS)
    if url.scheme == "file":
        return _file_url(address, url, fragment)
    if not has_host:
        raise SkillError("invalid-source", "the URL has no host", _FORMS)
    if url.scheme.startswith("http"):
        return _http_url(url, fragment, is_git)
    return SourceSpec("git", without_credentials(address), address, check_ref(fragment))


def _file_url(address: str, url: SplitResult, fragment: str) -> SourceSpec:
    from urllib.request import url2pathname

    try:
        path = url2pathname(url.path)
    except OSError:
        raise SkillError("invalid-source", "the file URL names no local path", _FORMS) from None
    if os.path.isfile(path):
        return SourceSpec("local", address, path)
    return SourceSpec("git", address, address, check_ref(fragment))


def _http_url(url: SplitResult, fragment: str, is_git: bool) -> SourceSpec:
    host = (url.hostname or "").removeprefix("www.")
    parts = [unquote(part) for part in url.path.strip("/").split("/")]
    forge = next((name for name, known in _FORGES.items() if known == host), None)
    marker = parts.index("-") if "-" in parts[2:] else 2 if forge == "github" else len(parts)
    repository, page = parts[:marker], [part for part in parts[marker:] if part != "-"]
    browsing = len(page) > 1 and page[0] in ("tree", "blob", "commit")
    if page[:2] == ["releases", "tag"]:
        browsing, page = True, page[1:]
    if browsing or (forge and not page):
        origin = url._replace(path="/" + "/".join(repository), query="").geturl()
        spec = SourceSpec("git", without_credentials(origin), origin, path=_folder(page[1:]))
        if forge:
            spec = _on_forge(forge, repository, page[1:])
            spec = spec._replace(address=origin) if url.username else spec
        # After a page's address, a fragment is one of its anchors.
        is_anchor = browsing or fragment == "readme"
        return spec._replace(ref=None if is_anchor else check_ref(fragment), ref_in_path=browsing)
    spec = _plain_url(url, host, fragment, is_git)
    return spec if forge else _as_page(url, host, spec)


def _as_page(url: SplitResult, host: str, plain: SourceSpec) -> SourceSpec:
    """Any host may be a forge, so an address is tried as a page first, and then as it stands."""
    page = page_at(host, url.path, url.query)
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
    return SourceSpec(
        "git" if host in _GIT_HOSTS else "url", location, address, check_ref(fragment)
    )


def without_credentials(address: str) -> str:
    url = urlsplit(address)
    user, _, host = url.netloc.rpartition("@")
    # An SSH user name is part of the address; over HTTP it is often a token.
    user = user.partition(":")[0] if url.scheme == "ssh" else ""
    kept = [
        parameter
        for parameter in url.query.split("&")
        if not _SECRET_PARAMETER.fullmatch(parameter.partition("=")[0])
    ]
    return url._replace(netloc=f"{user}@{host}" if user else host, query="&".join(kept)).geturl()
