"""The paths that a file spells out, and what each means in the skill's source.

Bundles are made again from the lock with these rules, so a change to them needs a new
`bundle_rules`, and must leave the earlier ones as they are.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from skillctl.base.filetree.nodes import Node, Tree, join, parents
from skillctl.base.ignored import never_searched
from skillctl.formats.encoding import as_text
from skillctl.formats.needs.model import Surroundings

_PART = rb"[\w./@%+\x80-\xff-]"
# From a path's first slash on. Starting at a fixed byte makes the search several times quicker.
_TAIL = re.compile(
    rb"/(?<=[\w.}]/)(?:(?<=\.\./)|(?<=ROOT\}/)|(?<=ROOT/)|%s{0,200}\.[A-Za-z])%s{0,300}"
    % (_PART, _PART)
)
_HEAD = bytes(byte for byte in range(128) if re.match(r"[\w./${}@~%+-]", chr(byte)))
_SIMPLE = re.compile(rb"(?<!<)(?:\./)?((?:\.?\w[\w.-]*+/)++[\w.-]*\w)\.*")
_LEAVING = re.compile(rb"/(?:(?<=\.\./)|(?<=ROOT\}/)|(?<=ROOT/))")
_BARE_LINK = re.compile(rb"\]\(([\w@%+\x80-\xff-][\w.@%+\x80-\xff-]{0,200})[)#\s]")
_VARIABLE = re.compile(r"(?:\$\{?\w+\}?|\{\w+\})?/")
_OWN_FOLDER = re.compile(r"(?i)skill_?(?:dir|root|path)|basedir")
# Chinese puts no space between a path and the next word.
_PATH = re.compile(r"[\w./@%+${}-]*?\.[A-Za-z0-9]+(?=[^\x00-\x7f])|[\w./@%+${}-]*")
_COMPUTED = re.compile(
    rb"""parents\[[1-9]|\.parent\.parent|dirname\([\w.]{0,20}dirname"""
    rb"""|PLUGIN_ROOT|["']\.\.["']|/\.\.["')]"""
)
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".ps1")
_LARGEST = 2_000_000
# Not the header's own reader, which may learn new forms and so change a bundle's bytes.
_HEADER = re.compile(rb"(?ms)\A(?:\xef\xbb\xbf)?\s*---\s.*?^---")
_KEY = re.compile(rb"""(?m)^["']?([\w-]+)["']?[ \t]*:""")
_INLINE_COMMAND = re.compile(rb"(?s)```!.*?```|(?<!\S)!`[^`]+`")
_QUOTED_ROOT = re.compile(rb'(PLUGIN_ROOT\}?)(\\?")(/[\w./-]*\w)')
_SKILL_DIR = "${CLAUDE_SKILL_DIR}/"
# In a skill's hook the first variable is empty, and the second is the skill's folder.
_HOOKS_DIR = "${CLAUDE_PLUGIN_ROOT}/"
_ANCHORS = {b"allowed-tools": _SKILL_DIR, b"hooks": _HOOKS_DIR}


class Reference(NamedTuple):
    # The bytes to replace in order to aim it elsewhere.
    start: int
    end: int
    path: str
    # What it starts from: "plain" is the file, the skill or a folder above, whichever has it.
    base: Literal["link", "plain", "skill", "plugin", "root"]


def is_markdown(file: str) -> bool:
    return file.lower().endswith((".md", ".mdx"))


def may_hold_paths(file: str, node: Node) -> bool:
    is_text = is_markdown(file) or file.endswith(_SCRIPTS) or node.executable
    return is_text and is_small_file(node) and not never_searched(file)


def computes_paths(file: str, node: Node) -> bool:
    """Whether a script works out a path above its own folder, which no reader can follow."""
    is_script = may_hold_paths(file, node) and not is_markdown(file)
    return is_script and _COMPUTED.search(node.read()) is not None


def is_small_file(node: Node) -> bool:
    return node.kind == "file" and node.size <= _LARGEST


def searchable(content: bytes) -> bytes:
    """The content in an encoding that spells ASCII as ASCII."""
    text = as_text(content) if b"\0" in content[:200] else None
    return content if text is None else text.encode()


def requoted(content: bytes) -> bytes:
    """Spell `"$PLUGIN_ROOT"/x` as `"$PLUGIN_ROOT/x"`, so that it reads as one path."""
    return _QUOTED_ROOT.sub(rb"\1\3\2", content)


def may_leave(content: bytes) -> bool:
    """Whether a file has a path that goes up, or that starts at its plugin."""
    return _LEAVING.search(content) is not None


def references(
    content: bytes, *, bare_links: bool = False, skip: Callable[[str], bool] | None = None
) -> Iterator[Reference]:
    """Yield the paths in a file and, with `bare_links`, its links to files beside it.

    `skip` is asked about each simple path: one that goes only down, and has no variable.
    """
    for tail in _TAIL.finditer(content):
        slash, end = tail.span()
        earlier = content[slash - 200 if slash > 200 else 0 : slash]
        start = slash - len(earlier) + len(earlier.rstrip(_HEAD))
        if content.startswith((b"//", b"~"), start):
            continue
        simple = skip and _SIMPLE.fullmatch(content, start, end)
        if not (skip and simple and skip(simple[1].decode())) and (
            found := _reference(content, start, end)
        ):
            yield found
    if not bare_links:
        return
    for link in _BARE_LINK.finditer(content):
        yield Reference(*link.span(1), unquote(link[1].decode(errors="replace")), "link")


def _reference(content: bytes, start: int, end: int) -> Reference | None:
    opening = content[max(start - 3, 0) : start]
    if opening == b"](<" and (closing := content.find(b">", start, start + 300)) > 0:
        written = content[start:closing].partition(b"#")[0].decode(errors="replace")
    else:
        written = content[start:end].decode(errors="replace")
        if not written.isascii():
            written = found[0] if (found := _PATH.match(written)) else ""
        written = written if written.endswith("/..") else written.rstrip(".")
    end = start + len(written.encode())
    is_link = opening.endswith((b"](", b"](<", b"]: "))
    variable = _VARIABLE.match(written)
    if variable is None:
        path = unquote(written) if is_link else written.removeprefix("@")
        start = start if is_link else start + len(written) - len(path)
        return Reference(start, end, path, "link" if is_link else "plain")
    path = written[variable.end() :]
    if "PLUGIN_ROOT" in variable[0] or "extensionPath" in variable[0]:
        return Reference(start, end, path, "plugin")
    if _OWN_FOLDER.search(variable[0]):
        return Reference(start + variable.end(), end, path, "skill")
    if is_link and variable[0] == "/":
        return Reference(start, end, unquote(path), "root")
    # A script's own folder, in a variable of any name.
    is_relative = path.startswith("../")
    return Reference(start + variable.end(), end, path, "plain") if is_relative else None


def anchor_at(skill_md: bytes, at: int) -> str:
    """Spell the skill's folder where Claude Code would start a bare path at the user's project."""
    header = _HEADER.match(skill_md)
    if header and at < header.end():
        keys = _KEY.findall(skill_md, 0, at)
        return _ANCHORS.get(keys[-1], "") if keys else ""
    commands = _INLINE_COMMAND.finditer(skill_md)
    return _SKILL_DIR if any(each.start() < at < each.end() for each in commands) else ""


def is_hooks_own(reference: Reference, skill_md: bytes, tree: Tree) -> bool:
    """Whether a hook of the header names a file that the skill holds."""
    is_held = reference.base == "plugin" and reference.path in tree
    return is_held and anchor_at(skill_md, reference.start) == _HOOKS_DIR


def relative_meanings(reference: Reference, file: str) -> list[str]:
    """Where a reference may lead, from the folder of the skill that has `file`."""
    own = file.rpartition("/")[0]
    bases = {"link": [own], "plain": [own, ""], "skill": [""]}.get(reference.base, [])
    return [posixpath.normpath(join(base, reference.path)) for base in bases]


def locate(reference: Reference, file: str, place: Surroundings) -> str | None:
    """The file or folder in the source that is meant. `file` is a path from the skill's folder."""
    for meaning in relative_meanings(reference, file):
        if place.has(path := posixpath.normpath(join(place.folder, meaning))):
            return path
    if reference.path.startswith(".."):
        return None
    inner = posixpath.normpath(reference.path)
    if reference.base == "skill":
        # Some authors take `{baseDir}` for the plugin's folder.
        plugin = place.plugin
        is_there = plugin is not None and inner != "." and place.has(join(plugin, inner))
        return join(plugin or "", inner) if is_there else None
    if reference.base == "plugin":
        paths = (join(folder, inner) for folder in (*parents(place.folder), "", place.folder))
        return next(filter(place.has, paths), None) if inner != "." else None
    # `.claude/settings.json` and `./package.json` are the user's, though the source has its own.
    if inner.startswith(".") or ("/" not in inner and reference.base != "root"):
        return None
    above = [""] if reference.base == "root" else [*parents(place.folder), ""]
    return next(filter(place.is_file, (join(folder, inner) for folder in above)), None)
