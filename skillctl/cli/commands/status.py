from typing import Annotated

import typer

from skillctl.cli.describe import origin_text
from skillctl.cli.options import Check, NamesOrAll
from skillctl.cli.session import CHECK_FAILED, Session
from skillctl.cli.terminal import short_path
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
    """Compare the store with the lock.

    A skill is clean, modified, stale (untouched, but not the locked version), missing, or local
    (no lock entry). --check fails on modified, stale and missing.

    Examples:
        skillctl status
        skillctl status --check --allow-modified
    """
    out = session.out
    skills = operation.status(session.store, names or ())
    out.data(skills=[{"name": each.name, "state": each.state} for each in skills])
    out.table(
        [
            [
                (s.name, "bold"),
                (s.state, _STYLES[s.state]),
                (origin_text(s.entry) if s.entry else "", "dim"),
            ]
            for s in skills
        ]
    )
    states = {each.state for each in skills}
    if not out.as_json:
        if not skills:
            out.note(f"No skills in {short_path(session.store.root)}.")
        if states & {"stale", "missing"}:
            out.hint("`skillctl sync` restores what is stale or missing.")
    if check and states - {"clean", "local", "modified" if allow_modified else ""}:
        session.status = CHECK_FAILED
