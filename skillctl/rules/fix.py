"""validate --fix: the smallest edit that lets strict agents load a skill, meaning unchanged."""

import re
from contextlib import suppress
from typing import Any

from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.base.names import safe_name
from skillctl.formats import linewise, markdown, yamltext
from skillctl.formats.frontmatter import Frontmatter
from skillctl.formats.header import ROLE_JSON, SKILL_MD, read_body, read_header
from skillctl.formats.model import Header
from skillctl.formats.set_name import name_edits
from skillctl.formats.yamltext import yaml_entry
from skillctl.rules.header_rules import SPEC_KEYS, is_spec_name
from skillctl.rules.strict import uses_more_than_strict_yaml


def fixed_skill_md(tree: Tree, folder_name: str, *, in_store: bool, strict: bool) -> bytes | None:
    """Mend SKILL.md. Gives None if nothing is wrong, or if mending would change its meaning."""
    try:
        header = read_header(tree)
        if header.file.lower() == ROLE_JSON:
            return None
        original = tree[header.file].read()
        name = _right_name(header, folder_name, in_store)
        document = markdown.parse(original)
        if document.source.is_legacy:
            return None
        content = _mended(document, header, name, strict).encode()
        if markdown.parse(content).fields.get("name") != name:
            content = name_edits({SKILL_MD: MemoryNode(content)}, name)[SKILL_MD].read()
        after = read_header(
            {p: n for p, n in tree.items() if p != header.file} | {SKILL_MD: MemoryNode(content)}
        )
    except (SkillError, KeyError):
        return None
    is_faithful = _meaning(after, content) == _meaning(header, original)
    return content if is_faithful and (content, SKILL_MD) != (original, header.file) else None


def _meaning(header: Header, content: bytes) -> object:
    others = {
        k.lower(): v for k, v in header.fields.items() if k.lower() not in ("name", "description")
    }
    return header.description, others, read_body(SKILL_MD, content).split()


def _right_name(header: Header, folder_name: str, in_store: bool) -> str:
    """Choose the skill's name: in a store the folder's, and elsewhere the declared one."""
    if (in_store or not header.name) and is_spec_name(folder_name):
        return folder_name
    is_usable = is_spec_name(header.name) and not in_store
    return header.name if is_usable else safe_name(header.name, folder_name)


def _mended(document: markdown.Document, header: Header, name: str, strict: bool) -> str:
    source = document.source.text
    newline = "\r\n" if "\r\n" in source else "\n"
    block = document.frontmatter
    known = {key.lower(): value for key, value in document.fields.items()}
    missing = {
        k: v for k, v in (("name", name), ("description", header.description)) if not known.get(k)
    }
    if block is None:
        added = "".join(yaml_entry(*each) for each in missing.items())
        return f"---\n{added}---\n\n".replace("\n", newline) + _with_lf_or_crlf(source)
    keys = document.yaml
    mended = _mended_keys(keys, block, missing, strict)
    if mended == keys and not block.leniencies:
        return _with_lf_or_crlf(source)
    before = source[: block.opening]
    rest = (before if before.strip() else "") + source[block.after :]
    # A comment header stays first in the body, where it is still read.
    return f"---\n{mended}---\n".replace("\n", newline) + _with_lf_or_crlf(rest)


def _with_lf_or_crlf(text: str) -> str:
    return text if "\n" in text else text.replace("\r", "\n")


def _mended_keys(keys: str, block: Frontmatter, missing: dict[str, str], strict: bool) -> str:
    """Rewrite the entries that are wrong. The others stay byte for byte."""
    entries = linewise.entries(keys, 0, len(keys))
    is_valid = not any(each.rule == "invalid-yaml" for each in block.leniencies)
    if keys.lstrip().startswith("{") and is_valid:
        as_block = "".join(yaml_entry(*each) for each in (block.fields | missing).items())
        return as_block if strict or missing else keys
    last = {entry.key: entry for entry in entries}
    parts, at = [yaml_entry(*each) for each in missing.items()], 0
    for entry in entries:
        between, written = keys[at : entry.start], keys[entry.start : entry.end] + "\n"
        parts.append(between if is_valid else _as_comments(between))
        key = (
            entry.key.lower()
            if entry.key.lower() in SPEC_KEYS and entry.key.lower() not in last
            else entry.key
        )
        value = block.fields.get(entry.key)
        if entry is not last[entry.key]:
            parts.append(_as_comments(written))
        elif key not in missing:
            restyle = strict and key in SPEC_KEYS and uses_more_than_strict_yaml(written)
            is_right = is_valid and key == entry.key and not block.leniencies
            if restyle:
                parts.append(yaml_entry(key, value))
            else:
                parts.append(written if is_right else _entry(written, entry.key, key, value))
        at = entry.end + 1
    return "".join([*parts, keys[at:] if is_valid else _as_comments(keys[at:])])


def _entry(written: str, old_key: str, key: str, value: Any) -> str:
    spelled = written.replace(old_key, key, 1)
    spaced = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(2), spelled)
    for attempt in (spelled, spaced):
        with suppress(yamltext.InvalidYaml):
            if attempt[0] not in " \t" and yamltext.parse_mapping(attempt) == {key: value}:
                return attempt
    return yaml_entry(key, value)


def _as_comments(lines: str) -> str:
    """Turn lines that no reader could use into comments, so that the author still has them."""
    return re.sub(r"(?m)^(?=[ \t]*[^#\s])", "# ", re.sub(r"(?m)^[ \t]+$", "", lines))
