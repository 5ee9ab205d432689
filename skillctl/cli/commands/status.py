from functools import partial
from typing import Annotated

import typer

from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.cli.options import Check, NamesOrAll
from skillctl.cli.output import Span
from skillctl.cli.render import origin_text
from skillctl.cli.session import Session
from skillctl.operations import status as operation

_STYLES = {"clean": "green", "modified": "yellow", "stale": "red", "missing": "red", "local": "dim"}


def status(
    session: Session,
    names: NamesOrAll = None,
    check: Check = False,
    allow_modified: Annotated[
        bool, typer.Option("--allow-modified", help="With --check, accept edited skills.")
    ] = False,
) -> None:
    """Show which skills differ from the lock file.

    Run it to see what you or a pull changed; CI runs `check`, which does more.

    A skill is clean, modified (you edited it), stale (unedited, but not the locked version),
    missing, or local (your own, with no source). --check fails on modified, stale and missing.

    Examples:
        skillctl status
        skillctl status --check --allow-modified
    """
    session.warn_of_unused({"--allow-modified": allow_modified and not check}, "without --check")
    result = operation.status(
        session.store, names or (), check=check, allow_modified=allow_modified
    )
    session.present(result, partial(_render, session))
    if not (names or check):
        session.mention_global_skills()


def _render(session: Session, result: operation.Status) -> None:
    out = session.out
    skills = result.skills
    if out.is_terminal:
        # Those that differ come last, next to the prompt.
        skills = sorted(skills, key=lambda each: each.state not in ("clean", "local"))
    rows: list[list[Span]] = []
    for each in skills:
        state: str = each.state
        if each.behind:
            state += ", behind"
        if not each.enabled:
            state += ", disabled"
        origin = origin_text(each.entry) if each.entry else ""
        rows.append([(each.name, "bold"), (state, _STYLES[each.state]), (origin, "dim")])
    out.table(rows, heading=("Skill", "State", "Source"))
    if not result.skills:
        out.note(f"No skills in {short_path(session.store.root)}.")
    if any(each.behind for each in result.skills):
        out.hint(f"{command('update')} merges the lock's version into what is behind.")
    if any(each.state in ("stale", "missing") for each in result.skills):
        out.hint(f"{command('sync')} restores what is stale or missing.")
