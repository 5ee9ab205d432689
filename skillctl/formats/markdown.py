"""A SKILL.md taken apart: frontmatter, comment header, body, first paragraph and links."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from skillctl.formats import frontmatter
from skillctl.formats.encoding import Decoded, decode
from skillctl.formats.frontmatter import Frontmatter, unix_lines
from skillctl.formats.linewise import LINE

_LEADING_COMMENT = re.compile(r"(?:\s*+#[^\r\n]*+)?\s*+<!--(.*?)-->", re.DOTALL)
_COMMENT_KEY = re.compile(
    r"""(?im)(?:^|(?<=\r))[ \t]*+(skill|name|description|version|author|tags)[ \t]*+[:：][ \t]*+
        ["']?+([^\r\n]*[^\s"'])""",
    re.VERBOSE,
)
_LIST_ITEM = re.compile(r"[\s>]*+(?:[-*+]|\d{1,9}[.)])\s")
_CODE_FENCE = re.compile(r"[\s>]*+(?:(?:[-*+]|\d{1,9}[.)])\s++)?(`{3,}+|~{3,}+)(.*)")
_NOT_PROSE = re.compile(r"#{1,6}(?:\s|$)|[-=*_ ]{3,}$|\[?!\[|\||</?\w[^>]*>(?:.*</\w+>)?$")
_LINK = re.compile(
    r"\]\(\s*+(?:<([^<>\n]++)>|([^()\s]++))[^()\n]{0,300}+\)|^ {0,3}\[[^\]^]++\]: ++(\S++) *$"
)
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->|```).)*+-->", re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)(`++)[^`\n]*+\1")
# Another scheme, an anchor, an absolute path, or a placeholder.
_NO_BUNDLED_FILE = re.compile(r"^(?:[a-zA-Z][\w+.-]*:|[#/~]|www\.)|[{}$*<>\[\]|]|\.\.\.|…")


class CommentField(NamedTuple):
    key: str
    value: str
    start: int
    end: int


class Document(NamedTuple):
    source: Decoded
    frontmatter: Frontmatter | None
    comments: list[CommentField]

    @property
    def body(self) -> str:
        """The instructions, without the header."""
        text, block = self.source.text, self.frontmatter
        if block is not None:
            text = text[: block.opening] + text[block.after :]
        start = 0
        while self.comments and (comment := _LEADING_COMMENT.match(text, start)):
            if comment[0].lstrip().startswith("#") or not _COMMENT_KEY.search(comment[1]):
                break
            start = comment.end()
        return text[start:].lstrip("\r\n")


def parse(content: bytes) -> Document:
    source = decode(content)
    block = frontmatter.read(source.text)
    comments = list(_comment_fields(source.text, 0))
    if block is not None and not comments:
        comments = list(_comment_fields(source.text, block.after))
    return Document(source, block, comments)


def _comment_fields(text: str, position: int) -> Iterator[CommentField]:
    while comment := _LEADING_COMMENT.match(text, position):
        offset = comment.start(1)
        for field in _COMMENT_KEY.finditer(comment[1][:10_000]):
            key = "name" if field[1].lower() == "skill" else field[1].lower()
            yield CommentField(key, field[2], offset + field.start(2), offset + field.end(2))
        position = comment.end()


def first_paragraph(body: str) -> str:
    lines: list[str] = []
    closer = ""
    for match in LINE.finditer(body):
        line = match[1].strip()
        if closer:
            closer = "" if closer in line else closer
        elif line.startswith("===") or (line.startswith("---") and len(lines) == 1):
            # What came before was a heading, underlined.
            lines.clear()
        elif (
            line
            and not line.startswith(("```", "~~~", "<!--"))
            and not _NOT_PROSE.match(line[:500])
        ):
            lines.append(line.lstrip("> "))
        elif any(lines):
            break
        elif line.startswith(("```", "~~~")):
            closer = line[:3]
        elif line.startswith("<!--") and "-->" not in line:
            closer = "-->"
    return " ".join(filter(None, lines))


def prose_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines outside code blocks, numbered from 1."""
    fence, in_list, in_paragraph = "", False, False
    for number, line in enumerate(lines, 1):
        marker = _CODE_FENCE.match(line)
        is_indented = line.startswith(("    ", "\t"))
        if fence:
            is_closing = marker and marker[1].startswith(fence) and not marker[2].strip()
            fence = "" if is_closing else fence
            continue
        if is_indented and not (in_list or in_paragraph):
            continue
        if line.strip():
            in_list = bool(_LIST_ITEM.match(line)) or (in_list and line[0] in " \t")
        in_paragraph = bool(line.strip()) and not line.startswith("#")
        # With a backtick after it, it opens a span and not a block.
        if marker and "`" not in marker[2]:
            fence, in_paragraph = marker[1], False
        else:
            yield number, line


class FileLink(NamedTuple):
    line: int
    written: str
    # From the document's folder.
    path: str


def file_links(document: Document) -> Iterator[FileLink]:
    """Yield the links to files, but not those in code or in comments."""
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), unix_lines(document.source.text))
    for number, line in prose_lines(text.split("\n")):
        if "]" not in line:
            continue
        for link in _LINK.finditer(_CODE_SPAN.sub("", line)):
            written = link[1] or link[2] or link[3]
            if not _NO_BUNDLED_FILE.search(written) and re.search(r"/|\.\w", written):
                path = unquote(re.split("[#?]", written)[0]).replace("\\", "/")
                yield FileLink(number, written, posixpath.normpath(path))
