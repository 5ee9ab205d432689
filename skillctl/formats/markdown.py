"""A SKILL.md taken apart: frontmatter, comment header, body, first paragraph, code and links."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from skillctl.formats import frontmatter, linewise
from skillctl.formats.encoding import Decoded, decode
from skillctl.formats.frontmatter import Frontmatter
from skillctl.formats.linewise import unix_lines
from skillctl.formats.model import Fields

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_LEADING_COMMENT = re.compile(r"(?:\s*+#[^\r\n]*+)?\s*+<!--(.*?)-->", re.DOTALL)
_COMMENT_KEY = re.compile(
    r"""(?im)(?:^|(?<=\r))[ \t]*+(skill|name|description|version|author|tags)[ \t]*+[:：][ \t]*+
        ["']?+([^\r\n]*[^\s"'])""",
    re.VERBOSE,
)
_NOT_PROSE = re.compile(r"#{1,6}(?:\s|$)|[-=*_ ]{3,}$|```|~~~|\[?!\[|\||</?\w[^>]*>(?:.*</\w+>)?$")
# It may stand in a quotation or an item of a list.
_FENCE = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d+[.)]) +)?(`{3,}+(?!.*`)|~{3,}+)(.*)")
_MAY_LINK = re.compile(r"\](?:\(|:)\s*+(?!https?:|#)")
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->|```).)*+-->", re.DOTALL)
# Another scheme, an anchor, an absolute path, or a placeholder.
_NO_BUNDLED_FILE = re.compile(r"^(?:[a-zA-Z][\w+.-]*:|[#/~]|www\.)|[{}$*<>\[\]|]|\.\.\.|…")
# A first paragraph is looked for this far.
_OPENING = 20_000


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
    def fields(self) -> Fields:
        return self.frontmatter.fields if self.frontmatter else {}

    @property
    def yaml(self) -> str:
        """The text of the frontmatter's keys, with LF as the line end."""
        block = self.frontmatter
        return unix_lines(self.source.text[block.start : block.end]) if block else ""

    @property
    def entries(self) -> list[linewise.KeySpan]:
        block = self.frontmatter
        return linewise.entries(self.source.text, block.start, block.end) if block else []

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


@cache
def _parser() -> "MarkdownIt":
    """Give a parser that stops at blocks, since reading what is inside them takes far longer."""
    from markdown_it import MarkdownIt

    # Skills wrap their text in tags such as <example>, which would hide the Markdown inside.
    parser = MarkdownIt("commonmark", {"html": False}).disable("inline")
    # Addresses stay as they are written, and are not encoded for a browser.
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    return parser


def _parsed(text: str) -> tuple[list["Token"], dict[str, Any]]:
    """Give a text's blocks and link definitions."""
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), unix_lines(text))
    found: dict[str, Any] = {}
    return _parser().parse(text, found), found.get("references", {})


def first_paragraph(body: str) -> str:
    """Go by lines: `list` needs this, and the parser is slow to load."""
    opening = _COMMENT.sub("", unix_lines(body[:_OPENING]))
    prose, code = list[str](), code_lines(opening)
    for number, line in enumerate(opening.split("\n"), 1):
        line = "" if number in code else line.strip()
        if line.startswith("===") or (line.startswith("---") and len(prose) == 1):
            # What came before was a heading, underlined.
            prose.clear()
        elif (text := line.lstrip("> ")) and not _NOT_PROSE.match(line[:500]):
            prose.append(text)
        elif prose:
            break
    return " ".join(prose)


class Heading(NamedTuple):
    line: int
    level: int
    title: str


def headings(text: str) -> Iterator[Heading]:
    """Yield the headings that start with #. The last line of a header looks like the other kind."""
    for opening, inline in pairwise(_parsed(text)[0]):
        if opening.type == "heading_open" and opening.map and opening.markup.startswith("#"):
            yield Heading(opening.map[0] + 1, len(opening.markup), inline.content)


def code_lines(text: str) -> dict[int, str]:
    """Give the lines of fenced blocks, numbered from 1, each with its block's language.

    Every install asks this, and the parser would add a fifth to its time.
    """
    found, fence, language = {}, "", ""
    for number, line in enumerate(unix_lines(text).split("\n"), 1):
        mark = _FENCE.match(line)
        if mark and not fence:
            fence, language = mark[1], mark[2].strip().partition(" ")[0].lower()
            found[number] = language
        elif fence:
            found[number] = language
            if mark and mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
    return found


class FileLink(NamedTuple):
    line: int
    written: str
    # From the document's folder.
    path: str


def file_links(document: Document) -> Iterator[FileLink]:
    """Yield the links to files, but not those in code or in comments."""
    if not _MAY_LINK.search(document.source.text):
        return
    for line, written in _addresses(document.source.text):
        if not _NO_BUNDLED_FILE.search(written) and re.search(r"/|\.\w", written):
            path = unquote(re.split("[#?]", written)[0]).replace("\\", "/")
            yield FileLink(line, written, posixpath.normpath(path))


def _addresses(text: str) -> Iterator[tuple[int, str]]:
    blocks, definitions = _parsed(text)
    for block in blocks:
        if block.type != "inline" or not block.map or not _MAY_LINK.search(block.content):
            continue
        at = 0
        for token in _parser().inline.parse(block.content, _parser(), {}, []):
            if address := token.attrGet("href") or token.attrGet("src"):
                # The parser gives no places inside a block.
                at = max(at, block.content.find(f"({address}", at + 1))
                yield block.map[0] + 1 + block.content.count("\n", 0, at), str(address)
    for label, definition in definitions.items():
        # To GitHub that is a footnote.
        if not label.startswith("^"):
            yield definition["map"][0] + 1, definition["href"]
