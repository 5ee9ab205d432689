"""One text file of a skill, and the scripts that it says to run."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from skillctl.base.filetree.nodes import Tree
from skillctl.formats.encoding import decode
from skillctl.formats.markdown import code_lines
from skillctl.formats.needs import paths
from skillctl.formats.needs.paths import Reference
from skillctl.formats.needs.wording import is_hedged

PLACEHOLDER = re.compile(r"[{}$]|\.\.\.|(?:^|/)(?:path/to|foo|xxx|your[-_]|my[-_])")
_RUNNER = re.compile(
    r"\b(?:python[\d.]*|bash|sh|zsh|node|bun|deno|tsx|ruby|pwsh|source|run)(?: +-[\w-]+)* +\S*$",
    re.IGNORECASE,
)
# A code block in any other language is a sample, and holds no commands for the agent.
_SHELLS = ("", "bash", "sh", "zsh", "shell", "console", "powershell", "pwsh", "ps1", "cmd", "text")
# Bounds the work for one path, however long its line is.
_REACH = 1000
MOST_PATHS = 2000


class Page:
    """It is only taken apart if something in it asks for that. Offsets count bytes."""

    def __init__(self, file: str, content: bytes, is_main: bool) -> None:
        self.file, self.is_main = file, is_main
        self.content = paths.requoted(paths.searchable(content))
        if b"\n" not in self.content:
            self.content = self.content.replace(b"\r", b"\n")

    @cached_property
    def text(self) -> str:
        return decode(self.content).text

    @cached_property
    def code(self) -> dict[int, str]:
        """The lines that are in code blocks, each with its language."""
        return code_lines(self.text)

    def line_at(self, offset: int) -> int:
        return self.content.count(b"\n", 0, offset) + 1

    def around(self, start: int, end: int) -> tuple[str, str]:
        """Give the line before and after a part of it."""
        before = self.content[max(start - _REACH, 0) : start].rpartition(b"\n")[2]
        after = self.content[end : end + _REACH].partition(b"\n")[0]
        return before.decode(errors="replace"), after.decode(errors="replace")

    def is_prose(self, offset: int) -> bool:
        return self.line_at(offset) not in self.code

    def is_run(self, reference: Reference) -> bool:
        """Whether it is the script of a command."""
        before = self.around(reference.start, reference.end)[0][-80:]
        is_command = reference.path.startswith("./") and not before.strip(" $")
        is_document = paths.is_markdown(reference.path)
        return not is_document and (is_command or _RUNNER.search(before) is not None)

    def is_meant(self, start: int, end: int) -> bool:
        """Whether a part is outside sample code, comments in code, and conditions in prose."""
        before, after = self.around(start, end)
        language = self.code.get(self.line_at(start))
        if language is None:
            return not is_hedged(before, after)
        return language in _SHELLS and not is_comment(before)


def is_comment(before: str) -> bool:
    """Whether a line of code has turned into a comment by this point."""
    return re.search(r"(?:^|\s)(?:#(?!!)|//|/\*\*?\s)|^\s*\*\s", before) is not None


def missing_scripts(page: Page, tree: Tree) -> Iterator[Reference]:
    """Yield the places where a SKILL.md runs a script of its own that the skill lacks."""
    if not paths.is_markdown(page.file):
        return
    for reference in islice(paths.references(page.content, skip=tree.__contains__), MOST_PATHS):
        path = reference.path.removeprefix("./")
        is_own = path.startswith("scripts/") or reference.base == "skill"
        if not is_own or reference.base == "plugin" or path.startswith(".."):
            continue
        is_real = page.is_run(reference) and not PLACEHOLDER.search(path)
        if is_real and not any(each.endswith(path) for each in tree):
            yield reference._replace(path=path)
