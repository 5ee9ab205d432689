"""One spelling for each source, so that a rule about it holds however it is written."""

import os
import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

from skillctl.base.filetree.nodes import parents
from skillctl.formats.source.spec import is_download, python_name, without_secret_parameters

LOCAL = "local"
# Hosts that serve a forge's repositories, each with what comes before the owner in its paths.
_FORGES = {
    "github.com": ("github", ""),
    "ssh.github.com": ("github", ""),
    "codeload.github.com": ("github", ""),
    "raw.githubusercontent.com": ("github", ""),
    "raw.github.com": ("github", ""),
    "api.github.com": ("github", "repos/"),
    "gitlab.com": ("gitlab", ""),
    "altssh.gitlab.com": ("gitlab", ""),
}
# Azure DevOps and Bitbucket give one repository several hosts and paths. These apply in order.
_ALIASES = (
    (
        r"^(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+/[^/]+)/",
        r"dev.azure.com/\1/_git/",
    ),
    (r"^(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3\b", "dev.azure.com"),
    (r"^([^./]+)\.visualstudio\.com(?:/defaultcollection)?(?=/|$)", r"dev.azure.com/\1"),
    (r"^(dev\.azure\.com/[^/]+)/_git/([^/]+)", r"\1/\2/_git/\2"),
    (r"^altssh\.(?=bitbucket\.org(?:/|$))", ""),
    (r"^([^/]+)/scm(/[^/]+/[^/]+)$", r"\1\2"),
)
_URL = re.compile(r"(?:git\+)?(?P<scheme>[a-z]+)://(?:[^/]*@)?(?P<host>[^/]*)(?P<path>.*)", re.S)
_SCP = re.compile(
    r"(?:[^/:@]+@(?P<named>[^/:]+)|(?P<host>[^/:]+\.[^/:]+)):(?!\d+/)(?P<path>.*)", re.S
)


def is_local(source: str) -> bool:
    return bool(re.match(r"[./\\~]|[a-zA-Z]:[/\\]|(?i:(git\+)?file:)|(local|stdin)$", source))


def canonical(source: str) -> str:
    """Spell a source, or a pattern for sources, without its ref, path, login or protocol.

    That gives `github:owner/repo`, `gitlab:group/repo`, `https://host/path`, a package, or `local`.
    """
    if is_local(source):
        return LOCAL
    text = source.strip().lower().partition("#")[0]
    if url := _URL.fullmatch(text):
        # An SSH port says nothing about which server it is.
        port = r":(80|443)$" if url["scheme"].startswith("http") else r":\d+$"
        return _on_host(re.sub(port, "", url["host"]), url["path"].partition("?")[0])
    if scp := _SCP.fullmatch(text):
        return _on_host(scp["named"] or scp["host"], scp["path"])
    kind, has_kind, rest = text.partition(":")
    first, _, path = text.partition("/")
    if kind in ("python", "npm") and has_kind:
        return text if kind == "npm" else f"python:{python_name(rest)}"
    if kind in ("github", "gitlab") and has_kind:
        return _on_host(f"{kind}.com", rest.partition("@")[0])
    if "." in first and (path or not has_kind):
        return _on_host(first, path)
    return _on_host("github.com", text.partition("@")[0]) if path and not has_kind else text


def _on_host(host: str, path: str) -> str:
    host = host.rstrip(".").removeprefix("www.")
    path = posixpath.normpath(f"/{unquote(path).lower().lstrip('/')}").strip("/")
    path = re.split(r"\.git(?:/|$)|/-/", path)[0]
    if host not in _FORGES:
        address = f"{host}/{path}".rstrip("/")
        for spelling, usual in _ALIASES:
            address = re.sub(spelling, usual, address)
        return f"https://{address}"
    forge, before = _FORGES[host]
    parts = path.removeprefix(before).split("/")
    return f"{forge}:{'/'.join(parts[:2] if forge == 'github' else parts)}"


def same_source(one: str, other: str) -> bool:
    return one == other or source_key(one) == source_key(other)


@lru_cache(maxsize=256)
def source_key(location: str) -> str:
    """Give the value that all spellings of one source share, however it is reached."""
    if is_local(location):
        return os.path.normcase(location.rstrip("/").removesuffix(".git"))
    # An older lock may have parameters that are not recorded today.
    location = without_secret_parameters(location)
    # A rule on a repository covers its downloads too, but each is a source of its own.
    return location.lower() if is_download(location) or "?" in location else canonical(location)


def matches(source: str, pattern: str) -> bool:
    """Whether a pattern covers a source, or an address that the source lies below."""
    spellings, wanted = [canonical(source)], canonical(pattern)
    if re.search("(?i)/scm/|:7999/", source):
        # A pattern for a whole project of Bitbucket Server keeps the `scm` of its https address.
        spellings.append(re.sub("^https://[^/]+", r"\g<0>/scm", spellings[0]))
    return any(fnmatchcase(above, wanted) for each in spellings for above in (each, *parents(each)))
