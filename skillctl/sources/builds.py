"""Choosing among the builds of one skill that a source keeps for different agents."""

import re
from collections.abc import Iterable, Sequence

_SHARED = ".agents/skills"
_AGENTS_FOLDER = re.compile(r"(?:^|/)(\.[\w-]+/(?:[\w-]+/)?skills)/[^/]+$")


def agents_folder(folder: str) -> str | None:
    """Give the agent's folder that directly holds this skill, such as `.claude/skills`."""
    found = _AGENTS_FOLDER.search(folder)
    return found[1] if found else None


def best_build(builds: Sequence[str], agents: Iterable[Sequence[str]]) -> str:
    """Pick the build that all the agents want, else the shared one, else the first.

    Each agent is given as the folders that it reads, its own first.
    """
    fallback = _SHARED if _SHARED in builds else builds[0]
    wanted = {next((each for each in reads if each in builds), None) for reads in agents}
    if _SHARED not in builds:
        # With no build for all, an agent that has none does not spoil another's.
        wanted.discard(None)
    return (wanted.pop() if len(wanted) == 1 else None) or fallback
