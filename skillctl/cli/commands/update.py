from functools import partial
from typing import Annotated

import typer

from skillctl.base.report import count
from skillctl.cli.describe import change_text
from skillctl.cli.needs import render_arrival, sum_up
from skillctl.cli.options import DryRun, FailOn, NamesOrAll, NoDeps, To, Yes
from skillctl.cli.session import Session
from skillctl.operations import update as operation


def update(
    session: Session,
    names: NamesOrAll = None,
    to: To = None,
    ours: Annotated[bool, typer.Option("--ours", help="In a conflict, keep your side.")] = False,
    theirs: Annotated[
        bool, typer.Option("--theirs", help="In a conflict, take upstream's.")
    ] = False,
    markers: Annotated[
        bool, typer.Option("--markers", help="In a conflict, write both sides.")
    ] = False,
    no_deps: NoDeps = False,
    fail_on: FailOn = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Update skills, and keep your edits.

    Upstream's changes are merged with yours. A skill with a conflict stays exactly as it was,
    the others go on, and the exit status is 1.

    Examples:
        skillctl update
        skillctl update pdf --to v2.0
        skillctl update pdf --theirs
    """
    result = operation.update(
        session.store,
        names or (),
        to=to,
        ours=ours,
        theirs=theirs,
        markers=markers,
        no_deps=no_deps,
        fail_on=fail_on,
        dry_run=dry_run,
    )
    session.present(result, partial(_render, session, markers))


def _render(session: Session, markers: bool, result: operation.Updated) -> None:
    out = session.out
    for each in result.updated:
        notes = [change_text(*each._entries), "your edits kept" * each.kept_edits]
        detail = "; ".join(filter(None, notes))
        out.did("Updated", "update", f"{each.name} ({detail})" if detail else each.name)
        if each.conflicts and markers:
            out.hint(f"Edit the markers out of {each.name} before an agent reads them.")
    if result.installed:
        out.did("Installed", "install", count(len(result.installed), "skill"))
    for brought in result.installed:
        render_arrival(out, brought)
    for skill in result.unchanged:
        if skill._newer:
            ref, newest = skill._newer
            out.line((f"{skill.name} stays at {ref}; --to {newest} takes the newest tag", "dim"))
    if result.unchanged or not (result.updated or result.gone or result.error):
        out.line(f"Up to date: {count(len(result.unchanged), 'skill')}")
    sum_up(session, result.needs, "install it again with --bundle")
