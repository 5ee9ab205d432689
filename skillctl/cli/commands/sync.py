from typing import Annotated

import typer

from skillctl.base import report
from skillctl.cli.describe import named, report_failures
from skillctl.cli.options import DryRun, Names, Offline
from skillctl.cli.session import Session
from skillctl.operations import sync as syncing


def sync(
    session: Session,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove untouched skills that have left the lock.")
    ] = False,
    offline: Offline = False,
    dry_run: DryRun = False,
) -> None:
    """Make the store match the lock.

    Missing skills are restored, untouched older ones brought forward, and agents' links made.
    Edited and hand-written skills are left as they are, and so is the lock.

    Examples:
        skillctl sync
        skillctl sync --prune --offline
    """
    out = session.out
    result = syncing.sync(session.store, prune=prune, offline=offline, dry_run=dry_run)
    out.data(**{key: named(names) for key, names in vars(result).items() if key != "failed"})
    for verb, would, names in (
        ("Restored", "restore", result.restored),
        ("Updated", "update", result.updated),
        ("Pruned", "prune", result.pruned),
    ):
        if names:
            out.did(verb, would, report.some(names, 20))
    for name in result.modified:
        out.warn(
            "modified",
            f"{name} is modified, so it was left as it is; `skillctl diff {name}` shows how",
        )
    if result.unlocked:
        why = (
            "`skillctl diff NAME` shows their edits"
            if prune
            else "--prune removes the untouched ones"
        )
        out.warn(
            "unlocked", f"no longer in the lock, but kept: {report.some(result.unlocked)} ({why})"
        )
    if not (result.restored or result.updated or result.pruned or result.failed):
        out.line(f"In step with the lock: {report.count(len(result.unchanged), 'skill')}")
    report_failures(out, "could not restore", result.failed)


def revert(
    session: Session, names: Names, offline: Offline = False, dry_run: DryRun = False
) -> None:
    """Drop local edits; undo brings them back.

    Examples:
        skillctl revert pdf
    """
    reverted = syncing.revert(session.store, names, offline=offline, dry_run=dry_run)
    session.out.data(reverted=named(reverted))
    for name in reverted:
        session.out.did("Reverted", "revert", name)
    if not reverted:
        session.out.line("No edits to drop")
