"""The pages of a published library: the front page, and one for each skill."""

import base64
import hashlib
import posixpath
import re
from collections.abc import Callable
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from skillctl.base.filetree.hashes import contents
from skillctl.base.filetree.nodes import is_below
from skillctl.base.ignored import is_private
from skillctl.base.report import count
from skillctl.engine.needs.detect import find_needs_among
from skillctl.formats.encoding import as_text, well_formed
from skillctl.formats.header import SKILL_MD, read_body
from skillctl.formats.invisible import visible
from skillctl.formats.needs.model import NameSet, Need
from skillctl.operations.publish.index import Packed, url_of
from skillctl.sources.web import SKILL_PAGES, WELL_KNOWN_INDEX

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

GENERATOR = '<meta name="generator" content="skillctl">'
FRONT_PAGE = "index.html"
LICENCE_FILE = re.compile(r"(?i)(?:licen[cs]e|copying)(?:\.(?:txt|md))?")
_OUTSIDE = re.compile(r"(?i)https?://|mailto:")
# How much of its files' text a page shows, so that it still loads on a phone.
_MOST_SHOWN_BYTES = 300_000
_KINDS_OF_NEED = {
    "skill": "Skills",
    "program": "Programs",
    "python": "Python packages",
    "variable": "Environment variables",
    "file": "Files outside the skill",
}


def render_pages(skills: list[Packed]) -> dict[str, bytes]:
    """Give each page by its path in the site."""
    names = NameSet(each.name for each in skills)
    pages = {f"{SKILL_PAGES}/{each.name}.html": _skill_page(each, names) for each in skills}
    cards = "".join(_fill("card.html", **_summary(each)) for each in skills)
    front = _fill("front.html", total=count(len(skills), "skill"), cards=cards)
    return pages | {FRONT_PAGE: _page("Skill library", ".", front)}


@cache
def _template(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text(encoding="utf-8")


def _fill(template: str, /, **html: str) -> str:
    return Template(_template(template)).substitute(html)


def _page(title: str, root: str, body: str) -> bytes:
    script = _template("page.js")
    page = _fill(
        "page.html",
        generator=GENERATOR,
        title=escape(title),
        style=_template("page.css"),
        root=root,
        index=WELL_KNOWN_INDEX,
        body=visible(well_formed(body)),
        script=script,
        # Only this script may run, should escaping ever fail.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode()


def _summary(skill: Packed) -> dict[str, str]:
    """Give the HTML that a skill's card and its page share."""
    labels = filter(None, [skill.header.version, *skill.header.tags[:8]])
    return {
        "name": escape(skill.name),
        "page": f"{SKILL_PAGES}/{quote(skill.name)}.html",
        "labels": "".join(f' <span class="label">{escape(each)}</span>' for each in labels),
        "description": escape(skill.header.description),
        "command": _fill("command.html", name=escape(skill.name)),
    }


def _skill_page(skill: Packed, names: NameSet) -> bytes:
    files = sorted(contents(skill.tree))
    text = read_body(skill.header.file, skill.tree[skill.header.file].read())

    def address_of(written: str) -> str | None:
        path = posixpath.normpath(written).removeprefix(f"../{skill.name}/")
        sibling = path.removeprefix("../").removesuffix(f"/{SKILL_MD}")
        if path.startswith("../") and sibling in names:
            return f"{quote(sibling)}.html"
        return next((f"#{_file_id(each)}" for each in files if is_below(each, path)), None)

    body = _fill(
        "skill.html",
        **_summary(skill),
        archive=f"../{posixpath.dirname(WELL_KNOWN_INDEX)}/{url_of(skill.file)}",
        facts=_facts(skill),
        needs=_needs(skill, names),
        instructions=_instructions(text, address_of),
        files=_files(skill),
    )
    return _page(f"{skill.name} · Skill library", "..", body)


def _row(term: str, html: str) -> str:
    return f"<dt>{term}</dt><dd>{html}</dd>\n" if html else ""


def _facts(skill: Packed) -> str:
    def stated(key: str) -> str:
        value = skill.header.fields.get(key)
        return escape(value) if isinstance(value, str) else ""

    files = filter(LICENCE_FILE.fullmatch, sorted(contents(skill.tree)))
    links = [f'<a href="#{_file_id(path)}">{escape(path)}</a>' for path in files]
    licence = " · ".join(filter(None, [stated("license"), *links]))
    return (
        _row("Licence", licence or "Not stated")
        + _row("Author", escape(skill.header.author or ""))
        + _row("Compatibility", stated("compatibility"))
    )


def _needs(skill: Packed, names: NameSet) -> str:
    needs = sorted(find_needs_among(skill.tree, names), key=lambda need: not need.required)
    rows = ""
    for kind, term in _KINDS_OF_NEED.items():
        rows += _row(term, ", ".join(_need(each, names) for each in needs if each.kind == kind))
    return f"<dl>\n{rows}</dl>" if rows else "<p>None declared, and none found.</p>"


def _need(need: Need, names: NameSet) -> str:
    # A Python package's choices are its modules, which nobody can install by those names.
    has_choices = need.choices and need.kind != "python"
    html = escape(" or ".join(need.choices) if has_choices else need.name)
    if need.kind == "skill" and need.name in names:
        html = f'<a href="{quote(need.name)}.html">{html}</a>'
    notes = [] if need.required else ["optional"]
    if not need.is_declared:
        notes.append("inferred")
    return f"{html} <small>({', '.join(notes)})</small>" if notes else html


def _file_id(path: str) -> str:
    return f"file-{quote(path)}"


def _files(skill: Packed) -> str:
    """List the files. Their text is in the page, so no HTML or SVG of a skill is ever served."""
    files = contents(skill.tree)
    rows = {}
    room = _MOST_SHOWN_BYTES
    # Documents come first, since they are what a reader wants and what the text links to.
    for path in sorted(files, key=lambda p: (not p.endswith((".md", ".txt")), files[p].size, p)):
        size = files[path].size
        label = f"{escape(path)} <small>{size:,} bytes</small>"
        may_show = size <= room and not is_private(path)
        if may_show and (text := as_text(files[path].read())):
            room -= size
            # A browser opens the <details> around the target of a link.
            shown = f'<pre id="{_file_id(path)}">\n{escape(text, quote=False)}</pre>'
            rows[path] = f"<li><details><summary>{label}</summary>{shown}</details></li>"
        else:
            rows[path] = f'<li id="{_file_id(path)}" class="unshown">{label}</li>'
    return "\n".join(rows[path] for path in sorted(rows))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("js-default", {"html": False})
    markdown.add_render_rule(
        "image", lambda _, tokens, at, *rest: escape(f"[image: {tokens[at].content}]")
    )
    return markdown


def _instructions(text: str, address_of: Callable[[str], str | None]) -> str:
    """Render Markdown as HTML that runs nothing, loads nothing and has no dead local link.

    `address_of` says where the site shows a path. A link that leads nowhere becomes text.
    """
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
