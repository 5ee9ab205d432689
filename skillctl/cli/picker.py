"""Choosing skills at a prompt."""

import re
from fnmatch import fnmatchcase

from skillctl.base.errors import SkillError
from skillctl.cli import terminal
from skillctl.cli.output import Output
from skillctl.engine.selection import Choice


def pick(out: Output, choices: list[Choice]) -> list[Choice]:
    names = [choice.candidate.name for choice in choices]
    width = min(max(map(len, names)), 32)
    for number, choice in enumerate(choices, 1):
        start = f"{number:>4}  {choice.candidate.name:<{width}}  "
        about = terminal.one_line(
            choice.candidate.header.description if choice.candidate.header else ""
        )
        out.note(start, (terminal.clipped(about, max(terminal.columns() - len(start), 12)), "dim"))
    while True:
        out.note(
            ("Install which?", "bold"), " Numbers (1 3-5), names, globs or all; Enter cancels."
        )
        words = input().replace(",", " ").split()
        if not words:
            raise SkillError("cancelled", "nothing was picked", "Run it again to pick.")
        meanings = {word: _meaning(word, names) for word in words}
        unknown = [word for word, picked in meanings.items() if not picked]
        if not unknown:
            return [choices[at] for at in sorted(set().union(*meanings.values()))]
        out.note(f"'{unknown[0]}' matches nothing above.")


def _meaning(word: str, names: list[str]) -> set[int]:
    if span := re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word):
        first, last = int(span[1]), int(span[2] or span[1])
        if 1 <= first <= last <= len(names):
            return set(range(first - 1, last))
    return {at for at, name in enumerate(names) if word == "all" or fnmatchcase(name, word)}
