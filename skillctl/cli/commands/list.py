import os
from typing import Annotated

import typer

from skillctl.base.hints import command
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

    If the variable SKILLS_PATH names more folders, their skills are listed too.

    Examples:
        skillctl list
        skillctl list --tokens
        skillctl list --archived
    """
    out, store = session.out, session.store

    def render(result: operation.Listing) -> None:
        skills = result.skills
        layer = ["Folder"] * any(each.layer for each in skills)
        heading = ["Skill", "Tokens always", "When used", *layer, "Description"] if tokens else []
        out.table(list(map(_row, skills)), heading=heading)
        if tokens:
            standing = sum(each.tokens.standing for each in skills if each.tokens)
            out.line(
                (
                    f"About {standing:,} tokens go into every prompt, for names and descriptions",
                    "dim",
                )
            )
        for problem in result.unreadable:
            out.warn("skipped", f"{short_path(problem.path)}: {problem.message}. {problem.hint}")
        if not skills and not result.problems:
            scope = store.whitelist.scope
            out.note(f"No {'archived ' * archived}skills in {short_path(store.root)}{scope}.")
            if not archived and not scope:
                _suggest_a_start(session, result)

    session.present(operation.list_(store, archived=archived, tokens=tokens), render)


def _suggest_a_start(session: Session, result: operation.Listing) -> None:
    out = session.out
    if result.awaits_sync:
        out.hint(f"Run {command('sync')} to restore the skills in the lock.")
        return
    if result.agents_have_skills:
        out.hint(f"Your agents' folders have skills; {command('migrate')} adopts them.")
    session.hint_at_global_store()
    out.hint(f"Look for one, as in {command('find', 'spreadsheets')}.")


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
