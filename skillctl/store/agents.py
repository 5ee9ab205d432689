"""Where each coding agent looks for skills. The rows are in agents.tsv."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.names import did_you_mean, fold

_NICKNAMES = {"claude": "claude-code", "gemini": "gemini-cli", "copilot": "github-copilot"}


class Agent(NamedTuple):
    id: str
    name: str
    project_dir: str
    # Empty for an agent that has no per-user folder.
    global_dir: str
    # The variable that, when set, replaces the first folder of `global_dir`.
    home_variable: str

    @property
    def global_folder(self) -> Path | None:
        if not self.global_dir:
            return None
        _, first, *rest = self.global_dir.split("/")
        moved = os.environ.get(self.home_variable) if self.home_variable else None
        home = os.path.abspath(os.path.expanduser(moved or f"~/{first}"))
        return Path(os.path.join(home, *rest))


# Not an agent, but a folder that `migrate` must keep serving: `openskills --universal` uses it.
OPENSKILLS = Agent("openskills", "OpenSkills", ".agent/skills", "~/.agent/skills", "")


@cache
def known_agents() -> dict[str, Agent]:
    rows = Path(__file__).with_name("agents.tsv").read_text(encoding="utf-8").splitlines()[1:]
    agents = (Agent(*[*row.split("\t"), "", ""][:5]) for row in rows)
    return {agent.id: agent for agent in agents}


def find_agent(typed: str) -> Agent:
    agent = known_agents().get(_NICKNAMES.get(fold(typed), fold(typed)))
    if agent is None:
        hint = did_you_mean(typed, known_agents(), "`skillctl agents` lists them.")
        raise SkillError("unknown-agent", f"there is no agent called '{typed}'", hint)
    return agent
