"""Estimating whether an agent's list of skills fits the room that it gives that list."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from skillctl.base.report import count, some
from skillctl.formats.model import Header


class Budget(NamedTuple):
    title: str
    # In tokens of four bytes, for the agent's usual model, less what its own skills take.
    tokens: int
    entry: Callable[[str, Header], str]
    # Whether whole skills go when there is no room, or only their descriptions.
    drops_skills: bool


def _for_codex(name: str, header: Header) -> str:
    return f"- {header.name or name}: (file: r1/{name}/SKILL.md)\n"


def _for_claude(name: str, header: Header) -> str:
    text = f"{header.description} {header.fields.get('when_to_use', '')}".strip()
    return f"- {name}: {text[:1536]}\n" if header.is_for_models else ""


BUDGETS = {
    # 2% of a window of 272,000 tokens. Codex 0.177 lists names and paths.
    "codex": Budget("Codex", 5440 - 84, _for_codex, drops_skills=True),
    # 1% of a window of 200,000 tokens.
    "claude-code": Budget("Claude Code", 2000, _for_claude, drops_skills=False),
}


def overrun(agent: str, skills: Mapping[str, Header]) -> str | None:
    """Say by how much these skills exceed an agent's budget, and which cost the most."""
    if (budget := BUDGETS.get(agent)) is None:
        return None
    costs = {n: (len(budget.entry(n, header).encode()) + 3) // 4 for n, header in skills.items()}
    if (total := sum(costs.values())) <= budget.tokens:
        return None
    left, dropped = budget.tokens, 0
    for name in sorted(costs):
        if costs[name] <= left:
            left -= costs[name]
        else:
            dropped += 1
    what = count(dropped, "skill" if budget.drops_skills else "description")
    costliest = [f"{name} ({costs[name]})" for name in sorted(costs, key=lambda n: -costs[n])[:3]]
    return (
        f"{budget.title} has room for about {budget.tokens:,} tokens of skills, and these take "
        f"{total:,}, so it may leave out about {what}. The costliest are {some(costliest)}"
    )
