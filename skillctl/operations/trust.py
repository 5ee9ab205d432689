"""trust: allow a skill's tools.py and mcp.json to run."""

from collections.abc import Iterable, Sequence

from skillctl.base.errors import SkillError
from skillctl.base.names import as_list
from skillctl.base.results import Named, Record, Result, internal, named
from skillctl.engine import trust as records
from skillctl.store import lookup
from skillctl.store.layers import Layers
from skillctl.store.store import Store


class TrustedSkill(Record):
    name: str
    always: bool
    # Which of tools.py and mcp.json it has.
    files: list[str] = internal()


class Trusted(Result):
    trusted: Sequence[TrustedSkill] = ()
    revoked: Sequence[Named] = ()


def trust(
    store: Store,
    names: Iterable[str],
    *,
    always: bool = False,
    revoke: bool = False,
    dry_run: bool = False,
) -> Trusted:
    """Trust skills as they are now, or with `always` through edits; or `revoke` that."""
    if always and revoke:
        raise SkillError("usage", "--always and --revoke exclude each other", "Give one of them.")
    layers = Layers(store, with_disabled=True)
    if revoke:
        found = [lookup.find_skill(layers.holder_of(name), name) for name in as_list(names)]
        if not dry_run:
            for each in found:
                records.revoke(str(each.folder))
        return Trusted(revoked=named(each.name for each in found))
    skills = [
        layers.with_skill(name, lambda *found: (*found, records.evidence_of(*found)))
        for name in as_list(names)
    ]
    if not dry_run:
        for holder, skill, evidence in skills:
            records.grant(holder, skill, evidence, always=always)
    return Trusted(
        trusted=[
            TrustedSkill(name=skill.name, always=always, files=records.brings_tools(skill))
            for _, skill, _ in skills
        ]
    )
