"""Places where a skill may belong, but whose files the source does not hold."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillctl.base import limits
from skillctl.base.filetree.nodes import is_below, parents
from skillctl.formats.encoding import decode
from skillctl.formats.source.spec import without_credentials
from skillctl.sources.skill_folders import Folders
from skillctl.sources.source import Source

GITMODULES = ".gitmodules"
_SETTING = re.compile(r'(?im)^[ \t]*(path|url)[ \t]*=[ \t]*"?([^"\r\n]*)')


class Gap(NamedTuple):
    path: str
    reason: str
    hint: str


def find_gaps(source: Source, scope: str, skills: Folders, links: Iterable[str]) -> Iterator[Gap]:
    """Yield the submodules and bad links that stand among skills, and not inside one."""
    homes = {folder.rpartition("/")[0] for folder in skills if folder}

    def may_be_skill(path: str) -> bool:
        is_likely = path.rpartition("/")[0] in homes or re.search("(?i)skill|plugin", path)
        return bool(is_likely or not skills) and not any(each in skills for each in parents(path))

    for path, (url, commit) in submodules(source).items():
        if (is_below(path, scope) or is_below(scope, path)) and may_be_skill(path):
            yield _submodule(path, url, commit)
    for path in links:
        folder = path.rpartition("/")[0]
        # An agent's dot-folder often links to skills that only its owner has.
        is_among_skills = folder and folder in homes | {"skills"} and "/." not in f"/{path}"
        if is_among_skills and source.resolve(path) is None:
            yield Gap(path, "it is a link to nothing inside the source", "Tell the source's owner.")


def submodules(source: Source) -> dict[str, tuple[str, str]]:
    """Give each one's address and commit. A zip or a plain clone knows only the address."""
    urls = _addresses(source)
    if not source.commit:
        return {path: (url, "") for path, url in urls.items() if not any(source.below(path))}
    return {
        path: (urls.get(path, ""), node.content_id() or "")
        for path, node in source.nodes.items()
        if node.kind == "submodule"
    }


def _addresses(source: Source) -> dict[str, str]:
    node = source.nodes.get(GITMODULES)
    if node is None or node.kind != "file":
        return {}
    source.fetch([node])
    text = decode(node.read()).text if node.size <= limits.HEADER_FILE.value else ""
    sections = (
        {key.lower(): value.strip() for key, value in _SETTING.findall(section)}
        for section in text.split("[submodule")
    )
    return {each["path"]: each.get("url", "") for each in sections if "path" in each}


def _submodule(path: str, url: str, commit: str) -> Gap:
    try:
        url = without_credentials(url) if "://" in url else url
    except ValueError:
        url = ""
    reason = "it is a git submodule"
    if url:
        reason += f", {url}"
    if commit:
        reason += f" at {commit}"
    return Gap(path, reason, "Install it from its own repository.")
