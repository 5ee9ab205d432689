from typing import Annotated

from skillctl.cli.options import Archived, skill_argument
from skillctl.cli.output import Output
from skillctl.cli.session import Session
from skillctl.cli.terminal import human_size, one_line, tree_branch
from skillctl.operations import tree as operation


def tree(
    session: Session,
    name: Annotated[
        str | None, skill_argument("[NAME]", "A skill or a source; by default all.")
    ] = None,
    archived: Archived = False,
) -> None:
    """Show a skill's files, with sizes.

    Examples:
        skillctl tree pdf
        skillctl tree anthropics/skills@xlsx
        skillctl tree --archived
    """
    result = operation.tree(session.store, name, archived=archived)
    session.present(result, lambda top: _render(session.out, top, "", ""))


def _render(out: Output, item: operation.Item, branch: str, indent: str) -> None:
    name = one_line(item.name)
    label = (f"{name}/", "bold") if item.type == "folder" else name
    target = f" -> {item.target}" if item.target else ""
    size = "" if item.type == "link" else f"  {human_size(item.size)}"
    out.line((branch, "dim"), label, (target, "cyan"), (size, "dim"))
    for child in item.children:
        inner, trunk = tree_branch(is_last=child is item.children[-1])
        _render(out, child, indent + inner, indent + trunk)
