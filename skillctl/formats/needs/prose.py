"""A Markdown file as sentences, each with the headings and the list that it stands under."""

import re
from bisect import bisect_right
from typing import NamedTuple

from skillctl.formats.markdown import prose_lines

_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_ITEM = re.compile(r"[\s>]*+(?:[-*+]|(\d{1,3})[.)、])\s+(?:\[.\]\s+)?")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;][*_)\"]{0,3}\s|[。！？；]")
# A line that only introduces the list below it, such as "**Needs:**".
_INTRODUCTION = re.compile(r"[:：][*_\s]*$|^[\s>]*\*\*[^*]+\*\*\s*$")
# Bounds the work for one name, however long the paragraph or the list is.
_MOST_LINES = 12
_MOST_CHARACTERS = 400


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
