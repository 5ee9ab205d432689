from collections import Counter
from datetime import datetime

from skillctl.base.hints import command
from skillctl.base.report import count, short_path, some
from skillctl.cli.options import NAMES_OR_ALL, agents_option
from skillctl.cli.output import Output, Span
from skillctl.cli.parameters import flag, option, takes
from skillctl.cli.session import Session
from skillctl.operations import usage as operation
from skillctl.store.agents import known_agents


@takes(
    NAMES_OR_ALL,
    option("--since WHEN", "A date, or an age such as 12h, 30d or 4w."),
    agents_option("Read only this agent's records."),
    flag("--unused", "List only the unused skills."),
)
def usage(
    session: Session, names: list[str], since: str | None, agents: list[str], unused: bool
) -> None:
    """Show which skills your agents have used.

    It reads the records of Claude Code, Codex, Gemini CLI, Copilot CLI and OpenCode, and keeps
    nothing of them. With -g, it counts the per-user skills in all projects.

    Examples:
        skillctl usage
        skillctl usage --unused --since 30d
        skillctl usage pdf --agent codex
    """
    out, store = session.out, session.store
    result = operation.usage(store, names, since=since, agents=agents, unused=unused)
    if session.shows(result):
        where = "in any project" if store.is_global else "in this project"
        if not result.records:
            out.wrapped(f"There are no records of an agent's sessions {where}.")
            _render_gaps(out, result)
            return
        heading = ["Skill", "Uses", "Last used", "Tokens", "Agents"]
        # Of the agents' own skills, which may be hundreds, only the used ones get a row.
        skills = [*result.skills, *(each for each in result.others if each.uses)]
        if out.is_terminal:
            skills.sort(key=lambda each: -each.tokens.standing)
        out.table(list(map(_row, skills)), heading=heading)
        if skills:
            out.line(("Tokens are those in every prompt + those when it is used.", "dim"))
        elif not (unused and (result.is_too_early or result.others)):
            out.line("No unused skills" if unused else f"No skills in {short_path(store.root)}")
        read = (f"{_name(each.agent)} back to {_day(each.since)}" for each in result.records)
        out.wrapped(f"From the records of {', '.join(read)}.", style="dim")
        _render_gaps(out, result)
        _render_lists(out, result.records)
        _render_idle_plugins(out, result.others)
        _render_unused(out, result, unused, command("usage --unused", since=since, agent=agents))


def _row(skill: operation.SkillUsage) -> list[Span]:
    last = _day(skill.last_used) if skill.last_used else skill.state
    is_built_in = isinstance(skill, operation.OtherUsage) and skill.builtin
    return [
        (skill.name, "bold" if skill.uses else ""),
        f"{skill.uses:,}",
        (last, "" if skill.uses else "dim"),
        "built in" if is_built_in else f"{skill.tokens.standing:,} + {skill.tokens.loaded:,}",
        ", ".join(skill.agents),
    ]


def _render_gaps(out: Output, result: operation.UsageReport) -> None:
    if result.unrecorded and result.records:
        out.wrapped(f"There are none of {', '.join(map(_name, result.unrecorded))}.", style="dim")
    if result.unreadable:
        agents = ", ".join(map(_name, result.unreadable))
        out.wrapped(f"skillctl cannot read the records of {agents}; uses there are not counted.")


def _render_lists(out: Output, records: list[operation.AgentRecords]) -> None:
    lacking = []
    for each in records:
        if each.has_names_only:
            out.wrapped(f"{_name(each.agent)} showed its model the names, but no description.")
        for what, names in (("", each.unlisted), ("the description of ", each.undescribed)):
            if names and each.listed_at:
                shown = f"The last list that {_name(each.agent)} showed its model"
                out.wrapped(
                    f"{shown}, on {_day(each.listed_at)}, was missing {what}{some(names, 3)}."
                )
                lacking += names
    if lacking:
        out.hint(f"{command('doctor', lacking[0])} says whether that is still so, and why.")


def _render_idle_plugins(out: Output, others: list[operation.OtherUsage]) -> None:
    needed = {each.plugin for each in others if each.state != "unused"}
    tokens = Counter[str]()
    for each in others:
        if each.plugin and each.plugin not in needed:
            tokens[each.plugin] += each.tokens.standing
    if tokens:
        costs = ", ".join(f"{name} ({size:,})" for name, size in tokens.most_common())
        out.wrapped(
            f"No skill of these plugins was used, with their tokens in every prompt: {costs}. "
            "The agent's own commands turn a plugin off, with its hooks and servers."
        )


def _render_unused(
    out: Output, result: operation.UsageReport, is_asked: bool, how_to_list: str
) -> None:
    unused = [each for each in result.skills if each.state == "unused"]
    if result.is_too_early and is_asked:
        out.wrapped("It is too early to say what is unused: the records are less than a day old.")
    if result.too_new and is_asked:
        out.wrapped(
            f"Too new to tell, as they came within the period: {some(result.too_new, 3)}. "
            "--since sets a shorter one."
        )
    if not (tokens := sum(each.tokens.standing for each in unused)):
        return
    cost = f"About {tokens:,} tokens of every prompt go to {count(len(unused), 'unused skill')}"
    if is_asked:
        out.wrapped(f"{cost}. To save them:")
        # Each on one line, so that it can be pasted.
        if result.linked:
            only = ",".join(result.to_keep) or "!*"
            out.line(command("link", *result.linked, on_demand=True, only=only).strip("`"))
            out.wrapped("That keeps them within a model's reach. To hide them instead:")
        out.line(command("disable", *(each.name for each in unused)).strip("`"))
    else:
        out.hint(f"{cost}; see {how_to_list}.")


def _name(agent: str) -> str:
    return known.name if (known := known_agents().get(agent)) else agent


def _day(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().date().isoformat()
