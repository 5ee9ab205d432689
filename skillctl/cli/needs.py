"""Unmet needs in a few lines, however many skills have them."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from skillctl.base.report import count, some
from skillctl.cli.output import Output
from skillctl.cli.session import Session

if TYPE_CHECKING:
    from skillctl.engine.install.dependencies import InstalledSkill
    from skillctl.engine.needs.status import NeedStatus

_LABELS = {
    "skill": "skills",
    "file": "files",
    "program": "programs",
    "system": "system",
    "variable": "variables",
    "python": "Python",
}
_ROOM = 62
_MOST_COMMANDS = 3


def kind_of(status: "NeedStatus") -> str:
    return "system" if status._need.basis == "system" else status.kind


def render_arrival(out: Output, skill: "InstalledSkill") -> None:
    why = f" (for {some(list(skill.required_by), 1)})" if skill.required_by else ""
    why += f" (follows {skill.origin})" if skill.origin else ""
    out.line((" +", "green"), f" {skill.name}", (why, "dim"))


def sum_up(session: Session, unmet: Sequence["NeedStatus"], way_to_bundle: str) -> None:
    out = session.out
    required = [each for each in unmet if each.required]
    if required:
        out.note(("Still needed:", "yellow"))
    for kind, label in _LABELS.items():
        if names := [each.name for each in required if kind_of(each) == kind]:
            out.note(f"  {label:<10}", _commonest(names))
    if related := [each.name for each in unmet if each.kind == "skill" and not each.required]:
        out.note((f"Optional skills: {_commonest(related)}", "dim"))
    elsewhere = [each.hint for each in required if each.kind == "skill" and each._need.spelling]
    for hint in list(dict.fromkeys(elsewhere))[:_MOST_COMMANDS]:
        out.hint(hint)
    if paths := {each._need.target for each in unmet if each._can_bundle}:
        out.hint(f"To copy in {count(len(paths), 'outside file')}, {way_to_bundle}.")
    if required and not out.dry_run:
        skills = {each.skill for each in required}
        command = session.store.command("deps", *(skills if len(skills) == 1 else ()))
        out.hint(f"{command} says what to do.")


def _commonest(names: list[str]) -> str:
    """Join as many names as fit on a line, the most needed first."""
    ordered = [name for name, _ in Counter(names).most_common()]
    fitting = (n for n in range(min(len(ordered), 12), 1, -1) if len(some(ordered, n)) <= _ROOM)
    return some(ordered, next(fitting, 1))
