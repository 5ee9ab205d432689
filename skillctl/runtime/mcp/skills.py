"""The MCP Skills extension: skills as `skill://` resources, with manifests of digests."""

import base64
import mimetypes
import os
import re
from typing import Any
from urllib.parse import quote, unquote

import mcp.types as types

from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.hashes import exact_hash
from skillctl.base.filetree.nodes import is_binary
from skillctl.formats import markdown, yamltext
from skillctl.formats.header import SKILL_MD
from skillctl.rules.header_rules import check_header
from skillctl.runtime.library.content import resources_of
from skillctl.runtime.library.library import Library
from skillctl.store.files import bundled_file
from skillctl.store.scan import StoredSkill
from skillctl.store.store import Store

EXTENSION = "io.modelcontextprotocol/skills"
_URI = re.compile(r"skill://([^/]+%3A/[^/]+|[^/]+)/(.+)")
_PAGE = 100
# The most that the extension obliges a host to accept.
_MOST_FILES, _MOST_BYTES = 512, 16 * 2**20
# Python's own table, since the system's takes much source code for other formats.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".md": "text/markdown",
    ".markdown": "text/markdown",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".toml": "application/toml",
    ".sql": "application/sql",
    ".xsd": "application/xml",
    **dict.fromkeys((".ts", ".tsx", ".mts", ".cts"), "text/typescript"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "text/javascript"),
}
_CURSOR = re.compile(r"after-((?:[0-9a-f]{2})+)")


class GetSkillParams(types.RequestParams):
    uri: str


class GetSkillResult(types.CacheableResult):
    skill: dict[str, Any]


class ListSkillsResult(types.PaginatedResult, types.CacheableResult):
    skills: list[dict[str, Any]]


class SkillResources:
    """Serves skills' files unaltered, since a host checks them against their digests."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def list_skills(self, params: types.PaginatedRequestParams | None) -> ListSkillsResult:
        page, cursor = self._page(params)
        entries = []
        for skill in page:
            try:
                with os_errors():
                    entries.append(self._library.layers.with_skill(skill.name, _entry))
            except SkillError as error:
                self._library.warn_once("not-served", f"{error.message}. {error.hint}")
        return ListSkillsResult(skills=entries, next_cursor=cursor)

    def list_resources(
        self, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        page, cursor = self._page(params)
        resources = [
            types.Resource(
                uri=_uri(name, SKILL_MD),
                name=name,
                description=header.description,
                mime_type="text/markdown",
            )
            for name, _, header in page
            if header.file == SKILL_MD
        ]
        return types.ListResourcesResult(resources=resources, next_cursor=cursor)

    def _page(
        self, params: types.PaginatedRequestParams | None
    ) -> tuple[list[StoredSkill], str | None]:
        """Give a page and its cursor. That holds a name, so a change skips and repeats no skill."""
        after = ""
        if params is not None and (match := _CURSOR.fullmatch(params.cursor or "")):
            after = bytes.fromhex(match[1]).decode(errors="surrogateescape")
        else:
            refuse_cursor(params)
        rest = [skill for skill in self._library.view().skills if skill.name > after]
        if len(rest) <= _PAGE:
            return rest, None
        return rest[:_PAGE], f"after-{rest[_PAGE - 1].name.encode(errors='surrogateescape').hex()}"

    def list_templates(
        self, params: types.PaginatedRequestParams | None
    ) -> types.ListResourceTemplatesResult:
        refuse_cursor(params)
        template = types.ResourceTemplate(
            uri_template="skill://{name}/{+path}",
            name="skill-file",
            description="A file of a skill, such as its SKILL.md.",
        )
        return types.ListResourceTemplatesResult(resource_templates=[template])

    def get_skill(self, params: GetSkillParams) -> GetSkillResult:
        name, path = _parse(params.uri)
        if path != SKILL_MD:
            raise SkillError("not-found", f"{params.uri} is not the {SKILL_MD} of a skill")
        return GetSkillResult(skill=self._library.layers.with_skill(name, _entry))

    def read(self, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        name, path = _parse(params.uri)

        def read_listed(store: Store, skill: StoredSkill) -> bytes:
            if path not in (skill.header.file, *resources_of(store, skill)):
                raise SkillError("not-found", f"there is no resource {params.uri}")
            if (node := bundled_file(skill.folder, path)).size > _MOST_BYTES:
                raise SkillError("limit", f"{params.uri} is too large to serve")
            return node.read()

        content = self._library.layers.with_skill(name, read_listed)
        kind = _media_type(path, content)
        text = content.decode(errors="replace")
        served: types.TextResourceContents | types.BlobResourceContents
        if is_binary(content) or text.encode() != content:
            blob = base64.b64encode(content).decode()
            served = types.BlobResourceContents(uri=params.uri, mime_type=kind, blob=blob)
        else:
            served = types.TextResourceContents(uri=params.uri, mime_type=kind, text=text)
        return types.ReadResourceResult(contents=[served])


def _media_type(path: str, content: bytes) -> str:
    extension = os.path.splitext(path)[1].lower()
    unknown = "application/octet-stream" if is_binary(content) else "text/plain"
    return _TYPES.get(extension, unknown)


def _uri(name: str, path: str) -> str:
    # The extension wants a skill's own name as the last part before its files.
    return f"skill://{quote(name).replace('%3A', '%3A/')}/{quote(path)}"


def _parse(uri: str) -> tuple[str, str]:
    match = _URI.fullmatch(uri)
    if match is None:
        raise SkillError("not-found", f"{uri} is not of the form skill://NAME/PATH")
    return unquote(match[1].replace("/", "")), unquote(match[2])


def _not_served(name: str, cause: str) -> SkillError:
    message = f"the Skills extension cannot serve {name}: {cause}"
    return SkillError("invalid-skill", message, "It is still on offer through read_skill.")


def _entry(store: Store, skill: StoredSkill) -> dict[str, Any]:
    """Describe a skill for the extension, or raise if it breaks the Agent Skills spec."""
    name, file = skill.name, skill.header.file
    document = markdown.parse(bundled_file(skill.folder, file).read())
    findings = check_header(file, document, name.rpartition(":")[2])
    faults = [f.message for f in findings if f.severity == "error"]
    nodes = {path: bundled_file(skill.folder, path) for path in (file, *resources_of(store, skill))}
    if len(nodes) > _MOST_FILES or sum(node.size for node in nodes.values()) > _MOST_BYTES:
        faults.append(f"it has more than {_MOST_FILES} files or 16 MiB")
    if not name.isascii():
        faults.append("its name is not ASCII")
    if faults or document.frontmatter is None:
        is_role = file.endswith(".json")
        raise _not_served(name, "it is a JSON role, with no SKILL.md" if is_role else faults[0])
    fields = yamltext.parse(document.yaml, typed=True)
    # A host compares these with the file, so they cannot be served as the text that we read.
    for key in ("name", "description"):
        if not isinstance(fields.get(key), str):
            raise _not_served(name, f"YAML does not read its {key} as text; put it in quotes")
    return {
        "uri": _uri(name, SKILL_MD),
        "frontmatter": fields,
        "resources": [
            {
                "uri": _uri(name, path),
                "digest": f"sha256:{exact_hash(node).hex()}",
                "size": node.size,
            }
            for path, node in nodes.items()
        ],
    }


def refuse_cursor(params: types.PaginatedRequestParams | None) -> None:
    """Refuse a cursor that this server did not give. Some clients begin with an empty one."""
    if params is not None and params.cursor:
        raise SkillError("invalid-arguments", "the cursor is not valid; list again without one")
