"""Setting the name inside a skill, and leaving every other byte alone."""

import json
import re
from collections.abc import Iterable, Iterator

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.formats import jsontext, linewise, markdown
from skillctl.formats.encoding import Decoded, decode
from skillctl.formats.header import METADATA_JSON, ROLE_JSON, SKILL_MD, find_file
from skillctl.formats.yamltext import needs_quotes

Edit = tuple[int, int, str]
_VALUE_AND_COMMENT = re.compile(
    r"""("[^"]*"|'[^']*'|[^"'](?:.*[\r\n])?+.*?(?<![ \t]))[ \t]++#[^\r\n]*""", re.DOTALL
)


def name_edits(tree: Tree, name: str) -> Tree:
    """The files that must change for the skill to call itself `name`."""
    edited: Tree = {}
    for wanted in (SKILL_MD, METADATA_JSON, ROLE_JSON):
        path = find_file(tree, wanted)
        if path is None or tree[path].kind != "file" or tree[path].size > limits.HEADER_FILE.value:
            continue
        content = tree[path].read()
        source = decode(content)
        edits = _markdown_edits(content, name) if wanted == SKILL_MD else _json_edits(source, name)
        text = _applied(edits, source.text)
        if text != source.text:
            edited[path] = MemoryNode(source.encode(text), tree[path].mode)
    return edited


def with_name(tree: Tree, name: str) -> Tree:
    return tree | name_edits(tree, name)


def _applied(edits: Iterable[Edit], text: str) -> str:
    parts, at = [], 0
    for start, end, replacement in sorted(edits):
        # A key inside a comment header may be found by two dialects.
        if start >= at:
            parts += [text[at:start], replacement]
            at = end
    return "".join([*parts, text[at:]])


def _fits(name: str, source: Decoded) -> bool:
    """Whether the name can be written as it is. Only ASCII is the same in every code page."""
    return name.isascii() or not source.is_legacy


def _json_edits(source: Decoded, name: str) -> Iterator[Edit]:
    for start, end in jsontext.value_spans(source.text, "name"):
        yield start, end, json.dumps(name, ensure_ascii=not _fits(name, source))


def _markdown_edits(content: bytes, name: str) -> Iterator[Edit]:
    document = markdown.parse(content)
    source, block = document.source, document.frontmatter
    named = [entry for entry in document.entries if entry.key.lower() == "name"]
    for entry in named:
        yield _yaml_edit(source, entry, name)
    if block and not named and "name" in block.fields:
        # The frontmatter is written as one JSON-like object.
        for start, end in jsontext.value_spans(source.text[block.start : block.end], "name"):
            yield block.start + start, block.start + end, _yaml_scalar(name, '"', source)
    for field in document.comments:
        if field.key == "name":
            if not _fits(name, source):
                raise SkillError(
                    "invalid-name",
                    f"'{name}' cannot be written in a SKILL.md that is not UTF-8",
                    "Choose another name, or save SKILL.md as UTF-8.",
                )
            yield field.start, field.end, name


def _yaml_edit(source: Decoded, entry: linewise.KeySpan, name: str) -> Edit:
    written = source.text[entry.value_start : entry.end]
    # An anchor stays, for the aliases that use it.
    value = re.sub(r"^\s*(&\S+\s+)?", "", written)
    start = entry.value_start + len(written) - len(value)
    old = value.rstrip()
    if commented := _VALUE_AND_COMMENT.fullmatch(old):
        old = commented[1]
    # `name:` with no value needs the space that YAML asks for.
    gap = " " if not old and source.text[start - 1] == ":" else ""
    return start, start + len(old), gap + _yaml_scalar(name, old[:1], source)


def _yaml_scalar(name: str, quote: str, source: Decoded) -> str:
    if not _fits(name, source):
        return '"' + name.encode("unicode_escape").decode() + '"'
    if quote not in ('"', "'"):
        quote = '"' if needs_quotes(name) else ""
    return f"{quote}{name}{quote}"
