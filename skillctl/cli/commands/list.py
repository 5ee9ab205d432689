import os

from skillctl.base.hints import command
from skillctl.base.names import top_of
from skillctl.base.report import count, short_path, some
from skillctl.cli.options import ARCHIVED, agent_option
from skillctl.cli.output import Output, Span
from skillctl.cli.parameters import flag, takes
from skillctl.cli.session import Session
from skillctl.operations import list as operation

STATE_STYLES = {
    "offered": "green",
    "manual": "cyan",
    "shadowed": "yellow",
    "refused": "red",
    "absent": "yellow",
}


@takes(
    ARCHIVED,
    flag("--tokens", "Estimate each skill's tokens: in every prompt, and when used."),
    agent_option("List all that this agent finds here, and what it makes of each."),
)
def list_(session: Session, archived: bool, tokens: bool, agent: str | None) -> None:
    """List your skills.

    If the variable SKILLS_PATH names more folders, their skills are listed too.

    Examples:
        skillctl list
        skillctl list --agent claude-code
        skillctl list --tokens
        skillctl list --archived
    """
    out, store = session.out, session.store
    result = operation.list_(store, archived=archived, tokens=tokens, agent=agent)
    if not session.shows(result):
        return
    if agent is not None:
        _render_found(out, agent, result)
    else:
        skills = _costliest_first(out, result.skills)
        heading = []
        if tokens:
            layer = ["Folder"] if any(each.layer for each in skills) else []
            heading = ["Skill", "Tokens always", "When used", *layer, "Description"]
        shows_extras = out.is_terminal and not archived
        edited = operation.edited_skills(store) if shows_extras and skills else set()
        entries = {} if archived else operation.locked_entries(store)
        tags = {name: entry.tag for name, entry in entries.items()}
        out.table(
            [_row(e, e.name in edited, tags.get(top_of(e.name))) for e in skills], heading=heading
        )
        if tokens:
            standing = sum(each.tokens.standing for each in skills if each.tokens)
            total = f"About {standing:,} tokens go into every prompt, for names and descriptions"
            out.line((total, "dim"))
        for problem in result.unreadable:
            out.warn("skipped", f"{short_path(problem.path)}: {problem.message}. {problem.hint}")
        if not skills and not result.problems:
            scope = store.whitelist.scope
            what = "archived skills" if archived else "skills"
            out.note(f"No {what} in {short_path(store.root)}{scope}.")
            if not archived and not scope:
                _suggest_a_start(session, result)
        elif shows_extras:
            hint_at_others(out, operation.other_counts(store))


def _costliest_first(
    out: Output, skills: list[operation.ListedSkill]
) -> list[operation.ListedSkill]:
    if not out.is_terminal:
        return skills
    return sorted(skills, key=lambda each: -each.tokens.standing if each.tokens else 0)


def _where(skill: operation.AgentSkillItem) -> str:
    if skill.builtin:
        return "built in"
    where = f"plugin {skill.plugin}" if skill.plugin else short_path(os.path.dirname(skill.path))
    return where if skill.managed else f"{where}, not managed"


def _render_found(out: Output, agent: str, result: operation.Listing) -> None:
    listed = _costliest_first(out, result.skills)
    skills = [each for each in listed if isinstance(each, operation.AgentSkillItem)]
    # Those that need a look come last, next to the prompt.
    skills.sort(key=lambda each: list(STATE_STYLES).index(each.state))
    rows: list[list[Span]] = []
    for each in skills:
        standing = f"{each.tokens.standing:,}" if each.tokens else ""
        rows.append(
            [(each.name, "bold"), (each.state, STATE_STYLES[each.state]), standing, _where(each)]
        )
        if not out.is_terminal:
            rows[-1].append(each.reason)
    out.table(rows, heading=("Skill", "State", "Tokens always", "Folder"))
    by_reason: dict[str, list[str]] = {}
    for each in skills:
        if each.reason and out.is_terminal:
            by_reason.setdefault(each.reason, []).append(each.name)
    if by_reason:
        out.line()
    for reason, names in by_reason.items():
        out.wrapped(f"{some(names, 3)}: {reason}")
    if all(each.builtin for each in skills):
        out.note(f"{agent} finds no skills here{', other than its own' if skills else ''}.")
        out.hint(f"{command('link', agent)} gives it the store's.")
    elif troubled := [each.name for each in skills if each.state in ("shadowed", "refused")]:
        out.hint(f"{command('doctor', troubled[0])} says more about one skill.")


def hint_at_others(out: Output, counts: dict[str, int]) -> None:
    if counts:
        more = count(sum(counts.values()), "other skill")
        agent = max(counts, key=lambda agent: counts[agent])
        out.hint(f"Agents find {more}: {command('list', agent=agent)}")


def _suggest_a_start(session: Session, result: operation.Listing) -> None:
    out = session.out
    if result.awaits_sync:
        out.hint(f"Run {command('sync')} to restore the skills in the lock.")
        return
    if result.agents_have_skills:
        out.hint(f"Your agents' folders have skills; {command('migrate')} adopts them.")
    hint_at_others(out, operation.other_counts(session.store))
    out.hint(f"Look for one, as in {command('find', 'spreadsheets')}.")


def _row(skill: operation.ListedSkill, is_edited: bool, tag: str | None) -> list[Span]:
    cells: list[Span] = [(skill.id or skill.name, "bold" if skill.enabled else "dim")]
    if skill.tokens:
        cells += [f"{skill.tokens.standing:,}", f"{skill.tokens.loaded:,}"]
    else:
        says_more = skill.version and not (tag or "").endswith(skill.version)
        cells.append((", ".join(filter(None, (tag, skill.version if says_more else ""))), "dim"))
    if skill.layer:
        hidden = ", ".join(short_path(os.path.dirname(each)) for each in skill.overrides)
        overrides = f" (overrides {hidden})" if hidden else ""
        cells.append((short_path(skill.layer) + overrides, "cyan"))
    marks = []
    if is_edited:
        marks.append("edited")
    if not skill.enabled:
        marks.append(f"revoked: {skill.revoked}" if skill.revoked else "disabled")
    if skill.deprecated:
        marks.append(skill.deprecated)
    about = f"({', '.join(marks)}) {skill.description}" if marks else skill.description
    return [*cells, (about, "" if skill.enabled else "dim")]
