"""The links from a skill's Markdown to files."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from skillctl.formats import markdown
from skillctl.formats.frontmatter import unix_lines

_LINK = re.compile(
    r"\]\(\s*+(?:<([^<>\n]++)>|([^()\s]++))[^()\n]{0,300}+\)|^ {0,3}\[[^\]^]++\]: ++(\S++) *$"
)
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->|```).)*+-->", re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)(`++)[^`\n]*+\1")
# Another scheme, an anchor, an absolute path, or a placeholder.
_NO_BUNDLED_FILE = re.compile(r"^(?:[a-zA-Z][\w+.-]*:|[#/~]|www\.)|[{}$*<>\[\]|]|\.\.\.|…")


class FileLink(NamedTuple):
    line: int
    written: str
    # From the document's folder.
    path: str


def file_links(document: markdown.Document) -> Iterator[FileLink]:
    """Yield the links to files, but not those in code or in comments."""
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), unix_lines(document.source.text))
    for number, line in markdown.prose_lines(text.split("\n")):
        for link in _LINK.finditer(_CODE_SPAN.sub("", line)) if "]" in line else ():
            written = link[1] or link[2] or link[3]
            if not _NO_BUNDLED_FILE.search(written) and re.search(r"/|\.\w", written):
                path = unquote(re.split("[#?]", written)[0]).replace("\\", "/")
                yield FileLink(number, written, posixpath.normpath(path))
