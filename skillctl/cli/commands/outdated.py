from functools import partial

from skillctl.base.hints import command
from skillctl.base.report import count, some
from skillctl.cli.options import Check, NamesOrAll
from skillctl.cli.output import Output, Span
from skillctl.cli.render import change_text, mention_new_skills
from skillctl.cli.session import Session
from skillctl.operations import outdated as operation

_MOST_HINTS = 3


def outdated(session: Session, names: NamesOrAll = None, check: Check = False) -> None:
    """Show which skills have a newer version in their source.

    A skill is outdated only when its own files changed. One that is pinned to a tag or a commit
    never is, but newer tags are mentioned. So are skills that were renamed or deprecated.

    Examples:
        skillctl outdated
        skillctl outdated --check
    """
    result = operation.outdated(session.store, names or (), check=check)
    session.present(result, partial(_render, session.out))
    if not result.skills:
        session.hint_at_global_store()


def _render(out: Output, result: operation.Outdated) -> None:
    notable = [s for s in result.skills if s.state in ("outdated", "gone") or s.newer_tags]
    retired = {each.name for each in result.retired}
    rows: list[list[Span]] = []
    for each in notable:
        state = "retired" if each.name in retired else each.state
        if each.renamed_to and state == "gone":
            state = "renamed"
        style = "yellow" if state in ("outdated", "retired", "renamed") else "dim"
        rows.append([(each.name, "bold"), (state, style), _detail(each)])
    for new in result.new:
        if new.followed:
            rows.append([(new.name, "bold"), ("new", "yellow"), f"in {new.source}"])
    out.table(rows, heading=("Skill", "State", "Version"))
    if not rows and not result.failed:
        out.line(f"Up to date: {count(len(result.skills), 'skill')}")
    for each in result.skills:
        if each.deprecated:
            out.wrapped(f"{each.name} is {each.deprecated}", style="yellow")
    mention_new_skills(out, result.new)
    for name, way in result.ways.items():
        out.hint(f"{name} was renamed: {way}.")
    renamed = {each.name for each in notable if each.renamed_to}
    if renamed - retired - result.ways.keys() or any(each.state == "outdated" for each in notable):
        out.hint(f"{command('update')} takes the new versions, and keeps your edits.")
    for newer in result.newer_tags[:_MOST_HINTS]:
        out.hint(f"A newer tag is taken only if you ask, as in {newer.command}.")


def _detail(skill: operation.UpstreamStatus) -> str:
    locked, latest = skill.entries
    if skill.renamed_to:
        return f"now {skill.renamed_to}" + (" (inferred)" if skill.is_guess else "")
    if skill.state == "gone":
        return f"no longer in {latest.source}"
    newer = f"newer: {some(skill.newer_tags[::-1], 2)}" if skill.newer_tags else ""
    now = change_text(locked, latest) if skill.state == "outdated" else latest.ref
    if skill.state == "outdated" and locked == latest:
        now = "your edits are to an earlier version than the lock's"
    return "; ".join(filter(None, (now, newer)))
