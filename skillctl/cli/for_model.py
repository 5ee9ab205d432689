"""`--for-model`: the skills tool's answers, for an agent that runs commands.

Users let a model run these commands unasked, with any arguments, so none may widen what it gets.
"""

import re

from skillctl.agents.on_demand import OPENING, is_on_demand
from skillctl.base.hints import command
from skillctl.cli.session import Session, wrong_usage
from skillctl.formats.invisible import visible
from skillctl.runtime.library.library import Library
from skillctl.runtime.skills_tool.actions import SkillActions
from skillctl.store.layers import Layers
from skillctl.store.store import Store


def search(session: Session, query: str) -> None:
    library = _library(session)
    # Takes up the headers that the last run read.
    library.layers.recalled_view()
    lines = [SkillActions(library).perform({"action": "search", "query": query})]
    # Of a project's small skill and the per-user one, most agents list only one.
    other = Store.locate(per_user=not session.store.is_global)
    if other.root != session.store.root and is_on_demand(other):
        lines.append(f"[{other.command('search --for-model', 'WORDS')} searches other skills.]")
    _print(session, lines)


def show(session: Session, name: str, file: str | None) -> None:
    library = _library(session)
    path, part = re.split(r":(?=\d+-\d+$)|$", file or "", maxsplit=1)
    call = {"action": "read" if path else "load", "skill_name": name, "path": path, "lines": part}
    lines = [SkillActions(library).perform(call)]
    if not file:
        skill = library.layers.with_skill(name, lambda _, skill: skill)
        lines.insert(0, visible(OPENING.format(name=skill.name, folder=skill.folder)))
    if rest := re.search(r'To go on, ask for lines "([\d-]+)"', lines[-1]):
        lines.append(f"[{command('show --for-model', name, f'{path}:{rest[1]}')} goes on.]")
    _print(session, lines)


def _library(session: Session) -> Library:
    if refused := session.given("--in --tag --semantic --limit --archived --raw --whitelist"):
        raise wrong_usage(f"--for-model does not go with {refused[0]}", "Leave that out.")
    # Or any folder, the archives included, would pass for a store of installed skills.
    if (session.folder or session.per_user) and not is_on_demand(session.store):
        message = "--for-model takes -g or --dir only for a store that is linked with --on-demand"
        raise wrong_usage(message, "Leave that out.")
    return Library(Layers(session.store))


def _print(session: Session, lines: list[str]) -> None:
    session.out.data(text="\n".join(lines))
    session.out.text("\n".join(lines))
