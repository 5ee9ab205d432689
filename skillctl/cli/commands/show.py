import base64
import os
from typing import Annotated

import typer

from skillctl.cli import terminal
from skillctl.cli.describe import origin_text, skill_json
from skillctl.cli.options import Archived, Name
from skillctl.cli.session import Session
from skillctl.formats.encoding import as_text
from skillctl.formats.header import read_body
from skillctl.operations import show as inspecting
from skillctl.operations.show import Shown
from skillctl.store.scan import Problem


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
    shown = inspecting.show(
        session.store if archived else session.layers.holder_of(name), name, file, archived=archived
    )
    if isinstance(shown.skill, Problem):
        out.warn("unreadable", f"{name}: {shown.skill.message}. {shown.skill.hint}")
    if out.as_json:
        _describe(session, shown)
    elif not out.is_terminal:
        out.raw(shown.content)
    elif (text := as_text(shown.content)) is None:
        size = terminal.human_size(len(shown.content))
        out.note(f"{shown.file} is binary ({size}). Redirect it to a file to get its bytes.")
    elif raw or (file and not file.lower().endswith(".md")):
        out.line(text.removesuffix("\n"))
    else:
        if file is None:
            _render_facts(session, shown)
            text = read_body(shown.file, shown.content)
        _render_markdown(text)


def _describe(session: Session, shown: Shown) -> None:
    out, skill = session.out, shown.skill
    if isinstance(skill, Problem):
        out.data(name=shown.found.name, path=skill.path, problem=skill.message)
    else:
        out.data(
            **skill_json(skill.name, skill.folder, skill.header), frontmatter=skill.header.fields
        )
    entry = inspecting.origin(shown.store, shown.found)
    text = as_text(shown.content)
    out.data(origin=entry and entry.to_json(), file=shown.file, content=text)
    if text is None:
        out.data(content_base64=base64.b64encode(shown.content).decode())


def _render_facts(session: Session, shown: Shown) -> None:
    out, folder = session.out, shown.found.folder
    out.line((folder.name, "bold"))
    facts = {}
    if not isinstance(shown.skill, Problem):
        header = shown.skill.header
        out.wrapped(header.description)
        facts = {"Version": header.version, "Author": header.author, "Tags": ", ".join(header.tags)}
    linked = f"editable, at {os.readlink(folder)}" if folder.is_symlink() else None
    entry = inspecting.origin(shown.store, shown.found)
    facts["Origin"] = linked or (f"{origin_text(entry)}, {entry.path}" if entry else "local")
    facts["Folder"] = terminal.short_path(folder)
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
