"""What an agent would run unasked, if it loaded a folder as a plugin."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any, NamedTuple

from skillctl.base import limits
from skillctl.base.filetree.hashes import contents, digest
from skillctl.base.filetree.nodes import Node, Tree, parents
from skillctl.formats import jsontext
from skillctl.formats.encoding import as_text
from skillctl.formats.plugin import CLAUDE_MARKETPLACE, MANIFESTS, PARTS

_RUNNING = {key: part for key, part in PARTS.items() if part.runs}
_UNREADABLE = "what this unreadable file declares"
_ACTIONS = ("command", "bash", "powershell", "headersHelper", "url", "httpUrl", "prompt", "tool")
_COMMAND = re.compile(rf"""\b(?:{"|".join(_ACTIONS)})["']?\s*:\s*"((?:[^"\\]|\\.)*+)""")
_ROOT_VARIABLE = re.compile(r"^\$\{\w+\}/")
_OUTSIDE = re.compile(r"[/~$]|\.\.(?:/|$)|\w+:")
# Not every .txt, since requirements.txt says what is installed.
_PROSE_OR_PICTURE = re.compile(
    r"(?i)\.(?:md|markdown|rst|png|jpe?g|gif|webp|ico|svg)$"
    r"|(?:^|/)(?:licen[sc]e|notice|readme|changelog|authors)(?:\.txt)?$"
)


class Command(NamedTuple):
    file: str
    line: int
    what: str
    text: str


class _Declaration(NamedTuple):
    file: str
    what: str
    # As parsed. Of a file that cannot be read, the commands that can still be made out.
    value: Any


def unasked_commands(tree: Tree) -> list[Command]:
    found = []
    for file, what, value in _declarations(tree):
        text = _text(tree[file])
        for words in _actions(value):
            at = text.find(json.dumps(words[0], ensure_ascii=False))
            found.append(Command(file, text.count("\n", 0, max(at, 0)) + 1, what, " ".join(words)))
    return list(dict.fromkeys(found))


def what_runs(tree: Tree) -> str:
    """Sum up the commands and all code beside them. A manifest's other keys do not count."""
    declared, files = _declarations(tree), contents(tree)
    commands = json.dumps([each.value for each in declared], sort_keys=True, ensure_ascii=False)
    words = {*re.findall(r"[^\s/\\\"';|&()<>]+", commands)}
    patterns = [word for word in words if "*." in word]

    def is_named(path: str) -> bool:
        name = posixpath.basename(path)
        return name in commands or any(fnmatch(name, each) for each in patterns)

    scripts = {path: _text(node) for path, node in files.items() if is_named(path)}
    unread = {each.file for each in declared if each.what == _UNREADABLE}
    described = {*_files_at(tree, *MANIFESTS, CLAUDE_MARKETPLACE)} - unread

    def is_code(path: str) -> bool:
        if path in described:
            return False
        if path in scripts or files[path].executable or not _PROSE_OR_PICTURE.search(path):
            return True
        # A script can run a file of any name.
        return any(
            path.removeprefix(f"{posixpath.dirname(script)}/") in text
            for script, text in scripts.items()
            if script not in described
        )

    return commands + digest({path: node for path, node in files.items() if is_code(path)})


def _declarations(tree: Tree) -> list[_Declaration]:
    manifests = _files_at(tree, *MANIFESTS)
    if not manifests:
        return []
    found = []
    named = [(part.runs, path) for part in _RUNNING.values() for path in part.files]
    for manifest in manifests:
        read = _read(tree, manifest, "a manifest")
        if read.what == _UNREADABLE:
            found.append(read)
            continue
        for what, value in _parts(read.value):
            if not isinstance(value, str):
                found.append(_Declaration(manifest, what, value))
                continue
            path = _ROOT_VARIABLE.sub("", value.replace("\\", "/"))
            if _OUTSIDE.match(path := posixpath.normpath(path)):
                found.append(_Declaration(manifest, what, {"url": value}))
            else:
                named.append((what, path))
    files = {(file, what) for what, path in named for file in _files_at(tree, path)}
    return found + [_read(tree, file, what) for file, what in sorted(files)]


def _files_at(tree: Tree, *paths: str) -> list[str]:
    """Find files, or links on the way to them. Most Macs and Windows ignore the case."""
    wanted = {each.casefold() for each in paths}
    on_the_way = wanted.union(*map(parents, wanted))
    return sorted(
        path
        for path, node in tree.items()
        if node.kind != "folder"
        and path.casefold() in (on_the_way if node.kind == "link" else wanted)
    )


def _text(node: Node) -> str:
    return (as_text(node.read()) or "") if node.size <= limits.INDEX.value else ""


def _read(tree: Tree, file: str, what: str) -> _Declaration:
    text = _text(tree[file])
    with suppress(jsontext.InvalidJson):
        value = jsontext.parse(text.encode())[0]
        if tree[file].kind == "file" and isinstance(value, dict | list):
            return _Declaration(file, what, value)
    # An agent's reader may get further than ours.
    commands = _COMMAND.findall(text) or [file]
    return _Declaration(file, _UNREADABLE, [{"command": c} for c in commands])


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    """Find the keys at any depth: agents also keep them under `experimental` and `extensions`."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if key in _RUNNING:
            for each in jsontext.items_of(inner):
                yield _RUNNING[key].runs, each
        else:
            yield from _parts(inner)


def _actions(value: Any) -> Iterator[list[str]]:
    """Give the words of each command, address or prompt, however the agent nests them."""
    if isinstance(value, dict):
        for key in _ACTIONS:
            if words := _words(value.get(key)):
                yield words + (_words(value.get("args")) if key == "command" else [])
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _actions(each)


def _words(value: Any) -> list[str]:
    return [each for each in jsontext.items_of(value) if each and isinstance(each, str)]
