"""A Markdown file as sentences, and whether each requires something. The words are in cues.toml."""

import re
from bisect import bisect_right
from functools import cache, lru_cache
from typing import NamedTuple

from skillctl.formats.markdown import prose_lines
from skillctl.formats.needs.model import table

_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_ITEM = re.compile(r"[\s>]*+(?:[-*+]|(\d{1,3})[.)、])\s+(?:\[.\]\s+)?")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;][*_)\"]{0,3}\s|[。！？；]")
# A line that only introduces the list below it, such as "**Needs:**".
_INTRODUCTION = re.compile(r"[:：][*_\s]*$|^[\s>]*\*\*[^*]+\*\*\s*$")
# Bounds the work for one name, however long the paragraph or the list is.
_MOST_LINES = 12
_MOST_CHARACTERS = 400
_MARKUP = re.compile(r"[*`\"“”「」\[\]]|^[\s>]+")
_NAME = re.compile(r"`[\w-]+`")
_REMARK = re.compile(r"\s[—–]\s.*|——.*")
# A case on its left, and what to do in that case on its right.
_ARROW = re.compile(r"→|[-=]>")
_LABEL = re.compile(r"[^:：.。]{1,50}[:：]")
_CLAUSE_START = r"(?:^|[:：,，—–]|\s-|{lead})\s*"
# Between a verb and its object: a few words, or an earlier object and "and".
_GAP = r"(?!-)(?:\s*[^\s,，:：—–(（]{1,40}+){0,3}?\s*"
_EARLIER_OBJECTS = r"(?:\s*\S{1,80}(?: \w+)?\s*(?:,? and|,|、|和|与|及)(?: the)?){0,8}?\s*"


class Context(NamedTuple):
    """What surrounds a name or a path."""

    # The sentence, on either side of it.
    before: str
    after: str
    # Its paragraph or list item, up to it.
    opening: str
    # The line that introduces its list, then the headings, innermost first and without the title.
    headings: tuple[str, ...]
    is_numbered: bool
    is_in_table: bool


class Prose:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        # Only fences and headings change the place, and most lines are neither.
        self._marks = [
            number
            for number, line in enumerate(self.lines, 1)
            if "#" in line[:4] or "```" in line or "~~~" in line
        ]
        # Each is followed by a line of text, which stands for all that follow it.
        outline = (line for number in self._marks for line in (self.lines[number - 1], "text"))
        self._in_prose = {0, *(index for index, _ in prose_lines(outline))}
        self._headings = [tuple[str, ...]()]
        open_headings: list[tuple[int, str]] = []
        has_heading = False
        for index, number in enumerate(self._marks):
            found = 2 * index + 1 in self._in_prose and _HEADING.match(self.lines[number - 1])
            if found:
                level = len(found[1])
                open_headings = [each for each in open_headings if each[0] < level]
                if has_heading or level > 1:
                    open_headings.append((level, found[2][:_MOST_CHARACTERS]))
                has_heading = True
            self._headings.append(tuple([words for _, words in reversed(open_headings)]))

    def is_prose(self, number: int) -> bool:
        """Whether a line is outside code blocks."""
        passed = bisect_right(self._marks, number)
        is_mark = passed > 0 and self._marks[passed - 1] == number
        return 0 < number <= len(self.lines) and 2 * passed - is_mark in self._in_prose

    def context(self, number: int, start: int, end: int) -> Context:
        """Describe the place of the text at `start:end` in a line."""
        line, first, last = self.lines[number - 1], number, number
        while number - first < _MOST_LINES and self._continues(first):
            first -= 1
        while last - number < _MOST_LINES and self._continues(last + 1):
            last += 1
        earlier = [each[-_MOST_CHARACTERS:] for each in self.lines[first - 1 : number - 1]]
        later = [each[:_MOST_CHARACTERS] for each in self.lines[number:last]]
        opening = " ".join([*earlier, line[max(start - _MOST_CHARACTERS, 0) : start]])
        if item := _ITEM.match(opening):
            opening = opening[item.end() :]
        rest = " ".join([line[end : end + _MOST_CHARACTERS], *later])
        headings = self._headings[bisect_right(self._marks, number)]
        return Context(
            before=_SENTENCE_END.split(opening)[-1][-_MOST_CHARACTERS:],
            after=_SENTENCE_END.split(rest, maxsplit=1)[0],
            opening=opening,
            headings=(*self._introduction(first), *headings) if item else headings,
            is_numbered=bool(item and item[1]),
            is_in_table=line.lstrip().startswith("|"),
        )

    def _continues(self, number: int) -> bool:
        """Whether a line carries on the one before it, as in text that is wrapped."""
        if not (self.is_prose(number) and self.is_prose(number - 1)):
            return False
        line, previous = (self.lines[n - 1].strip(" \t\r>") for n in (number, number - 1))
        if not line or not previous or previous[0] in "#|" or previous == "---":
            return False
        # Bold lines are notices, each of which stands by itself.
        if previous.endswith("**") and line.startswith("**"):
            return False
        return line[0] not in "#|" and not _ITEM.match(line)

    def _introduction(self, item: int) -> list[str]:
        for number in range(item - 1, max(item - 1 - _MOST_LINES, 0), -1):
            line = self.lines[number - 1][-_MOST_CHARACTERS:]
            if line.strip() and line[0] not in " \t" and not _ITEM.match(line):
                return [line] if _INTRODUCTION.search(line) and line[0] != "#" else []
        return []


@cache
def _either(cue: str) -> str:
    return f"(?:{'|'.join(each for words in table('cues').values() for each in words[cue])})"


@cache
def cue(name: str) -> re.Pattern[str]:
    return re.compile(_either(name), re.IGNORECASE)


@cache
def _lower_case_cue(name: str, is_ascii: bool) -> re.Pattern[str]:
    """The same cue, several times quicker: one test for a word's start, and no other scripts."""
    cues = [each for words in table("cues").values() for each in words[name]]
    cues = [each for each in cues if each.isascii() or not is_ascii]
    whole = "|".join(each[2:] for each in cues if each.startswith(r"\b"))
    return re.compile("|".join([rf"\b(?:{whole or '(?!)'})", *(c for c in cues if c[:2] != r"\b")]))


@lru_cache(maxsize=1024)
def says(name: str, text: str) -> bool:
    return _lower_case_cue(name, text.isascii()).search(text.lower()) is not None


@cache
def _verb(name: str) -> re.Pattern[str]:
    start = _CLAUSE_START.format(lead=_either("lead"))
    return re.compile(f"{start}{_either(name)}", re.IGNORECASE)


@cache
def _reach() -> re.Pattern[str]:
    return re.compile(_GAP + _EARLIER_OBJECTS)


@lru_cache(maxsize=16)
def _plain(text: str) -> str:
    """The text without markup. A word in backticks is a name, even if it looks like a cue."""
    return _MARKUP.sub("", _NAME.sub("x", text))


def _governs(verbs: re.Pattern[str], before: str) -> bool:
    """Whether one of the verbs has as its object whatever comes after `before`."""
    return any(_reach().fullmatch(before, verb.end()) for verb in verbs.finditer(before))


def is_aside(context: Context) -> bool:
    """Whether the place or the sentence is one for examples, alternatives or other reading."""
    if says("denial", _clause(context)):
        return True
    for heading in (*_labels(context), *context.headings):
        if says("aside", heading):
            return True
        if says("needs", heading):
            break
    return False


def is_conditional(context: Context) -> bool:
    if _ARROW.search(context.before):
        return True
    if context.opening.removesuffix(context.before).rstrip(" *_").endswith(("?", "？")):
        return True
    label = "".join(_labels(context))
    return says("condition", f"{label} {_clause(context)}")


def _clause(context: Context) -> str:
    """The sentence without the remarks that follow the name, which are about something else."""
    return _plain(f"{context.before} {_REMARK.sub('', context.after)}")


def _is_in_brackets(opening: str) -> bool:
    return sum(map(opening.count, "(（")) > sum(map(opening.count, ")）"))


def _labels(context: Context) -> list[str]:
    label = _LABEL.match(_plain(context.opening))
    return [label[0]] if label else []


def requires_skill(context: Context, *, is_invocation: bool, is_link: bool = False) -> bool:
    """Whether the skill that is named here is required.

    `is_invocation` says that it is written the way an agent calls it, or as a path to it.
    """
    before, after = _plain(context.before), _plain(context.after)
    rest = cue("skill").sub("", after.lstrip(), count=1).lstrip()
    if cue("demanded").match(rest) and not says("condition", before) and not says("denial", before):
        return True
    if context.is_in_table or is_aside(context):
        return False
    if any(says("needs", label) for label in _labels(context)):
        return not says("condition", before)
    if is_conditional(context) or _is_in_brackets(context.opening):
        return False
    # "For X, run /name" still names a command to run, where "For X, load name" sends elsewhere.
    is_routed = is_routing(context)
    if _governs(cue("demand"), before) or _governs(_verb("order"), before):
        return is_invocation or not is_routed
    if is_routed:
        return False
    if is_link and says("urgency", before):
        return True
    is_used = _governs(_verb("use"), before) or _governs(cue("means"), before)
    if context.headings and says("needs", context.headings[0]):
        return is_used or bool(_reach().fullmatch(before))
    is_step = context.is_numbered or any(says("step", each) for each in context.headings)
    return is_used and (is_invocation or is_step)


def is_routing(context: Context) -> bool:
    """Whether the sentence is only for some tasks: "For X, do Y"."""
    return cue("purpose").match(_plain(context.before).lstrip()) is not None


def requires_file(context: Context) -> bool:
    """Whether a file is required, and not just offered as reading for some cases."""
    if any(says("needs", label) for label in _labels(context)) and not is_aside(context):
        return True
    if _is_in_brackets(context.before.rstrip("(\"'")):
        return False
    return not (
        context.is_in_table or is_aside(context) or is_conditional(context) or is_routing(context)
    )
