"""Merging one text file, with `git merge-file`."""

import re
from typing import Literal, NamedTuple

from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.merging.git_diff import run_on

Strategy = Literal["ours", "theirs", "markers"]
LF, CRLF = b"\n", b"\r\n"
# A conflict as git marks it. The base's lines are there only if the user's settings ask for them.
CONFLICT = re.compile(
    r"(?ms)^<{7}[^\n]*\n(?P<ours>.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(?P<theirs>.*?)^>{7}[^\n]*\n?"
)


class MergedText(NamedTuple):
    content: bytes
    conflicted: bool


def merge_text(
    base: bytes, local: bytes, upstream: bytes, strategy: Strategy | None, is_markdown: bool = False
) -> MergedText:
    """Merge two versions. Line ends cause no conflict, since a checkout may convert them all."""
    merge = _merge_markdown if is_markdown else _merge
    exact = merge(base, local, upstream, strategy)
    if not exact.conflicted or CRLF not in base + local + upstream:
        return exact
    content, conflicted = merge(as_lf(base), as_lf(local), as_lf(upstream), strategy)
    return MergedText(_with_line_ends(content, base, local, upstream), conflicted)


def marked_sides(merged: bytes) -> list[tuple[list[str], list[str]]]:
    """The local and the upstream lines of each conflict between markers."""
    found = CONFLICT.finditer(merged.decode(errors="backslashreplace"))
    # A text may also quote markers.
    ours = (each for each in found if each[0].startswith("<<<<<<< local"))
    return [(each["ours"].splitlines(), each["theirs"].splitlines()) for each in ours]


def as_lf(content: bytes) -> bytes:
    return content.replace(CRLF, LF)


def lines_of(content: bytes) -> list[bytes]:
    """Split as git does, for which a lone CR ends no line."""
    return re.findall(rb"[^\n]*\n|[^\n]+", content)


def _merge(base: bytes, local: bytes, upstream: bytes, strategy: Strategy | None) -> MergedText:
    # The files' names label the markers.
    versions = {"local": local, "base": base, "upstream": upstream}
    files: dict[str, Tree] = {name: {"": MemoryNode(text)} for name, text in versions.items()}
    conflicts, merged, _ = run_on(files, "merge-file", "--stdout")
    if conflicts and strategy in ("ours", "theirs"):
        merged = run_on(files, "merge-file", "--stdout", f"--{strategy}").stdout
    return MergedText(merged, conflicts > 0)


def _merge_markdown(
    base: bytes, local: bytes, upstream: bytes, strategy: Strategy | None
) -> MergedText:
    """Merge prose, in which appended lines can follow whatever upstream made of the end."""
    usual = _merge(base, local, upstream, strategy)
    if not usual.conflicted:
        return usual
    body, appended = _split_at_end_of(base, local)
    if not appended:
        return usual
    content, conflicted = _merge(base, body, upstream, strategy)
    if content and not content.endswith(LF):
        content += _usual_end(content + appended)
    return MergedText(content + appended, conflicted)


def _split_at_end_of(base: bytes, local: bytes) -> tuple[bytes, bytes]:
    """Split off the whole lines that follow the base's last three, if those are intact."""
    ending = b"".join(lines_of(base)[-3:])
    if base and local.startswith(base):
        end = len(base)
    elif ending.strip() and local.count(ending) == 1:
        end = local.index(ending) + len(ending)
    else:
        return local, b""
    if base.endswith(LF):
        return local[:end], local[end:]
    # Text that goes on with an unended last line is an edit of that line.
    rest_of_line, _, appended = local[end:].partition(LF)
    return (local[:end], appended) if rest_of_line in (b"", b"\r") else (local, b"")


def _with_line_ends(merged: bytes, base: bytes, local: bytes, upstream: bytes) -> bytes:
    """End each line as its side does. A side that converted the whole file decides for all."""
    for side in (local, upstream):
        is_uniform = LF in side and side.count(CRLF) in (0, side.count(LF))
        if is_uniform and LF in base and _usual_end(side) != _usual_end(base):
            return merged.replace(LF, _usual_end(side))
    old, ours = set(lines_of(base)), lines_of(local)
    in_order = (*ours, *lines_of(upstream), *(line for line in ours if line not in old))
    ended, usual = {as_lf(line): line for line in in_order}, _usual_end(local)
    return b"".join(ended.get(line) or line.replace(LF, usual) for line in lines_of(merged))


def _usual_end(content: bytes) -> bytes:
    return CRLF if content.count(CRLF) * 2 > content.count(LF) else LF
