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
    # The variable that, when set, replaces `home`.
    home_variable: str
    # The start of its per-user folders; by default the first folder of `global_dir`.
    home: str = ""
    # Its other folders, for the project or the user, with spaces between.
    also_reads: str = ""
    # "yes" if it takes a SKILL.md inside a skill for one more skill.
    lists_nested: str = ""

    @property
    def global_folder(self) -> Path | None:
        return self.per_user(self.global_dir) if self.global_dir else None

    @property
    def project_dirs(self) -> list[str]:
        """List the folders that it reads in a project, the one that is its alone first."""
        return [*(each for each in self.also_reads.split() if each[0] != "~"), self.project_dir]

    def per_user(self, folder: str) -> Path:
        """Give the place on this machine of one of its folders that start with `~`."""
        home = self.home or "/".join(self.global_dir.split("/")[:2])
        moved = os.environ.get(self.home_variable) if self.home_variable else None
        if moved and folder.startswith(f"{home}/"):
            folder = moved + folder.removeprefix(home)
        return Path(os.path.abspath(os.path.expanduser(folder)))


# Not an agent, but a folder that `migrate` must keep serving: `openskills --universal` uses it.
OPENSKILLS = Agent("openskills", "OpenSkills", ".agent/skills", "~/.agent/skills", "")


@cache
def known_agents() -> dict[str, Agent]:
    rows = Path(__file__).with_name("agents.tsv").read_text(encoding="utf-8").splitlines()[1:]
    agents = (Agent(*[*row.split("\t"), "", ""][: len(Agent._fields)]) for row in rows)
    return {agent.id: agent for agent in agents}


def find_agent(typed: str) -> Agent:
    agent = known_agents().get(_NICKNAMES.get(fold(typed), fold(typed)))
    if agent is None:
        hint = did_you_mean(typed, known_agents(), "`skillctl agents` lists them.")
        raise SkillError("unknown-agent", f"there is no agent called '{typed}'", hint)
    return agent
