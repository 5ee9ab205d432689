"""Merge-conflict markers that were left in a skill, where an agent would read them as text."""

import re
from collections.abc import Iterator

from skillctl.base import limits
from skillctl.base.filetree.nodes import Tree, is_binary
from skillctl.formats import markdown
from skillctl.formats.model import Finding

_OPENING = re.compile(r"<{7}(?: |$)")
_CLOSING = re.compile(rb"(?m)^>{7}(?: |\r?$)")
# How `update --markers` opens a conflict, which no example in a code block is likely to.
_OURS = "<<<<<<< local"


def check_conflicts(tree: Tree) -> Iterator[Finding]:
    for path, node in tree.items():
        if node.kind != "file" or node.size > limits.HEADER_FILE.value:
            continue
        content = node.read()
        is_suspect = b"<<<<<<<" in content and _CLOSING.search(content) and not is_binary(content)
        if is_suspect and (line := _first_marker(path, content)):
            message = "the file holds merge-conflict markers"
            hint = "Keep one side of each conflict, and delete the markers."
            yield Finding("conflict-markers", "warning", path, line, message, hint)


def _first_marker(path: str, content: bytes) -> int | None:
    lines = [line.removesuffix("\r") for line in content.decode(errors="replace").split("\n")]
    # A skill about git shows markers in its code blocks.
    has_examples = path.lower().endswith(".md") and _OURS not in lines
    numbered = markdown.prose_lines(lines) if has_examples else enumerate(lines, 1)
    return next((number for number, line in numbered if _OPENING.match(line)), None)
