"""Reading a source as it is typed, and as the lock records it."""

import os
import re
from pathlib import Path

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import is_passable
from skillctl.formats.source.spec import (
    FORMS,
    VERSION_RANGE,
    SourceSpec,
    check_ref,
    is_download,
    python_name,
)
from skillctl.formats.source.urls import FORGES, of_page, on_forge, page_at, parse_url

_SCP_FORM = re.compile(r"(?:\w[\w.-]*@\w[\w.-]*|\w[\w-]*\.[\w.-]+|\w[\w-]+(?=:.*\.git$)):[^:\s]\S*")
# The skill after a ref that cannot itself hold an @.
_PICK = re.compile(rf"(?P<source>[^#]+)#(?P<ref>{VERSION_RANGE.pattern}|)@(?P<skill>[^@#]+)")
_PACKAGE = re.compile(r"(python:|npm:(?:@\w[\w.-]*/)?)(\w[\w.-]*)(?:@([^@]+))?", re.ASCII)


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
        return parse_url(body, fragment)
    if forge in FORGES:
        return _shorthand(forge, rest, check_ref(fragment))
    if bare := re.match(r"(?:www\.)?(github|gitlab)\.com/(.*)", body):
        if re.fullmatch(r"[^/]+/[^/]+@[^/]+", bare[2]):
            return _shorthand(bare[1], bare[2], check_ref(fragment))
        return parse_url(f"https://{body}", fragment)
    if _SCP_FORM.fullmatch(body):
        return _scp(body, check_ref(fragment))
    if forge in ("python", "npm"):
        return _package(body, fragment)
    if re.match(r"[A-Za-z0-9][\w-]*/[^/]", body) and not is_download(body):
        return _shorthand("github", body, check_ref(fragment))
    if re.match(r"[A-Za-z][\w+.-]+:", body):
        raise SkillError("invalid-source", f"'{forge}:' is not a kind of source", FORMS)
    hint = FORMS
    if is_bare_word(typed):
        hint = f"{command('find', typed)} looks for a skill of that name. {hint}"
    raise SkillError("source-not-found", f"there is no file or folder '{typed}'", hint)


def _scp(address: str, ref: str | None) -> SourceSpec:
    spec = SourceSpec("git", address, address, ref)
    host, _, path = address.partition(":")
    page = None if ref or path.endswith(".git") else page_at("", path)
    if page is None or not page.ref_in_path:
        return spec
    return of_page(f"{host}:{page.repository}", page, spec)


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
    return on_forge(forge, parts[:end], parts[end:])._replace(ref=ref, skill=skill)
