"""A skill's Markdown as HTML that runs nothing, loads nothing and has no dead local link."""

import re
from collections.abc import Callable
from functools import cache
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_OUTSIDE = re.compile(r"(?i)https?://|mailto:")


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("js-default", {"html": False})
    markdown.add_render_rule(
        "image", lambda _, tokens, at, *rest: escape(f"[image: {tokens[at].content}]")
    )
    return markdown


def render_instructions(text: str, address_of: Callable[[str], str | None]) -> str:
    """`address_of` says where the site shows a path. A link that leads nowhere becomes text."""
    markdown = _markdown()
    tokens = markdown.parse(text)
    anchors = _place_headings(tokens)

    def destination(written: str) -> str | None:
        if _OUTSIDE.match(written):
            return written
        path, _, anchor = written.partition("#")
        if path:
            return address_of(unquote(path.partition("?")[0]))
        return anchors.get(unquote(anchor).lower())

    for block in tokens:
        _redirect_links(block.children or [], destination)
    return str(markdown.renderer.render(tokens, markdown.options, {}))


def _place_headings(tokens: list["Token"]) -> dict[str, str]:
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
                # The prefix keeps a skill from taking an id that the page uses.
                token.attrSet("id", f"text-{anchor}")
                anchors[anchor] = f"#text-{anchor}"
    return anchors


def _redirect_links(inline: list["Token"], destination: Callable[[str], str | None]) -> None:
    address = None
    for token in inline:
        if token.type == "link_open":
            address = destination(str(token.attrs["href"]))
            token.attrSet("href", address or "")
        if token.type in ("link_open", "link_close") and address is None:
            token.hidden = True
