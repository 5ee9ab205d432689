"""A skill's text as HTML that runs nothing, loads nothing, hides nothing and has no dead link."""

import posixpath
import re
from collections.abc import Collection, Container
from functools import cache
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, unquote

from skillctl.base.filetree.nodes import is_below
from skillctl.formats.header import SKILL_MD
from skillctl.formats.invisible import has_invisible, invisible_runs, visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_OUTSIDE = re.compile(r"(?i)https?://|mailto:")
# A document's YAML header, which Markdown would take for a heading.
_HEADER = re.compile(r"(?s)\A---\r?\n([\w-]+:.*?\n)---\r?\n")


class Places(NamedTuple):
    """What a skill's page can link to."""

    skill: str
    files: Collection[str]
    published: Container[str]

    def address_of(self, path: str) -> str | None:
        path = posixpath.normpath(path).removeprefix(f"../{self.skill}/")
        sibling = path.removeprefix("../").removesuffix(f"/{SKILL_MD}")
        if path.startswith("../") and sibling in self.published:
            return f"{quote(sibling)}.html"
        return next((f"#{file_id(each)}" for each in self.files if is_below(each, path)), None)


def file_id(path: str) -> str:
    return f"file-{quote(path)}"


def render(text: str, places: Places, file: str = "") -> str:
    """Render the instructions, or a `file` beside them. A link that leads nowhere becomes text."""
    markdown, folder = _markdown(), posixpath.dirname(file)
    tokens = markdown.parse(_HEADER.sub(r"~~~~\n\1~~~~\n", text) if file else text)
    # The prefix keeps a skill from taking an id that the page uses.
    anchors = _place_headings(tokens, f"text-{quote(file)}/" if file else "text-")

    def destination(written: str) -> str | None:
        if _OUTSIDE.match(written):
            return written
        path, _, anchor = written.partition("#")
        if path:
            return places.address_of(posixpath.join(folder, unquote(path.partition("?")[0])))
        return anchors.get(unquote(anchor).lower())

    for block in tokens:
        address = None
        for token in block.children or ():
            if token.type == "link_open":
                address = destination(str(token.attrs["href"]))
                token.attrSet("href", address or "")
                token.hidden = address is None
            elif token.type == "link_close":
                token.hidden, address = address is None, None
            elif token.type == "code_inline" and address is None:
                _link_to_file(token, folder, places)
    return str(markdown.renderer.render(tokens, markdown.options, {}))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("js-default", {"html": False, "inline_definitions": True})
    markdown.add_render_rule(
        "image", lambda _, tokens, at, *rest: escape(f"[image: {tokens[at].content}]")
    )
    markdown.add_render_rule("definition", lambda _, tokens, at, *rest: _definition(tokens[at]))
    return markdown


def _definition(token: "Token") -> str:
    """Show a link's definition, since an unused one is a comment that only a model would read."""
    text = "[{label}]: {url} {title}".format_map(token.meta)
    return f'<p class="quiet">{escape(text)}</p>\n'


def _place_headings(tokens: list["Token"], prefix: str) -> dict[str, str]:
    """Put the headings below the page's own, and give their addresses by GitHub's anchors."""
    anchors: dict[str, str] = {}
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    for token, title in pairwise(tokens):
        if token.type == "heading_open":
            words = "".join(each.content for each in title.children or ())
            anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            if anchor not in anchors:
                token.attrSet("id", prefix + anchor)
                anchors[anchor] = f"#{prefix}{anchor}"
    return anchors


def _link_to_file(code: "Token", folder: str, places: Places) -> None:
    """Link a code span that names a file, from its document's folder or from the skill's."""
    paths = (posixpath.normpath(posixpath.join(start, code.content)) for start in (folder, ""))
    if path := next(filter(places.files.__contains__, paths), None):
        code.type = "html_inline"
        code.content = f'<a href="#{file_id(path)}"><code>{escape(code.content)}</code></a>'


def with_invisible_marked(html: str) -> str:
    """Show each invisible character in the text of a page. In its tags they are dropped."""
    if not has_invisible(html):
        return html
    parts = re.split("(<[^>]*>)", html)
    return "".join(visible(part) if at % 2 else _marked(part) for at, part in enumerate(parts))


def _marked(text: str) -> str:
    parts, at = [], 0
    for run in invisible_runs(text):
        shown = escape("".join(map(_spelled, text[run.start : run.end])).strip())
        parts += [text[at : run.start], f"<mark>[invisible: {shown}]</mark>"]
        at = run.end
    return "".join([*parts, text[at:]])


def _spelled(character: str) -> str:
    # Unicode's tag characters mirror ASCII.
    code = ord(character)
    return chr(code - 0xE0000) if 0xE0020 <= code < 0xE007F else f"U+{code:04X} "
