"""The addresses that forges give to a repository's pages, and what each of them shows."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, unquote


class ForgePage(NamedTuple):
    # The path by which git reaches the repository, still quoted.
    repository: str
    # The folder or file that is shown. With `ref_in_path`, a ref comes first.
    inside: list[str]
    ref: str | None = None
    ref_in_path: bool = False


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
