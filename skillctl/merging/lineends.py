"""Giving line ends back to a text that was merged without them."""

import re
from collections.abc import Callable

LF, CRLF = b"\n", b"\r\n"
# Says which line of the first text each unchanged line of the second is.
Align = Callable[[bytes, bytes], dict[int, int]]


def as_lf(content: bytes) -> bytes:
    return content.replace(CRLF, LF)


def is_mixed(content: bytes) -> bool:
    return 0 < content.count(CRLF) < content.count(LF)


def restore(merged: bytes, base: bytes, local: bytes, upstream: bytes, align: Align) -> bytes:
    """End each line as the side that changed its end did, or else as it was.

    A side that converted the whole file decides for the other side's new lines too.
    """
    converted = _converted(base, local) or _converted(base, upstream)
    usual = converted or _usual_end(local) or _usual_end(upstream) or LF
    if not any(map(is_mixed, (base, local, upstream))):
        return merged.replace(LF, usual)
    old, ours, theirs = (_ends_from(each, merged, align) for each in (base, local, upstream))
    *lines, unended = merged.split(LF)
    ended = []
    for number, line in enumerate(lines):
        mine, was = ours.get(number), old.get(number)
        other = theirs.get(number)
        if mine and other:
            ended.append(line + (other if mine == was else mine))
        else:
            ended.append(line + (converted or mine or other or usual))
    return b"".join([*ended, unended])


def _converted(base: bytes, side: bytes) -> bytes | None:
    """The end that this side gave to every line, if most of the base's had the other."""
    end = _usual_end(side)
    return end if _usual_end(base) not in (None, end) and not is_mixed(side) else None


def _usual_end(content: bytes) -> bytes | None:
    if LF not in content:
        return None
    return CRLF if content.count(CRLF) * 2 > content.count(LF) else LF


def _ends_from(version: bytes, merged: bytes, align: Align) -> dict[int, bytes]:
    """The ends that the merged text's lines have in one version, by their numbers."""
    ends = re.findall(rb"\r?\n", version)
    kept = align(as_lf(version), merged)
    return {new: ends[old] for new, old in kept.items() if old < len(ends)}
