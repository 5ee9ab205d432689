from typing import Annotated

import typer

from skillctl.cli.describe import named
from skillctl.cli.options import DryRun, Names
from skillctl.cli.session import Session, wrong_usage
from skillctl.engine import trust as records
from skillctl.store.lookup import find_skill


def trust(
    session: Session,
    names: Names,
    always: Annotated[
        bool, typer.Option("--always", help="Keep trusting it through edits; for its author.")
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the trust.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Allow a skill's tools.py and mcp.json to run.

    They run with all your rights. Trust is yours alone, covers the files as they are now, and
    lapses when they change or code is added.

    Examples:
        skillctl audit word-count && skillctl trust word-count
        skillctl trust word-count --revoke
    """
    out, layers = session.out, session.layers
    if always and revoke:
        raise wrong_usage("--always and --revoke exclude each other", "Give one of them.")
    if revoke:
        found = [find_skill(layers.holder_of(name), name) for name in names]
        out.data(revoked=named(each.name for each in found))
        for each in found:
            if not dry_run:
                records.revoke(str(each.folder))
            out.did("Revoked", "revoke", f"the trust in {each.name}")
        return
    skills = [
        layers.with_skill(name, lambda *found: (*found, records.evidence_of(*found)))
        for name in names
    ]
    out.data(trusted=[{"name": skill.name, "always": always} for _, skill, _ in skills])
    for store, skill, evidence in skills:
        if not dry_run:
            records.grant(store, skill, evidence, always=always)
        files = " and ".join(records.brings_tools(skill)) or "it has no tools yet"
        out.did(
            "Trusted", "trust", f"{skill.name} ({files}){'' if always else ', until it changes'}"
        )
