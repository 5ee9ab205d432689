"""The other skills that a skill's instructions name."""

import re
from collections.abc import Iterator
from itertools import islice

from skillctl.formats.needs.model import NameSet, Need
from skillctl.formats.needs.page import Page
from skillctl.formats.needs.wording import says_required

_IN_A_NAME = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789-_")
_WORDS_APART = bytes(byte if byte in _IN_A_NAME or 65 <= byte <= 90 else 32 for byte in range(256))
# What may stand on either side of a name. A pattern for each name would take long to compile.
_BEFORE = re.compile(rb"(?<![\w/.#@=-])|(?<=/)(?<![\w/.#@=-]/)")
_AFTER = re.compile(rb"(?![\w/-]|[.:=][\w*])")
# What makes `name` into `plugin:name`, `/name` or `$name`.
_INVOKED = re.compile(r"(?:^|[\s`*(])(?:/?[a-z][a-z0-9-]*:|[/$])$")
_CALLED_A_SKILL = re.compile(r"[`*]* ?(?:skill|技能)", re.IGNORECASE)
# With fewer names than this, searching for each is quicker than splitting the text into words.
_FEW = 12
_MOST_PER_NAME = 50


def names_in(content: bytes, known: NameSet) -> list[str]:
    """The known names that occur in a text, as a quick first cut."""
    if len(known) < _FEW:
        return [name for name in known if name.encode(errors="replace") in content]
    words = set(content.translate(_WORDS_APART).decode().split())
    others = (name for name in known.beyond_ascii if name.encode(errors="replace") in content)
    return [*words & known, *others]


def mentions(page: Page, known: NameSet) -> Iterator[Need]:
    """Yield a need for each time that a skill is named."""
    for name in sorted(names_in(page.content, known)):
        for start, end in islice(_places(name, page.content), _MOST_PER_NAME):
            before, after = page.around(start, end)
            is_plain = "-" in name or not name.isascii()
            is_plain = is_plain or bool(_INVOKED.search(before) or _CALLED_A_SKILL.match(after))
            # An ordinary word that is set as code may as well be a program.
            if is_plain or (before.endswith("`") and after.startswith("`")):
                required = is_plain and requires(page, start, end)
                yield Need("skill", name, required, page.file, page.line_at(start), "text")


def requires(page: Page, start: int, end: int) -> bool:
    """Whether a line of the instructions says outright that the skill named here is required."""
    before, after = page.around(start, end)
    # After other words in a code span, it is a part of a command or of a quotation.
    is_quoted = before.count("`") % 2 == 1 and " " in before.rpartition("`")[2]
    return page.is_main and not is_quoted and says_required(before, after) and page.is_prose(start)


def _places(name: str, content: bytes) -> Iterator[tuple[int, int]]:
    word = name.encode(errors="replace")
    at = content.find(word)
    while at >= 0:
        if _BEFORE.match(content, at) and _AFTER.match(content, at + len(word)):
            yield at, at + len(word)
        at = content.find(word, at + 1)
