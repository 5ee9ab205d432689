"""Where a marketplace's entry leads, and whether it may lead there."""

import ipaddress
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from skillctl.base.errors import SkillError
from skillctl.base.names import is_inner_path, is_passable
from skillctl.formats.source import syntax
from skillctl.formats.source.canonical import is_local
from skillctl.formats.source.spec import SourceSpec, check_ref, digest_ref, without_credentials
from skillctl.sources.fetcher import git_address
from skillctl.sources.marketplace.manifests import Pointer

_TELL_OWNER = "Tell the marketplace's owner."
# For each kind of source that git serves, the key that holds its address.
_GIT_KINDS = {"github": "repo", "url": "url", "git-subdir": "url"}
_SCP_HOST = re.compile(r"(?:[^@/:]+@)?([^@/:]{2,}):")


def spec_of(pointer: Pointer, marketplace: SourceSpec, base: Path) -> SourceSpec:
    """Spell out where a plugin is, with its pin as the ref. Nothing is contacted.

    `base` is the folder from which the lock records local paths.
    """
    target = {key: str(value) for key, value in pointer.target.items() if value}
    kind = target.get("source", "")
    address = target.get("path" if kind == "local" else _GIT_KINDS.get(kind, "url"), "").strip()
    if kind not in (*_GIT_KINDS, "archive", "local") or not address:
        raise _unsupported(pointer, kind, target)
    if kind == "local" or is_local(address):
        spec = _on_disk(pointer, address, marketplace, base)
    else:
        # Unlike what a user types, this must never be taken for a folder that happens to exist.
        spec = _remote(pointer, address)
    if kind == "archive":
        return _archive(pointer, address, target.get("sha256", "").lower())
    if kind == "local":
        return spec
    sha = target.get("sha", "").lower()
    path = target.get("path", "").removeprefix("./").strip("/")
    if sha and not re.fullmatch(r"[0-9a-f]{7,64}", sha):
        raise _refused(pointer, f"is pinned to '{sha}', which is no commit")
    if path not in ("", ".") and not is_inner_path(path):
        raise _refused(pointer, f"has the path '{path}', which leaves its repository")
    ref = check_ref(sha or target.get("ref", "")) or spec.ref
    return spec._replace(kind="git", ref=ref, path=spec.path if path in ("", ".") else path)


def check_host(pointer: Pointer, spec: SourceSpec, marketplace: SourceSpec) -> None:
    """Refuse a server on this machine, unless the marketplace is served from here too."""
    if is_local(spec.address) or not is_here(spec.address):
        return
    is_git = marketplace.kind == "git"
    if not is_here(git_address(marketplace.address) if is_git else marketplace.address):
        raise _on_this_machine(pointer, spec.location)


def is_here(address: str) -> bool:
    """Whether an address is a path, or names a loopback or link-local host."""
    import socket

    if is_local(address):
        return True
    scp = None if "://" in address else _SCP_HOST.match(address)
    host = (scp[1] if scp else urlsplit(address).hostname or "").lower().rstrip(".")
    with suppress(OSError, ValueError):
        # It reads the short and hexadecimal spellings that a client would accept.
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    number = getattr(number, "ipv4_mapped", None) or number
    return number.is_loopback or number.is_unspecified or number.is_link_local


def _remote(pointer: Pointer, address: str) -> SourceSpec:
    try:
        spec = syntax.parse_remote(address)
    except SkillError:
        spec = None
    if spec is None or spec.kind == "package":
        raise _refused(pointer, "has an address that is no repository's and no URL")
    return spec._replace(skill=None, literally=None)


def _on_disk(pointer: Pointer, address: str, marketplace: SourceSpec, base: Path) -> SourceSpec:
    if not is_local(marketplace.address):
        raise _on_this_machine(pointer, address)
    if not is_passable(address):
        raise _refused(pointer, "has an address that is not text")
    if "file:" in address[:9].lower():
        return syntax.parse_remote(address)
    path = os.path.join(marketplace.address, pointer.root, os.path.expanduser(address))
    return syntax.parse(os.path.normpath(path), base)


def _archive(pointer: Pointer, address: str, sha256: str) -> SourceSpec:
    if not re.match(r"(?i)https?://", address):
        raise _refused(pointer, "is an archive with no web address")
    if sha256 and not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise _refused(pointer, f"is pinned to '{sha256}', which is no SHA-256 digest")
    location = without_credentials(address)
    return SourceSpec("web", location, address, digest_ref(sha256))


def _refused(pointer: Pointer, why: str, hint: str = _TELL_OWNER) -> SkillError:
    return SkillError("invalid-source", f"the plugin {pointer.name} {why}", hint)


def _on_this_machine(pointer: Pointer, address: str) -> SkillError:
    why = f"is at {address}, and a remote marketplace cannot name a source on this machine"
    return _refused(pointer, why, "If you mean to install from there, give that source yourself.")


def _unsupported(pointer: Pointer, kind: str, target: dict[str, str]) -> SkillError:
    if kind == "command":
        hint = "Get the plugin's folder yourself, and install that."
        return _refused(pointer, "is made by a shell command, and installing runs nothing", hint)
    if kind == "npm":
        package = "@".join(filter(None, (target.get("package"), target.get("version"))))
        hint = f"Add it to the project with npm, then install npm:{target.get('package', 'NAME')}."
        return _refused(pointer, f"is the npm package {package}", hint)
    return _refused(pointer, "has no source that skillctl can read")
