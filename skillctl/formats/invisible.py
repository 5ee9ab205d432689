"""Characters that a model reads and a person does not see."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

_TAGS = "\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_BIDI = "\u202a-\u202e\u2066-\u2069"
_CONTROL = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
_BLANK = (
    "\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2060-\u2064\u206a-\u206f"
    "\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0100-\U000e01ef"
)
# One character class is searched many times faster than the alternatives below.
_CANDIDATE = re.compile(f"[\U0001f3f4{_TAGS}{_SELECTORS}{_BIDI}{_CONTROL}{_BLANK}]")
_SUSPECT = re.compile(
    # The flags of England, Scotland and Wales are the only honest use of tag characters.
    "(?P<flag>\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f)"
    f"|(?P<tag>[{_TAGS}]+|[{_SELECTORS}]{{3,}})"
    f"|(?P<bidi>[{_BIDI}]+)|(?P<control>[{_CONTROL}]+)|(?P<blank>[{_BLANK}]+)"
)


class Run(NamedTuple):
    kind: Literal["tag", "bidi", "control", "blank"]
    start: int
    end: int


def has_invisible(text: str) -> bool:
    """Whether any character could be part of a run. It is quicker than finding them."""
    return _CANDIDATE.search(text) is not None


def invisible_runs(text: str) -> Iterator[Run]:
    at = 0
    while candidate := _CANDIDATE.search(text, at):
        match = _SUSPECT.match(text, candidate.start())
        at = (match or candidate).end()
        if match is None:
            continue
        kind = match.lastgroup
        if kind != "flag" and not (kind == "blank" and _shapes_its_neighbour(text, *match.span())):
            yield Run(kind, *match.span())  # type: ignore[arg-type]


def _shapes_its_neighbour(text: str, start: int, end: int) -> bool:
    """Whether this is a lone joiner, as in many emoji and in Persian and Indic words."""
    before = text[start - 1 : start]
    is_joiner = text[start:end] in ("\u200c", "\u200d") or (
        end - start == 1 and text[start] > "\uffff"
    )
    return is_joiner and before > "\u05ff" and unicodedata.category(before)[0] in "LMS"


def visible(text: str) -> str:
    """Remove the invisible characters from a text."""
    parts, at = [], 0
    for run in invisible_runs(text):
        parts.append(text[at : run.start])
        at = run.end
    return "".join([*parts, text[at:]])
