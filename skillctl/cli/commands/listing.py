import os
from typing import Annotated, Any

import typer

from skillctl.cli.describe import skill_json
from skillctl.cli.options import Archived
from skillctl.cli.output import Span
from skillctl.cli.session import Session
from skillctl.cli.terminal import short_path
from skillctl.operations.list import list_archived
from skillctl.store.layers import View
from skillctl.store.scan import StoredSkill


def list_(
    session: Session,
    archived: Archived = False,
    tokens: Annotated[
        bool, typer.Option("--tokens", help="Estimate each skill's standing and loaded cost.")
    ] = False,
) -> None:
    """List the skills in the store.

    Skills from the folders in SKILLS_PATH are listed too, unless the store overrides them.

    Examples:
        skillctl list
        skillctl list --tokens
        skillctl list --archived
    """
    out, store = session.out, session.store
    view = View(*list_archived(store), {}) if archived else session.layers.recalled_view()
    items = [skill_json(skill.name, skill.folder, skill.header) for skill in view.skills]
    is_layered = not archived and len(session.layers.stores) > 1
    for item, skill in zip(items, view.skills, strict=True):
        if archived:
            item["id"] = os.path.basename(skill.folder)
        if is_layered:
            item["layer"] = os.path.dirname(skill.folder)
            item["overrides"] = view.overridden.get(skill.name, [])
        if tokens:
            item["tokens"] = _cost(skill)
    out.data(skills=items, problems=[{"path": p.path, "message": p.message} for p in view.problems])
    if out.as_json:
        return
    heading: list[list[Span]] = [[("", ""), ("standing", "dim"), ("loaded", "dim"), ""]]
    out.table((heading if tokens and items and not is_layered else []) + list(map(_row, items)))
    if tokens:
        standing = sum(item["tokens"]["standing"] for item in items)
        out.line((f"About {standing:,} tokens stand in every prompt", "dim"))
    for problem in view.problems:
        out.warn("skipped", f"{short_path(problem.path)}: {problem.message}. {problem.hint}")
    if not items and not view.problems:
        limited = "" if store.whitelist is None else " within the whitelist"
        out.note(f"No {'archived ' * archived}skills in {short_path(store.root)}{limited}.")
        if not archived and not limited:
            out.hint("Try `skillctl install github:anthropics/skills`.")


def _cost(skill: StoredSkill) -> dict[str, int]:
    from skillctl.formats.tokens import estimate_tokens
    from skillctl.runtime.library.library import body_of, is_for_models
    from skillctl.runtime.library.prompt import skill_element

    standing = skill_element(skill.name, skill.header.description) if is_for_models(skill) else ""
    return {"standing": estimate_tokens(standing), "loaded": estimate_tokens(body_of(skill))}


def _row(item: dict[str, Any]) -> list[Span]:
    cells: list[Span] = [(item.get("id", item["name"]), "bold")]
    if "tokens" in item:
        cells += [f"{count:,}" for count in item["tokens"].values()]
    else:
        cells.append((item["version"] or "", "dim"))
    if "layer" in item:
        hidden = ", ".join(short_path(os.path.dirname(each)) for each in item["overrides"])
        cells.append(
            (short_path(item["layer"]) + (f" (overrides {hidden})" if hidden else ""), "cyan")
        )
    return [*cells, item["description"]]
