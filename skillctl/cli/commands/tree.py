from typing import Annotated

from skillctl.cli.options import Archived, skill_argument
from skillctl.cli.output import Output
from skillctl.cli.session import Session
from skillctl.cli.terminal import human_size, one_line
from skillctl.operations.show import FileTree, structure


def tree(
    session: Session,
    name: Annotated[str | None, skill_argument("[NAME]", "A skill; by default all.")] = None,
    archived: Archived = False,
) -> None:
    """Show a skill's files, with sizes.

    Examples:
        skillctl tree pdf
        skillctl tree --archived
    """
    store = session.layers.holder_of(name) if name and not archived else session.store
    root = structure(store, name, archived=archived)
    session.out.data(**root)
    _render(session.out, root, "", "")


def _render(out: Output, item: FileTree, branch: str, indent: str) -> None:
    is_folder = item["type"] == "folder"
    label = (one_line(item["name"]) + "/" * is_folder, "bold" if is_folder else "")
    target = f" -> {item['target']}" if "target" in item else ""
    size = "" if item["type"] == "link" else f"  {human_size(item['size'])}"
    out.line((branch, "dim"), label, (target, "cyan"), (size, "dim"))
    children = item.get("children", [])
    for at, child in enumerate(children, 1):
        twig, trunk = ("└── ", "    ") if at == len(children) else ("├── ", "│   ")
        _render(out, child, indent + twig, indent + trunk)
