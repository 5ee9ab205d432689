"""Finding the few lines of a text that hold any of some fixed strings."""

import re
from collections.abc import Iterator
from functools import cache

# Around a needle, so that one huge line costs no more than a short one.
_REACH = 2500
# A scan for one character is as quick as one for a word, so needles that share one share a scan.
_ANCHORS = "_(."


@cache
def _scanners(needles: tuple[str, ...]) -> list[re.Pattern[str]]:
    groups: dict[str, list[str]] = {}
    for needle in needles:
        anchor = "." if needle[0] == "." else next((c for c in _ANCHORS if c in needle), needle)
        before, _, after = needle.partition(anchor)
        behind = f"(?<={re.escape(before + anchor)})" if before else ""
        groups.setdefault(anchor, []).append(behind + re.escape(after))
    return [re.compile(f"{re.escape(at)}(?:{'|'.join(rest)})") for at, rest in groups.items()]


def lines_with(needles: tuple[str, ...], text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each line that holds a needle.

    A line that ends in a backslash, a pipe or a key's dashes takes the next one along.
    """
    for scanner in _scanners(needles):
        found = scanner.search(text)
        while found:
            end = at = found.start()
            start = text.rfind("\n", max(at - _REACH, 0), at) + 1 or max(at - _REACH, 0)
            while (end := text.find("\n", end + 1, at + _REACH)) >= 0:
                if not text[max(end - 8, 0) : end].rstrip().endswith(("\\", " |", "Y-----")):
                    break
            # Where the reach cuts a line, it may cut a needle too.
            end, overlap = (at + _REACH, max(map(len, needles))) if end < 0 else (end, 0)
            yield start, end
            found = scanner.search(text, end - overlap)
