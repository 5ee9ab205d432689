"""A well-known index as a source. Each skill is downloaded only when it is loaded."""

import json
import shutil
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urljoin, urlsplit

from skillctl.base import limits, system, userdirs
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.delete import own_place, replacing
from skillctl.base.filetree.hashes import digest, sha256_of
from skillctl.base.filetree.nodes import Tree
from skillctl.base.names import is_source_path, safe_name
from skillctl.formats.encoding import well_formed
from skillctl.formats.header import SKILL_MD
from skillctl.formats.model import Header, unreadable
from skillctl.sources.archive import LooseSource, error_instead, open_file
from skillctl.sources.source import Loaded, Source
from skillctl.sources.spool import Spool
from skillctl.sources.web import WELL_KNOWN_INDEX

if TYPE_CHECKING:
    from skillctl.sources.web.http import Download

SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
INDEX_PATHS = (WELL_KNOWN_INDEX, ".well-known/skills/index.json")
# Beside the index, `publish` lists the archives of earlier versions by their lock digests.
EARLIER = "skillctl-earlier.json"
# The key that `publish` adds to an entry. The RFC has clients ignore keys that they do not know.
CONTENT = "x-skillctl"
_TELL_PUBLISHER = "Tell the site's owner."


def parse_listing(content: bytes) -> dict[str, Any] | None:
    """Read a JSON object with a list of `skills`, as an index and a directory's answer are."""
    try:
        listing = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return (
        listing if isinstance(listing, dict) and isinstance(listing.get("skills"), list) else None
    )


def content_record(archive_digest: str, tree: Tree) -> dict[str, Any]:
    """Say what an archive holds, so that a client can compare it with a lock without a download.

    It names the archive, because another tool may replace that and leave this record behind.
    """
    return {"archive": archive_digest, "digest": digest(tree), "programs": _programs(tree)}


def _programs(tree: Tree) -> list[str]:
    return sorted(path for path, node in tree.items() if node.executable)


class IndexSource(Source):
    names_are_final = True

    def __init__(self, index: dict[str, Any], url: str, login: str, spool: Spool) -> None:
        super().__init__({}, "")
        if index.get("$schema") not in (None, SCHEMA):
            raise SkillError(
                "invalid-index",
                f"the index has an unknown $schema, {index['$schema']}",
                "Upgrade skillctl.",
            )
        self._url, self._login, self._spool = url, login, spool
        self._has_digests = "$schema" in index
        self._entries: dict[str, Any] = {}
        self._headers: dict[str, Header | SkillError] = {}
        for number, entry in enumerate(index["skills"], 1):
            name = entry.get("name") if isinstance(entry, dict) else None
            folder = safe_name(name) if isinstance(name, str) and name else ""
            if not folder or folder in self._entries:
                problem = f"repeats the name '{folder}'" if folder else "has no name"
                self._headers[f"entry {number}"] = unreadable(f"it {problem}", _TELL_PUBLISHER)
            else:
                self._entries[folder] = entry
                self._headers[folder] = self._describe(entry)

    def _describe(self, entry: dict[str, Any]) -> Header | SkillError:
        if "digest" in entry or self._has_digests:
            if entry.get("type") not in ("skill-md", "archive"):
                return unreadable(f"its type, {entry.get('type')}, is unknown", "Upgrade skillctl.")
            if not all(isinstance(entry.get(key), str) for key in ("url", "digest")):
                return unreadable("the index gives no url or no digest for it", _TELL_PUBLISHER)
        else:
            files = entry.get("files")
            if not isinstance(files, list) or not all(isinstance(path, str) for path in files):
                return unreadable("the index lists no files for it", _TELL_PUBLISHER)
            if not all(map(is_source_path, [entry["name"], *files])):
                return unreadable("a file in the index escapes its folder", _TELL_PUBLISHER)
        description = well_formed(str(entry.get("description") or ""))
        return Header("", entry["name"], description, None, None, [], {}, [])

    def advertised(self) -> dict[str, Header | SkillError]:
        return self._headers

    def load(self, folder: str, locked: str | None = None) -> Loaded:
        header = self._headers.get(folder)
        if header is None:
            raise SkillError("not-found", f"the index has no skill '{folder}'", _TELL_PUBLISHER)
        if isinstance(header, SkillError):
            raise header
        entry = self._entries[folder]
        files = self._artifact(entry) if "digest" in entry else self._loose_files(entry)
        loaded = files.load("")
        # The RFC demands this. From any other source such a link is only left out.
        links = files.escaping_links()
        if links and digest(loaded.tree) != locked:
            message = f"the archive of {folder} is unsafe: the link '{links[0]}' leaves it"
            raise SkillError("unsafe-archive", message, _TELL_PUBLISHER)
        return loaded

    def still_holds(self, folder: str, locked: str, installed: Tree) -> bool:
        entry = self._entries.get(folder, {})
        record = entry.get(CONTENT)
        if not isinstance(record, dict) or record.get("archive") != entry.get("digest"):
            return False
        # A digest is blind to executable bits. Windows keeps none, nor has a missing skill any.
        has_bits = bool(installed) and not system.IS_WINDOWS
        has_same_programs = not has_bits or record.get("programs") == _programs(installed)
        return record.get("digest") == locked and has_same_programs

    def earlier(self, locked: str) -> Tree | None:
        # Only skillctl's sites have the listing, and others answer in any way for a missing file.
        damage = (ValueError, TypeError, KeyError, AttributeError, RecursionError)
        with ignoring("source-not-found", "authentication", "invalid-archive"), suppress(*damage):
            with self._download(EARLIER) as listing:
                link = json.loads(listing.file.read(limits.INDEX.value))[locked]
            with self._download(link) as fetched:
                return open_file(fetched.file, link, self._spool).load("").tree
        return None

    def _download(self, link: str) -> AbstractContextManager["Download"]:
        # `publish` needs this module's constants, and must not pay for httpx2.
        from skillctl.sources.web.http import download

        return download(self._address(link))

    def _address(self, reference: str) -> str:
        """Resolve a link of the index. A login goes only to the host that it was typed for."""
        try:
            url = urlsplit(urljoin(self._url, reference))
        except ValueError:
            raise unreadable(f"its url, {reference}, is malformed", _TELL_PUBLISHER) from None
        home = urlsplit(self._url)
        if self._login and (url.scheme, url.netloc) == (home.scheme, home.netloc):
            url = url._replace(netloc=f"{self._login}@{url.netloc}")
        return url.geturl()

    def _artifact(self, entry: dict[str, Any]) -> Source:
        """Open a skill's archive. It is cached under its digest, so it is downloaded once."""
        label = SKILL_MD if entry["type"] == "skill-md" else entry["url"]
        wanted = entry["digest"].lower()
        cached = userdirs.cache_dir() / "web" / f"{userdirs.key_for(wanted)}.download"
        with suppress(OSError), open(cached, "rb") as file:
            if f"sha256:{sha256_of(file)}" == wanted:
                return open_file(file, label, self._spool)
        with self._download(entry["url"]) as fetched:
            if f"sha256:{sha256_of(fetched.file)}" != wanted:
                raise SkillError(
                    "digest-mismatch",
                    f"{entry['url']} does not match its digest in the index",
                    "It was damaged or changed on the way. Retry, or tell the site's owner.",
                )
            with suppress(OSError):
                cached.parent.mkdir(parents=True, exist_ok=True)
                with replacing(cached, own_place, durable=False) as copy:
                    fetched.file.seek(0)
                    shutil.copyfileobj(fetched.file, copy)
            return open_file(fetched.file, label, self._spool)

    def _loose_files(self, entry: dict[str, Any]) -> Source:
        limits.SKILL_FILES.check(len(entry["files"]), "the skill")
        nodes: Tree = {}
        size = 0
        for path in entry["files"]:
            with self._download(quote(f"{entry['name']}/{path}")) as fetched:
                if path == SKILL_MD and (wrong := error_instead(path, fetched.file.read(2000))):
                    raise unreadable(f"its SKILL.md is {wrong}", _TELL_PUBLISHER)
                fetched.file.seek(0)
                nodes[path] = self._spool.add(fetched.file)
            size += nodes[path].size
            limits.SKILL_SIZE.check(size, "the skill")
        return LooseSource(nodes, entry["name"])
