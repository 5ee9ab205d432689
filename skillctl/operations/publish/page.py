"""The one self-contained page of a published library."""

import base64
import hashlib
from html import escape
from pathlib import Path
from string import Template

from skillctl.base.report import count
from skillctl.formats.invisible import visible
from skillctl.formats.model import Header

GENERATOR = '<meta name="generator" content="skillctl">'
_CARD = """<li class="skill">
<div class="about"><h2>{name}</h2>{labels}
<p>{description}</p></div>
<div class="command"><code>skillctl install \
<span class="site">THIS-ADDRESS</span> --skill {name}</code>\
<button type="button" aria-label="Copy the command for {name}">Copy</button></div>
</li>"""


def render_page(skills: dict[str, Header]) -> str:
    page, script = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("page.html", "page.js")
    )
    return Template(page).substitute(
        generator=GENERATOR,
        total=count(len(skills), "skill"),
        cards="\n".join(_card(*each) for each in skills.items()),
        script=script,
        # Only this script may run, should escaping ever fail.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _card(name: str, header: Header) -> str:
    labels = filter(None, [header.version, *header.tags[:8]])
    return _CARD.format(
        name=escape(name),
        labels="".join(f' <span class="label">{escape(visible(each))}</span>' for each in labels),
        description=escape(visible(header.description)),
    )
