"""The public directory of skills, which is told the query."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlencode

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.names import safe_name
from skillctl.formats.encoding import well_formed
from skillctl.formats.source.spec import SourceSpec, without_credentials
from skillctl.formats.source.syntax import parse_remote
from skillctl.sources.web.http import download
from skillctl.sources.web.index import parse_listing

_ADDRESS = "https://skills.sh"
_REPOSITORY = re.compile(r"[A-Za-z0-9][\w-]*/\.?\w[\w.-]*", re.ASCII)
_SITE = re.compile(r"([a-z0-9-]+\.)+(?!localhost$)[a-z]{2,}")


class Mention(NamedTuple):
    name: str
    spec: SourceSpec
    installs: int | None


def ask_directory(query: str, limit: int) -> list[Mention]:
    """Search the directory. An entry that names neither a repository nor a site is left out."""
    base = os.environ.get("SKILLS_API_URL", "").strip().rstrip("/") or _ADDRESS
    if not re.match(r"https?://[^\[\]]+$", base):
        hint = f"Set it to an address such as {_ADDRESS}, or unset it."
        raise SkillError("invalid-setting", "SKILLS_API_URL is not a web address", hint)
    address = f"{base}/api/search?{urlencode({'q': well_formed(query), 'limit': limit})}"
    with download(address, limits.INDEX) as fetched:
        answer = parse_listing(fetched.file.read())
    if answer is None:
        message = f"{without_credentials(base)} did not answer with a list of skills"
        raise SkillError("invalid-index", message, "Retry later, or check SKILLS_API_URL.")
    return list(filter(None, map(_mention, answer["skills"])))[:limit]


def _mention(entry: Any) -> Mention | None:
    if not isinstance(entry, dict):
        return None
    name, source = entry.get("name"), entry.get("source")
    if not (isinstance(name, str) and name and isinstance(source, str)):
        return None
    if _REPOSITORY.fullmatch(source):
        spec = parse_remote(f"github:{source}")
    elif _SITE.fullmatch(source):
        spec = parse_remote(f"https://{source}")
    else:
        return None
    installs = entry.get("installs")
    return Mention(safe_name(name), spec, installs if type(installs) is int else None)
