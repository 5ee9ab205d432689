import os
from typing import Annotated

import typer

from skillctl.base.filetree.linking import is_link, read_link
from skillctl.base.report import short_path, some
from skillctl.cli import terminal
from skillctl.cli.describe import origin_text
from skillctl.cli.options import Archived, Name
from skillctl.cli.output import Output
from skillctl.cli.session import Session
from skillctl.formats.header import read_body
from skillctl.operations import show as operation


def show(
    session: Session,
    name: Name,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="A bundled file; by default SKILL.md.")
    ] = None,
    archived: Archived = False,
    raw: Annotated[bool, typer.Option("--raw", help="Print the file without rendering.")] = False,
) -> None:
    """Show a skill, or one of its files.

    On a terminal you get its metadata, its origin and rendered Markdown. Piped, you get the
    file's exact bytes.

    Examples:
        skillctl show pdf
        skillctl show pdf scripts/fill.py > fill.py
    """
    out = session.out
    if not (out.as_json or out.is_terminal):
        out.raw(operation.exact_bytes(session.store, name, file, archived))
        return

    def render(shown: operation.Shown) -> None:
        if shown.content is None:
            size = terminal.human_size(shown._size)
            out.note(f"{shown.file} is binary ({size}). Redirect it to a file to get its bytes.")
        elif raw or (file and not file.lower().endswith(".md")):
            out.text(shown.content.removesuffix("\n"))
        elif file:
            _render_markdown(shown.content)
        else:
            _render_facts(out, shown)
            _render_markdown(read_body(shown.file, shown.content.encode()))

    session.present(operation.show(session.store, name, file, archived=archived), render)


def _render_facts(out: Output, shown: operation.Shown) -> None:
    out.line((os.path.basename(shown.path), "bold"))
    if shown.description:
        out.wrapped(shown.description)
    linked = f"editable, at {read_link(shown.path)}" if is_link(shown.path) else None
    entry = shown._entry
    facts = {
        "Version": shown.version,
        "Author": shown.author,
        "Tags": ", ".join(shown.tags),
        "Origin": linked or (f"{origin_text(entry)}, {entry.path}" if entry else "local"),
        "Folder": short_path(shown.path),
        "Needs": some([each.name for each in shown.needs if each.required and each.met], 8),
        "Lacks": some([each.name for each in shown.needs if each.required and not each.met], 8),
    }
    out.line()
    for label, value in facts.items():
        if value:
            out.line((f"{label:<9}", "dim"), terminal.one_line(value))
    out.line()


def _render_markdown(text: str) -> None:
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.segment import Segment, Segments

    console = Console()
    # Cleaned after parsing too, since Markdown can spell a control character as an entity.
    rendered = console.render(Markdown(terminal.inert(text), hyperlinks=False))
    console.print(Segments(Segment(terminal.inert(each.text), each.style) for each in rendered))
