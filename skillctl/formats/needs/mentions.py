"""The other skills that a skill's instructions name."""

import re
from collections.abc import Iterator
from itertools import islice

from skillctl.formats.needs.model import Names, NameSet, Need
from skillctl.formats.needs.prose import Context, Prose, cue, requires_skill, says

_IN_A_NAME = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789-_")
_WORDS_APART = bytes(byte if byte in _IN_A_NAME or 65 <= byte <= 90 else 32 for byte in range(256))
_NAMESPACED = re.compile(r"(?<![\w/.:-])[a-z][a-z0-9-]*:([a-z][a-z0-9]*(?:-[a-z0-9]+)+)")
# What makes `name` into `plugin:name`, `/name`, `/plugin:name` or `$name`.
_INVOCATION = re.compile(r"(?a)(?<![\w/.:<>}~-])(?:/?[a-z][a-z0-9-]*:|[/$])$")
_REST_OF_LINK = re.compile(r"`?\]\([^()\s]{0,300}\)")
_JOINED_BEFORE = re.compile(r"(?a)[\w/.#@=-]")
_JOINED_AFTER = re.compile(r"(?a)[\w-]|[./:=][\w*]|/(?!\s)")
# What comes before and after a name. A pattern for each name would take long to compile.
_STANDING_ALONE = (
    re.compile(rb"(?<![\w/.#@=-])|(?<=/)(?<![\w/.#@=-]/)"),
    re.compile(rb"(?![\w/-]|[.:=][\w*])"),
)
_SET_AS_CODE = (re.compile(rb"(?<=`)|(?<=`[/$])"), re.compile(rb"`"))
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


def mentions(
    file: str, prose: Prose, first_line: int, found: list[str], names: Names
) -> list[Need]:
    """List a need for each time that a skill is named. `found` comes from `names_in`."""
    text = "\n".join(prose.lines[first_line - 1 :])
    believed = []
    if not names.is_complete:
        lines = (line for line in prose.lines[first_line - 1 :] if ":" in line and "-" in line)
        believed = _NAMESPACED.findall("\n".join(lines))
    needs = []
    for name in sorted({*found, *believed}):
        for number, start in islice(_places(name, text, first_line), _MOST_PER_NAME):
            required = _judge(prose, number, start, start + len(name), name in names.known)
            if required is not None:
                needs.append(Need("skill", name, required, file, number, "text"))
    return needs


def find_name(name: str, content: bytes) -> int | None:
    """Find a name that is no ordinary word: one with a hyphen, or one that is set as code."""
    word = name.encode(errors="replace")
    before, after = _STANDING_ALONE if "-" in name else _SET_AS_CODE
    at = content.find(word)
    while at >= 0:
        if before.match(content, at) and after.match(content, at + len(word)):
            return at
        at = content.find(word, at + 1)
    return None


def _places(name: str, text: str, number: int) -> Iterator[tuple[int, int]]:
    """Yield each line and column at which a text has a name. Its first line has this number."""
    counted, at = 0, text.find(name)
    while at >= 0:
        number += text.count("\n", counted, at)
        yield number, at - text.rfind("\n", 0, at) - 1
        counted, at = at, text.find(name, at + len(name))


def _judge(prose: Prose, number: int, start: int, end: int, is_known: bool) -> bool | None:
    """Whether the skill is required here. None means that the word is no skill's name here."""
    if not prose.is_prose(number):
        return None
    line = prose.lines[number - 1]
    name = line[start:end]
    invocation = _INVOCATION.search(line, max(start - 80, 0), start)
    is_joined = not invocation and start > 0 and _JOINED_BEFORE.match(line, start - 1)
    if is_joined or _JOINED_AFTER.match(line, end) or line.lstrip().startswith("#"):
        return None
    start = invocation.start() if invocation else start
    # In a longer code span it is a part of a command.
    if line.count("`", 0, start) % 2 and line[start - 1] != "`":
        return None
    link = _REST_OF_LINK.match(line, end)
    context = prose.context(number, start, link.end() if link else end)
    is_marked = line[start - 1 : start] in ("`", "*", "[") and line[end : end + 1] in (
        "`",
        "*",
        "]",
    )
    is_called_skill = _is_called_skill(context)
    among_skills = any(says("skill", each) for each in (context.before, *context.headings[:1]))
    is_distinctive = "-" in name or not name.isascii()
    if not (invocation or is_called_skill or is_distinctive or (is_marked and among_skills)):
        return None
    required = requires_skill(context, is_invocation=bool(invocation))
    if not is_known:
        return (required and (is_called_skill or among_skills)) or None
    if invocation and invocation[0] == "/" and not (required or is_distinctive or is_called_skill):
        # It may as well be the path of a web page.
        return False if among_skills else None
    return required and bool(invocation or is_called_skill or is_marked or among_skills)


def _is_called_skill(context: Context) -> bool:
    word = cue("skill")
    before = context.before.rstrip(' `*["“「:：(')
    follows = word.match(context.after.lstrip(' `*]"”」'))
    return bool(follows) or any(each.end() == len(before) for each in word.finditer(before))
