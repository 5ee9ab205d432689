"""Where each coding agent looks for skills. The rows are in agents.tsv."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import SkillError
from skillctl.base.hints import command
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
    # The start of its per-user folders; by default the first folder of its own one.
    home: str = ""
    # Its other folders, for the project or the user, with spaces between.
    also_reads: str = ""
    # "yes" if it takes a SKILL.md inside a skill for one more skill.
    lists_nested: str = ""
    # The per-user folder that an earlier skillctl linked it in.
    formerly: str = ""
    # A per-user folder that is its alone. It is linked there until another agent needs
    # `global_dir`, since with links in both it would find each skill twice.
    alone_dir: str = ""

    @property
    def _own_dir(self) -> str:
        return self.alone_dir or self.global_dir

    @property
    def global_folder(self) -> Path | None:
        return self.per_user(self._own_dir) if self.global_dir else None

    @property
    def project_dirs(self) -> list[str]:
        """List the folders that it reads in a project, the one that is its alone first."""
        return [*self.other_dirs(per_user=False), self.project_dir]

    @property
    def is_moved(self) -> bool:
        """Whether its variable puts its per-user folder somewhere else."""
        return self.global_folder != Path(os.path.abspath(os.path.expanduser(self._own_dir)))

    def other_dirs(self, *, per_user: bool) -> list[str]:
        """List the folders where it may have skills, but where skillctl puts none for it."""
        folders = f"{self.also_reads} {self.formerly}".split()
        return [each for each in folders if each.startswith("~") == per_user]

    def folder_id(self, other_dir: str) -> str:
        """Name one of those folders for a plan or a record, where an agent's id would stand."""
        return f"{self.id}@{other_dir.replace('/', '+')}"

    def per_user(self, folder: str) -> Path:
        """Give the place on this machine of one of its folders that start with `~`."""
        home = self.home or "/".join(self._own_dir.split("/")[:2])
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


def agent_of(folder_id: str) -> str:
    return folder_id.partition("@")[0]


def is_agent(typed: str) -> bool:
    return fold(typed) in _NICKNAMES or fold(typed) in known_agents()


def find_agent(typed: str) -> Agent:
    agent = known_agents().get(_NICKNAMES.get(fold(typed), fold(typed)))
    if agent is None:
        hint = did_you_mean(typed, known_agents(), f"{command('agents')} lists them.")
        raise SkillError("unknown-agent", f"there is no agent called '{typed}'", hint)
    return agent
