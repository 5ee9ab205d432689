from typing import Annotated

import typer

from skillctl.checks.auditing import is_at_least
from skillctl.cli.describe import render_diffs
from skillctl.cli.findings import Format, choose_format, render_findings
from skillctl.cli.options import DryRun, FailOn, skill_argument
from skillctl.cli.session import CHECK_FAILED, Session
from skillctl.formats.header import SKILL_MD
from skillctl.merging.diff import diff_trees
from skillctl.operations import validate as checking


def validate(
    session: Session,
    targets: Annotated[
        list[str] | None,
        skill_argument("[NAME|PATH]...", "Skills or folders; by default the store."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Judge as the spec's own validator does.")
    ] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="Make the edits that need no decision.")
    ] = False,
    form: Format = "text",
    dry_run: DryRun = False,
) -> None:
    """Check that skills will load in every agent.

    The exit status is 3 if there is an error. A fix never changes what a skill means, and in the
    store it can be undone.

    Examples:
        skillctl validate
        skillctl validate ./my-skill --strict
        skillctl validate pdf --fix --dry-run
    """
    out = session.out
    choose_format(out, form)
    checked, fixes = checking.validate(
        session.store, targets or (), strict=strict, fix=fix, dry_run=dry_run
    )
    if fix and form != "sarif":
        out.data(fixed=[{"name": each.target.name, "path": each.target.path} for each in fixes])
    for each in fixes:
        out.did("Fixed", "fix", each.target.name)
        if dry_run and form == "text":
            render_diffs(
                out, diff_trees(each.target.name, each.before, {SKILL_MD: each.after[SKILL_MD]})
            )
    render_findings(out, checked, form)
    if any(finding.severity == "error" for each in checked for finding in each.findings):
        session.status = CHECK_FAILED


def audit(
    session: Session,
    targets: Annotated[
        list[str] | None,
        skill_argument("[NAME|PATH|SOURCE]...", "What to look at; by default the store."),
    ] = None,
    fail_on: FailOn = "high",
    form: Format = "text",
) -> None:
    """Show what a reviewer would want to see in skills.

    It runs nothing. The rules are heuristics: no finding is no proof that a skill is safe.

    Examples:
        skillctl audit github:obra/superpowers
        skillctl audit --fail-on medium --format sarif
    """
    choose_format(session.out, form)
    checked = checking.audit(session.store, targets or ())
    render_findings(session.out, checked, form)
    if any(is_at_least(f.severity, fail_on or "high") for each in checked for f in each.findings):
        session.status = CHECK_FAILED
