import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from skillctl.base.filetree.symlinks import is_link, read_link
from skillctl.base.hints import command
from skillctl.base.report import count, short_path, some
from skillctl.cli.options import ARCHIVED, FOR_MODEL, skill_argument
from skillctl.cli.output import Output
from skillctl.cli.parameters import argument, flag, takes
from skillctl.cli.render import origin_text
from skillctl.cli.session import Session
from skillctl.cli.terminal import human_size, inert, one_line, paged, tree_branch
from skillctl.formats.header import read_body
from skillctl.formats.model import SEVERITIES
from skillctl.formats.plugin import MANIFESTS
from skillctl.store.lookup import NoSuchSkill, is_in_global_store, is_source

if TYPE_CHECKING:
    from skillctl.operations.show import Shown
    from skillctl.operations.tree import Item

_MOST_FINDINGS = 10


@takes(
    skill_argument("name", "NAME", "An installed skill, or a source such as user/repo@skill."),
    argument("file", "[FILE]", "One of its files; by default SKILL.md."),
    ARCHIVED,
    flag("--raw", "Print the file without rendering."),
    FOR_MODEL,
)
def show(
    session: Session, name: str, file: str | None, archived: bool, raw: bool, for_model: bool
) -> None:
    """Show a skill, or one of its files.

    On a terminal you get its metadata, its origin and rendered Markdown, in a pager that q
    leaves. Piped, you get the file's exact bytes. Give a source to read a skill before you install
    it, with its needs and audit findings.

    Examples:
        skillctl show pdf
        skillctl show anthropics/skills@xlsx
        skillctl show pdf forms.md > forms.md
    """
    if for_model:
        from skillctl.cli import for_model as answers

        answers.show(session, name, file)
        return
    from skillctl.operations import show as operation

    out = session.out
    if not (out.as_json or out.is_terminal or (is_source(session.store, name) and not archived)):
        out.raw(operation.exact_bytes(session.store, name, file, archived))
        return
    try:
        shown = operation.show(session.store, name, file, archived=archived)
    except NoSuchSkill:
        if archived or out.as_json or not out.is_terminal:
            raise
        other = session.global_store()
        if other is None or not is_in_global_store(session.store, name):
            raise
        out.note(f"{name} is not in this project. This is the one in ~/.skills.")
        with other.in_hand():
            shown = operation.show(other, name, file)
    if session.shows(shown):
        if not out.is_terminal:
            out.raw(shown.raw)
            _render_review(out.note, shown)
        elif shown.content is None:
            size = human_size(len(shown.raw))
            out.note(f"{shown.file} is binary ({size}). Redirect it to a file to get its bytes.")
        else:
            out.clear_progress()
            with paged():
                _render_text(out, shown, shown.content, file, raw)


def _render_text(out: Output, shown: "Shown", text: str, file: str | None, raw: bool) -> None:
    if raw or (file and not file.lower().endswith(".md")):
        out.text(text.removesuffix("\n"))
    elif file:
        _render_markdown(text)
    else:
        _render_facts(out, shown)
        if shown.file in MANIFESTS:
            out.text(text.removesuffix("\n"))
        else:
            _render_markdown(read_body(shown.file, text.encode()))


def _render_review(line: Callable[..., None], shown: "Shown") -> None:
    """Give a skill's digest, its needs and, if it is not installed yet, what the audit finds."""
    if shown.digest:
        line(("Digest   ", "dim"), shown.digest)
    for label, met in (("Uses", True), ("Missing", False)):
        needs = [each for each in shown.needs if each.required and each.met == met]
        for declared, note in ((True, ""), (False, " (inferred)")):
            if names := [each.name for each in needs if each.declared == declared]:
                line((f"{label:<9}", "dim"), one_line(some(names, 8)), (note, "dim"))
    if shown.findings is None:
        return
    findings = sorted(shown.findings, key=lambda each: SEVERITIES.index(each.severity))
    line(("Audit    ", "dim"), count(len(findings), "finding") if findings else "nothing found")
    for each in findings[:_MOST_FINDINGS]:
        severity = (f"  {each.severity:<7}", "red" if each.severity == "high" else "yellow")
        line(severity, f"{each.file}:{each.line}", (f"  {each.rule}", "dim"))
        line(" " * 9, one_line(each.message))
    if rest := findings[_MOST_FINDINGS:]:
        line((f"  and {len(rest):,} more; {command('audit SOURCE')} lists them", "dim"))


def _render_facts(out: Output, shown: "Shown") -> None:
    is_stored = shown.findings is None
    out.line((os.path.basename(shown.path) if is_stored else shown.name, "bold"))
    if shown.description:
        out.wrapped(shown.description)
    is_linked = is_stored and is_link(shown.path)
    linked = f"editable, at {read_link(shown.path)}" if is_linked else None
    entry = shown.entry
    facts = {
        "Version": shown.version,
        "Author": shown.author,
        "Tags": ", ".join(shown.tags),
        "Origin": linked or (f"{origin_text(entry)}, {entry.path}" if entry else "local"),
        "Folder": short_path(shown.path) if is_stored else None,
    }
    out.line()
    for label, value in facts.items():
        if value:
            out.line((f"{label:<9}", "dim"), one_line(value))
    _render_review(out.line, shown)
    out.line()


def _render_markdown(text: str) -> None:
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.segment import Segment, Segments

    console = Console()
    # Cleaned after parsing too, since Markdown can spell a control character as an entity.
    rendered = console.render(Markdown(inert(text), hyperlinks=False))
    console.print(Segments(Segment(inert(each.text), each.style) for each in rendered))


@takes(skill_argument("name", "[NAME]", "A skill or a source; by default all."), ARCHIVED)
def tree(session: Session, name: str | None, archived: bool) -> None:
    """Show a skill's files, with sizes.

    Examples:
        skillctl tree pdf
        skillctl tree anthropics/skills@xlsx
        skillctl tree --archived
    """
    from skillctl.operations import tree as operation

    result = operation.tree(session.store, name, archived=archived)
    if session.shows(result):
        _render_tree(session.out, result, "", "")


def _render_tree(out: Output, item: "Item", branch: str, indent: str) -> None:
    name = one_line(item.name)
    label = (f"{name}/", "bold") if item.type == "folder" else name
    target = f" -> {item.target}" if item.target else ""
    size = "" if item.type == "link" else f"  {human_size(item.size)}"
    out.line((branch, "dim"), label, (target, "cyan"), (size, "dim"))
    for child in item.children:
        inner, trunk = tree_branch(is_last=child is item.children[-1])
        _render_tree(out, child, indent + inner, indent + trunk)
