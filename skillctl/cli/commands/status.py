from collections import defaultdict
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillctl.base.hints import command
from skillctl.base.report import short_path
from skillctl.cli.options import CHECK, NAMES_OR_ALL, RECURSIVE
from skillctl.cli.output import Span
from skillctl.cli.parameters import flag, option, takes
from skillctl.cli.render import change_text, origin_text, render_diffs
from skillctl.cli.session import Session

if TYPE_CHECKING:
    from skillctl.operations.status import SkillStatus, Status

_STYLES = {"clean": "green", "modified": "yellow", "stale": "red", "missing": "red", "local": "dim"}


@takes(
    NAMES_OR_ALL, CHECK, flag("--allow-modified", "With --check, accept edited skills."), RECURSIVE
)
def status(session: Session, names: list[str], check: bool, **flags: Any) -> None:
    """Show which skills differ from the lock file.

    Run it to see what you or a pull changed; CI runs `check`, which does more.

    A skill is clean, modified (you edited it), stale (unedited, but not the locked version),
    missing, or local (your own, with no source). --check fails on modified, stale and missing.
    A terminal gets only a count of the others, unless you add -v.

    Examples:
        skillctl status
        skillctl status --recursive --json
        skillctl status --check --allow-modified
    """
    from skillctl.operations import status as operation

    if not check:
        session.warn_of_unused("--allow-modified", "without --check")
    result = operation.status(session.store, names, check=check, **flags)
    session.show_stores(result, partial(_render, session, bool(names)))
    if not (names or check):
        session.mention_global_skills()


def _render(session: Session, are_named: bool, result: "Status") -> None:
    out, skills = session.out, result.skills
    store = session.store.beside(Path(result.path)) if result.path else session.store
    if out.is_terminal and not (are_named or out.verbose):
        skills = list(filter(_needs_attention, skills))
        _count(session, result)
    rows: list[list[Span]] = []
    for each in skills:
        state: str = each.state
        if each.behind:
            state += ", behind"
        if not each.enabled:
            state += ", disabled"
        shown = ("revoked", "red") if each.revoked else (state, _STYLES[each.state])
        origin = origin_text(each.entry) if each.entry else ""
        rows.append([(each.name, "bold"), shown, (origin, "dim")])
    out.table(rows, heading=("Skill", "State", "Source"))
    if not (result.skills or result.error):
        out.note(f"No skills in {short_path(store.root)}.")
    for each in result.skills:
        if each.revoked:
            from skillctl.store.revoked import consequence

            out.wrapped(
                f"{each.name} is revoked ({consequence(store)}): {each.revoked}",
                style="red",
            )
    if any(each.behind for each in result.skills):
        out.hint(f"{command('update')} merges the lock's version into what is behind.")
    if any(each.state in ("stale", "missing") for each in result.skills):
        out.hint(f"{command('sync')} restores what is stale or missing.")


def _needs_attention(skill: "SkillStatus") -> bool:
    return skill.state not in ("clean", "local") or skill.revoked is not None


def _count(session: Session, result: "Status") -> None:
    """Count the skills that need no attention, by each version of each source, or each branch."""
    kinds: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in filterfalse(_needs_attention, result.skills):
        origin = origin_text(each.entry, commit=False) if each.entry else ""
        kinds[each.state if each.enabled else f"{each.state}, disabled", origin].append(each.name)
    session.out.table(
        [
            [session.count_skills(names, result.path), (state, "dim"), (origin, "dim")]
            for (state, origin), names in kinds.items()
        ]
    )


@takes(
    NAMES_OR_ALL,
    flag("--upstream", "Instead, show what an update would bring."),
    option("--to REF", "Show what this branch, tag or commit would bring."),
    option("--from GIT_REF", "Show what changed since this commit of the project."),
    flag("--patch", "Print your edits for `git apply` in the source."),
)
def diff(session: Session, upstream: bool, to: str | None, from_: str | None, **flags: Any) -> None:
    """Show your edits, or what an update would bring.

    Examples:
        skillctl diff pdf
        skillctl diff pdf --upstream
        skillctl diff pdf --to v2.0
        skillctl diff --from main
        skillctl diff pdf --patch
    """
    from skillctl.operations import diff as operation

    result = operation.diff(session.store, upstream=upstream, to=to, from_=from_, **flags)
    if session.shows(result):
        if not result.files:
            if from_:
                session.out.note(f"No skill has changed since {from_}.")
            elif upstream or to:
                session.out.note("An update would change nothing.")
            else:
                session.out.note("No local edits.")
        for name in dict.fromkeys(each.skill for each in result.files):
            old, new = result.entries.get(name, (None, None))
            if new and (new.tag or (old and old.tag)):
                session.out.note((f"{name}: {change_text(old, new) or f'at {new.tag}'}", "dim"))
        if not result.patch:
            render_diffs(session.out, result.files)
        elif session.out.is_terminal:
            session.out.text(result.patch)
        else:
            session.out.raw(result.patch.encode(errors="surrogateescape"))
