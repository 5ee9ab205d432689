"""One `Header` from a skill's files. Earlier dialects win, and later ones fill the gaps."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from skillctl.base import limits
from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.nodes import Node, Tree
from skillctl.formats import jsontext, markdown
from skillctl.formats.encoding import decode, well_formed
from skillctl.formats.model import HEADER_FILES, Fields, Finding, Header, leniency, unreadable

SKILL_MD = "SKILL.md"
METADATA_JSON = "metadata.json"
ROLE_JSON = "skill.json"
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_KNOWN_KEYS = frozenset(
    {"name", "description", "version", "author", "tags", "keywords", "metadata"}
)
_MAX_DERIVED_DESCRIPTION = 1024
# All that is left of a link where git or a zip could not make one.
_LINK_AS_TEXT = re.compile(rb"[\w./-]*/[\w.-]+\.(?i:md|json)")


class NoDescription(SkillError):
    """The one fault after which the rest of a header can still be checked."""

    leniencies: list[Finding]


class BadLink(SkillError):
    """The skill's main file is only a link that leads nowhere."""


def find_file(paths: Collection[str], wanted: str) -> str | None:
    """Find a header file in any case. The standard spelling wins."""
    if wanted in paths:
        return wanted
    return min((path for path in paths if path.lower() == wanted.lower()), default=None)


def main_file(paths: Collection[str]) -> str | None:
    return find_file(paths, SKILL_MD) or find_file(paths, ROLE_JSON)


def read_file(name: str, node: Node) -> bytes:
    if node.kind != "file":
        raise unreadable(f"{name} is not a regular file", "Replace it with one.")
    limits.HEADER_FILE.check(node.size, name)
    return node.read()


def read_header(tree: Tree) -> Header:
    """Read a skill's header, or raise `SkillError` if the tree is not a usable skill."""
    files = [path for path in tree if path.lower() in HEADER_FILES]
    main = main_file(files)
    if main is None:
        raise unreadable("it has no SKILL.md or skill.json", "Add a SKILL.md.")
    content = read_file(main, tree[main])
    _check_content(main, content)
    document = markdown.parse(content) if main.lower() != ROLE_JSON else None
    layers, leniencies = _markdown_layers(main, document) if document else ([], [])
    for wanted in (METADATA_JSON, ROLE_JSON) if document else (ROLE_JSON, METADATA_JSON):
        if name := find_file(files, wanted):
            layers.append(_json_layer(name, tree[name], name == main, leniencies))
    layers = [_with_standard_keys(layer) for layer in layers]
    description = _first_text(layers, "description")
    if not description and document and document.frontmatter is None:
        description = markdown.first_paragraph(document.body)[:_MAX_DERIVED_DESCRIPTION]
    if not description:
        raise _no_description(main, leniencies)
    fields: Fields = {}
    for layer in layers:
        fields |= {key: value for key, value in layer.items() if fields.get(key, "") == ""}
    return Header(
        file=main,
        name=next(filter(None, (_text(layer.get("name")) for layer in layers)), ""),
        description=well_formed(description),
        version=_first_text(layers, "version") or None,
        author=_first_text(layers, "author") or None,
        tags=_tags(layers),
        fields=fields,
        leniencies=leniencies,
    )


def deprecation_in(tree: Tree) -> str | None:
    """Say how a skill is deprecated, without parsing the many headers that lack the word."""
    with suppress(OSError), ignoring("invalid-skill", "limit"):
        files = (read_file(path, tree[path]) for path in tree if path.lower() in HEADER_FILES)
        if any("deprecated" in decode(content).text for content in files):
            return read_header(tree).deprecation
    return None


def read_body(main: str, content: bytes) -> str:
    """The instructions: the Markdown after the header, or a role's prompt."""
    if main.lower() != ROLE_JSON:
        return well_formed(markdown.parse(content).body)
    try:
        role = jsontext.parse_object(content)[0]
    except jsontext.InvalidJson:
        return ""
    return _text({key.lower(): value for key, value in role.items()}.get("role_prompt"))


def _no_description(main: str, leniencies: list[Finding]) -> NoDescription:
    """If a part of the header could not be read, that is the likely cause, and is named."""
    message, hint = f"{main} has no description", "Add one that says when to use the skill."
    if causes := [each for each in leniencies if each.rule in ("invalid-yaml", "invalid-json")]:
        message = f"no description could be read: {causes[0].message.partition(', so it ')[0]}"
        hint = f"Correct {causes[0].file}."
    error = NoDescription("invalid-skill", message, hint)
    error.leniencies = leniencies
    return error


def _check_content(name: str, content: bytes) -> None:
    if content.startswith(LFS_POINTER):
        raise unreadable(
            f"{name} is a Git LFS pointer, not the file itself",
            "Clone the repository, run `git lfs pull`, and install that folder.",
        )
    if len(content) < 1000 and _LINK_AS_TEXT.fullmatch(content):
        message = f"{name} is a link to {content.decode()} that was saved as text"
        raise BadLink("invalid-skill", message, "Replace it with that file.")
    if len(content) < 1000 and not decode(content).text.strip():
        raise unreadable(f"{name} is empty", "Give it a name, a description and instructions.")
    if b"\0" in content[:200] and "\0" in decode(content[:200]).text:
        raise unreadable(f"{name} is binary, not text", "Save it as UTF-8 text.")


def _markdown_layers(name: str, document: markdown.Document) -> tuple[list[Fields], list[Finding]]:
    layers, leniencies = [], []
    if document.source.is_legacy:
        message = "the file is not UTF-8, so some letters cannot be read until it is saved as UTF-8"
        leniencies.append(leniency("encoding", message, name))
    if document.frontmatter is not None:
        layers.append(document.frontmatter.fields)
        leniencies += [each._replace(file=name) for each in document.frontmatter.leniencies]
    layers.append({field.key: field.value for field in reversed(document.comments)})
    return layers, leniencies


def _json_layer(name: str, node: Node, required: bool, leniencies: list[Finding]) -> Fields:
    if node.kind != "file":
        return {}
    if node.size > limits.HEADER_FILE.value:
        leniencies.append(leniency("invalid-json", f"{name} is too large, so it was ignored", name))
        return {}
    try:
        fields, complaint = jsontext.parse_object(node.read())
    except jsontext.InvalidJson as error:
        message = f"{name} is not valid JSON ({error})"
        if required:
            raise unreadable(message, "Correct it.") from error
        leniencies.append(
            leniency("invalid-json", f"{message}, so it was ignored", name, error.line)
        )
        return {}
    if complaint:
        message = f"{name} is not valid JSON ({complaint}), but could be read"
        leniencies.append(leniency("invalid-json", message, name, complaint.line))
    return fields


def _with_standard_keys(layer: Fields) -> Fields:
    def standard(key: str) -> str:
        lowered = key.strip().lower()
        return lowered if lowered in _KNOWN_KEYS and lowered not in layer else key

    return {standard(key): value for key, value in layer.items()}


def _values(layers: list[Fields], key: str) -> Iterable[Any]:
    for layer in layers:
        yield layer.get(key)
        if isinstance(metadata := layer.get("metadata"), dict):
            yield metadata.get(key)


def _first_text(layers: list[Fields], key: str) -> str:
    texts = map(_text, _values(layers, key))
    return next((text for text in texts if text not in ("", "~", "null")), "")


def _text(value: Any) -> str:
    if isinstance(value, str):
        return well_formed(value.strip())
    if isinstance(value, dict):
        return _text(value.get("name") or value.get("en"))
    return ", ".join(filter(None, map(_text, value))) if isinstance(value, list) else ""


def _tags(layers: list[Fields]) -> list[str]:
    for key in ("tags", "keywords"):
        for value in _values(layers, key):
            if isinstance(value, str):
                value = [tag.strip("[]\"' ") for tag in value.replace("，", ",").split(",")]
            if isinstance(value, list) and (tags := list(filter(None, map(_text, value)))):
                return list(dict.fromkeys(tags))
    return []
