from typing import Annotated, Any

import typer

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.cli.describe import change_text, named, report_failures
from skillctl.cli.options import DryRun, FailOn, NamesOrAll, To, Yes
from skillctl.cli.output import Output
from skillctl.cli.session import Session, wrong_usage
from skillctl.engine.trust import lapses_on_change
from skillctl.merging.text import Strategy
from skillctl.operations import update as updating
from skillctl.operations.update import Update, Updated, UpdateOptions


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
    out = session.out
    flags: dict[Strategy, bool] = {"ours": ours, "theirs": theirs, "markers": markers}
    strategies = [name for name, given in flags.items() if given]
    if len(strategies) > 1:
        raise wrong_usage("--ours, --theirs and --markers exclude each other", "Give one of them.")
    options = UpdateOptions(to, next(iter(strategies), None), dry_run, fail_on)
    result = updating.update(session.store, names or (), options)
    out.data(
        updated=[_as_json(each) | {"kept_edits": each.keeps_edits} for each in result.updated],
        conflicted=[_as_json(each) for each in result.conflicted],
        unchanged=named(each.standing.name for each in result.unchanged),
        gone=named(each.standing.name for each in result.gone),
    )
    _render(out, result, options.strategy)
    for each in result.updated:
        if not dry_run and lapses_on_change(str(session.store.root / each.name)):
            out.warn(
                "trust-lapsed",
                f"the trust in {each.name} has lapsed; renew it with `skillctl trust {each.name}`",
            )
    report_failures(out, "could not update", result.failed)
    if result.conflicted:
        stuck = [each.name for each in result.conflicted]
        raise SkillError(
            "conflict",
            f"not updated, because of conflicts: {report.some(stuck)}",
            f"See `skillctl diff {stuck[0]} --upstream`, then add --ours, --theirs or --markers.",
        )


def _as_json(update: Update) -> dict[str, Any]:
    conflicts = [conflict._asdict() for conflict in update.conflicts]
    return {"name": update.name, "commit": update.pin.entry.commit, "conflicts": conflicts}


def _render(out: Output, result: Updated, strategy: Strategy | None) -> None:
    for each in result.updated:
        notes = [change_text(each.upstream.standing.entry, each.pin.entry)]
        notes += ["your edits kept"] if each.keeps_edits else []
        detail = "; ".join(filter(None, notes))
        out.did("Updated", "update", f"{each.name} ({detail})" if detail else each.name)
    for each in result.updated + result.conflicted:
        for path, reason in each.conflicts:
            settled = f"; settled with --{strategy}" if strategy else ""
            out.warn(
                "conflict", f"conflict in {each.name}/{path}: {reason}{settled}".replace("/.:", ":")
            )
        if each.conflicts and strategy == "markers":
            out.hint(f"Edit the markers out of {each.name} before an agent reads them.")
    for skill in result.gone:
        out.warn(
            "gone-upstream",
            f"{skill.standing.name} is no longer in {skill.entry.source}; your copy is kept",
        )
    if missing := [s.standing.name for s in result.unchanged if s.standing.state == "missing"]:
        out.warn(
            "missing",
            f"missing from the store: {report.some(missing)}; `skillctl sync` restores that",
        )
    for skill in result.unchanged:
        if skill.newer_tags:
            name, newest = skill.standing.name, skill.newer_tags[-1]
            out.line(
                (f"{name} stays at {skill.entry.ref}; --to {newest} takes the newest tag", "dim")
            )
    if result.unchanged or not any(vars(result).values()):
        out.line(f"Up to date: {report.count(len(result.unchanged), 'skill')}")
