import os
from typing import Annotated

import typer

from skillctl.base.report import short_path
from skillctl.cli.options import Archived
from skillctl.cli.output import Span
from skillctl.cli.session import Session
from skillctl.operations import list as operation


def list_(
    session: Session,
    archived: Archived = False,
    tokens: Annotated[
        bool,
        typer.Option(
            "--tokens", help="Estimate each skill's tokens: in every prompt, and when used."
        ),
    ] = False,
) -> None:
    """List your skills.

    Skills from the folders in SKILLS_PATH are listed too, unless the store has one of that name.

    Examples:
        skillctl list
        skillctl list --tokens
        skillctl list --archived
    """
    out, store = session.out, session.store

    def render(result: operation.Listing) -> None:
        skills = result.skills
        heading: list[list[Span]] = [[("", ""), ("always", "dim"), ("when used", "dim"), ""]]
        has_heading = tokens and skills and skills[0].layer is None
        out.table((heading if has_heading else []) + list(map(_row, skills)))
        if tokens:
            standing = sum(each.tokens.standing for each in skills if each.tokens)
            out.line(
                (
                    f"About {standing:,} tokens go into every prompt, for names and descriptions",
                    "dim",
                )
            )
        for problem in result._problems:
            out.warn("skipped", f"{short_path(problem.path)}: {problem.message}. {problem.hint}")
        if not skills and not result.problems:
            scope = store.whitelist.scope
            out.note(f"No {'archived ' * archived}skills in {short_path(store.root)}{scope}.")
            if not archived and not scope and result._awaits_sync:
                out.hint("Run `skillctl sync` to restore the skills in the lock.")
            elif not archived and not scope:
                out.hint("Try `skillctl install github:anthropics/skills`.")

    session.present(operation.list_(store, archived=archived, tokens=tokens), render)


def _row(skill: operation.ListedSkill) -> list[Span]:
    cells: list[Span] = [(skill.id or skill.name, "bold" if skill.enabled else "dim")]
    if skill.tokens:
        cells += [f"{skill.tokens.standing:,}", f"{skill.tokens.loaded:,}"]
    else:
        cells.append((skill.version or "", "dim"))
    if skill.layer:
        hidden = ", ".join(short_path(os.path.dirname(each)) for each in skill.overrides)
        cells.append(
            (short_path(skill.layer) + (f" (overrides {hidden})" if hidden else ""), "cyan")
        )
    return [
        *cells,
        skill.description if skill.enabled else (f"(disabled) {skill.description}", "dim"),
    ]
