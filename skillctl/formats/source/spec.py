"""Where a source is, and how a user would type it."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from skillctl.base.errors import SkillError
from skillctl.base.names import is_passable
from skillctl.base.userdirs import current_folder

_BAD_REF = re.compile(r"^[-+/]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/$")
# A secret may have any name, so only parameters that plainly hold none are shown or stored.
_PLAIN_PARAMETER = re.compile(
    r"(?i)(?:v|version|api-version|ref|ref_type|tag|branch|at|path|file|name|skill|job|format"
    r"|raw|dl|download|inline|export)(?:=.*)?|[\w.-]+=(?:true|false|yes|no|\d|v?\d+(?:\.\d+)+|)"
)
VERSION_RANGE = re.compile(r"([\^~])v?(\d{1,9}(?:\.\d{1,9}){0,2})")
NO_LOGIN_IN_CLEAR = "No login is sent over plain HTTP. Use its https address."
FORMS = "Use github:user/repo, a git or web URL, a folder, or a zip."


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
    # Once it is opened: the tag that `ref` chose.
    tag: str | None = None

    def __repr__(self) -> str:
        return f"<source {self.location}>"


def digest_ref(sha256: str) -> str | None:
    """Spell the ref that pins a download to its digest. It has no colon, which no ref may."""
    return f"sha256-{sha256}" if sha256 else None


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


def python_name(name: str) -> str:
    """Normalise a distribution's name, as Python's packaging does."""
    return re.sub(r"[-_.]+", "-", name).lower()


def without_credentials(address: str) -> str:
    url = urlsplit(address)
    user, _, host = url.netloc.rpartition("@")
    # An SSH user name is part of the address; over HTTP it is often a token.
    user = user.partition(":")[0] if url.scheme == "ssh" else ""
    return without_secret_parameters(
        url._replace(netloc=f"{user}@{host}" if user else host).geturl()
    )


def without_secret_parameters(address: str) -> str:
    base, _, query = address.partition("?")
    kept = "&".join(filter(_PLAIN_PARAMETER.fullmatch, query.split("&")))
    return f"{base}?{kept}" if kept else base


def is_unencrypted(address: str) -> bool:
    """Whether a login for this address would cross a network in clear."""
    url = urlsplit(address)
    is_loopback = re.fullmatch(r"localhost|127(\.\d+){3}|::1", url.hostname or "")
    return url.scheme == "http" and not is_loopback


def spell_source(spec: SourceSpec) -> str:
    """Spell a source for a command. The lock reads a path from the project, and a command not."""
    ref = f"#{spec.ref}" if spec.ref and spec.kind == "git" else ""
    if not os.path.isabs(spec.address):
        return spec.location + ref
    return spell_path(spec.address) + ref


def spell_path(path: str) -> str:
    """Spell an absolute path for a command, so that it is taken for no name or repository."""
    place, here = Path(path), current_folder()
    if not place.is_relative_to(here):
        return place.as_posix()
    relative = place.relative_to(here).as_posix()
    return f"./{relative}" if place.is_dir() else relative


def spell_pick(spec: SourceSpec, skill: str, page: str = "") -> str:
    """Spell the one argument that installs a skill, given by name or by path.

    `page` is the forge's page that the source was opened by, which alone can name its folder.
    """
    if spec.kind == "package":
        return f"{spec.location}@{skill}"
    if spec.location.startswith(("github:", "gitlab:")):
        inside = f"/{skill}" if "/" in skill else f"/{spec.path}".rstrip("/") + f"@{skill}"
        ref = f"#{spec.ref}" if spec.ref else ""
        return spec.location + inside + ref
    if page and spec.path:
        page = page.partition("#")[0]
        return f"{without_credentials(page) if '://' in page else page}#@{skill}"
    if spec.ref and spec.kind == "git":
        return f"{spell_source(spec)}@{skill}"
    return f"{spell_source(spec)}#@{skill}"
