"""The <available_skills> block."""

import html
from collections.abc import Callable
from typing import TYPE_CHECKING

from skillctl.base import report
from skillctl.base.results import Record
from skillctl.formats.invisible import visible
from skillctl.formats.tokens import estimate_tokens
from skillctl.store.files import body_of
from skillctl.store.layers import View
from skillctl.store.scan import StoredSkill

if TYPE_CHECKING:
    from skillctl.search.router import Match

_OPENING, _CLOSING = "<available_skills>\n", "</available_skills>"
_MATCHES_WITHOUT_BUDGET = 10


def skill_element(name: str, description: str) -> str:
    name, description = (
        html.escape(" ".join(visible(text).split()), quote=False) for text in (name, description)
    )
    return f"<skill>\n<name>{name}</name>\n<description>{description}</description>\n</skill>\n"


class TokenCost(Record):
    # In every prompt, and once the skill is loaded.
    standing: int
    loaded: int


def token_cost(skill: StoredSkill, is_enabled: bool) -> TokenCost:
    element = skill_element(skill.name, skill.header.description)
    standing = estimate_tokens(element) if skill.header.is_for_models and is_enabled else 0
    return TokenCost(standing=standing, loaded=estimate_tokens(body_of(skill)))


def descriptions_for_model(view: View) -> dict[str, str]:
    """Give the descriptions, by name, of the skills that a model may choose."""
    return {s.name: s.header.description for s in view.skills if s.header.is_for_models}


def chosen_skills(
    view: View, rank: Callable[[str, int], list["Match"]], task: str | None, max_tokens: int | None
) -> dict[str, str]:
    """Choose the skills for a prompt. One that would break the budget makes way for the next."""
    if task is None:
        skills = descriptions_for_model(view)
    else:
        most = _MATCHES_WITHOUT_BUDGET if max_tokens is None else max_tokens // 10
        skills = {each.name: each.description for each in rank(task, most)}
    if max_tokens is None:
        return skills
    chosen = {}
    left = max_tokens - estimate_tokens(_OPENING + _CLOSING)
    for name, description in skills.items():
        if (cost := estimate_tokens(skill_element(name, description))) <= left:
            chosen[name] = description
            left -= cost
    if len(chosen) < len(skills) and (task is None or not chosen):
        report.warn(
            "over-budget",
            f"only {len(chosen):,} of {len(skills):,} skills fit in {max_tokens:,} tokens",
        )
    return chosen


def skills_block(skills: dict[str, str]) -> str:
    elements = "".join(skill_element(*skill) for skill in skills.items())
    return f"{_OPENING}{elements}{_CLOSING}" if skills else ""
