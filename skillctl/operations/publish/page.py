"""The pages of a published library: the front page, and one for each skill."""

import base64
import hashlib
import posixpath
import re
from functools import cache
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote

from skillctl.base.filetree.hashes import contents
from skillctl.base.ignored import is_private
from skillctl.base.report import count
from skillctl.engine.needs.detect import find_needs_among
from skillctl.formats.encoding import as_text, well_formed
from skillctl.formats.header import read_body
from skillctl.formats.model import Header
from skillctl.formats.needs.model import NameSet, Need
from skillctl.operations.publish import prose
from skillctl.operations.publish.index import Packed, url_of
from skillctl.operations.publish.selection import LICENCE_FILE
from skillctl.sources.web import SKILL_PAGES, WELL_KNOWN_INDEX

GENERATOR = '<meta name="generator" content="skillctl">'
FRONT_PAGE = "index.html"
# How much of its files' text a page shows, so that it still loads on a phone.
_MOST_SHOWN_BYTES = 300_000
_KINDS_OF_NEED = {
    "skill": "Skills",
    "program": "Programs",
    "python": "Python packages",
    "variable": "Environment variables",
    "file": "Files outside the skill",
}


def page_of(name: str) -> str:
    return f"{SKILL_PAGES}/{name}.html"


def front_page(headers: dict[str, Header]) -> bytes:
    cards = "".join(_fill("card.html", **_summary(*each)) for each in headers.items())
    front = _fill("front.html", total=count(len(headers), "skill"), cards=cards)
    return _page("Skill library", ".", front)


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
        body=prose.with_invisible_marked(well_formed(body)),
        script=script,
        # Only this script may run, should escaping ever fail.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode()


def _summary(name: str, header: Header) -> dict[str, str]:
    """Give the HTML that a skill's card and its page share."""
    labels = filter(None, [header.version, *header.tags[:8]])
    return {
        "name": escape(name),
        "page": page_of(quote(name)),
        "labels": "".join(f' <span class="label">{escape(each)}</span>' for each in labels),
        "description": escape(header.description),
        "command": _fill("command.html", name=escape(name)),
    }


def skill_page(skill: Packed, names: NameSet) -> bytes:
    places = prose.Places(skill.name, sorted(contents(skill.tree)), names)
    text = read_body(skill.header.file, skill.tree[skill.header.file].read())
    archive = f"../{posixpath.dirname(WELL_KNOWN_INDEX)}/{url_of(skill.file)}"
    body = _fill(
        "skill.html",
        **_summary(skill.name, skill.header),
        archive=archive,
        facts=_facts(skill),
        needs=_needs(skill, names),
        instructions=prose.render(text, places),
        files=_files(skill, places, archive),
    )
    return _page(f"{skill.name} · Skill library", "..", body)


def _row(term: str, html: str) -> str:
    return f"<dt>{term}</dt><dd>{html}</dd>\n" if html else ""


def _facts(skill: Packed) -> str:
    def stated(key: str) -> str:
        value = skill.header.fields.get(key)
        return escape(value) if isinstance(value, str) else ""

    files = filter(LICENCE_FILE.fullmatch, sorted(contents(skill.tree)))
    links = [f'<a href="#{prose.file_id(path)}">{escape(path)}</a>' for path in files]
    licence = " · ".join(filter(None, [stated("license"), *links]))
    unstated = "See its source" if skill.source else "Ask its publisher"
    unstated += "; the skill's own files name none"
    return (
        _row("Licence", licence or unstated)
        + _row("Source", _source(skill.source))
        + _row("Author", escape(skill.header.author or ""))
        + _row("Compatibility", stated("compatibility"))
    )


def _source(source: str) -> str:
    address = re.sub(r"^(github|gitlab):", r"https://\1.com/", source)
    is_linkable = address.startswith(("https://", "http://"))
    return f'<a href="{escape(address)}">{escape(address)}</a>' if is_linkable else escape(source)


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


def _files(skill: Packed, places: prose.Places, archive: str) -> str:
    """List the files. Their text is in the page, so no HTML or SVG of a skill is ever served."""
    files = contents(skill.tree)
    rows = {}
    room = _MOST_SHOWN_BYTES
    # Documents come first, since they are what a reader wants and what the text links to.
    for path in sorted(files, key=lambda p: (not p.endswith((".md", ".txt")), files[p].size, p)):
        size = files[path].size
        if is_private(path):
            html = _only_in(archive, "Private files are not shown")
        elif size > room:
            html = _only_in(archive, f"A page shows only {_MOST_SHOWN_BYTES // 1000} kB of files")
        elif (text := as_text(files[path].read())) is None:
            html = _only_in(archive, "Only text is shown")
        else:
            room -= size
            is_document = path.lower().endswith(".md") and path != skill.header.file
            html = (
                prose.render(text, places, path)
                if is_document
                else f"<pre>\n{escape(text, quote=False)}</pre>"
            )
        # A browser opens the <details> around the target of a link.
        rows[path] = _fill(
            "file.html", path=escape(path), size=f"{size:,}", id=prose.file_id(path), html=html
        )
    return "".join(rows[path] for path in sorted(rows))


def _only_in(archive: str, why: str) -> str:
    return f'<p class="quiet">{why}, so this one is only in <a href="{archive}">the zip</a>.</p>'
