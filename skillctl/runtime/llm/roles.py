"""Handing a task to a skill, as a role with its own backend, prompt and tools."""

from collections.abc import Callable
from dataclasses import replace

from skillctl.base import report
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import StrPath
from skillctl.base.results import Result
from skillctl.formats.invisible import visible
from skillctl.formats.model import Fields
from skillctl.runtime.library.library import Library
from skillctl.runtime.llm.backends import Backend
from skillctl.runtime.llm.chat import Chat
from skillctl.runtime.llm.governor import Governor
from skillctl.runtime.llm.loop import Turn
from skillctl.runtime.manager import SkillsManager, library_of, manager_of
from skillctl.runtime.tools.registry import SkillRegistry
from skillctl.store.files import body_of
from skillctl.store.store import Store


@os_errors()
def dispatch(
    name: str | None,
    task: str,
    *,
    manager: SkillsManager | None = None,
    governor: Governor | None = None,
    on_text: Callable[[str], object] | None = None,
) -> str:
    """Have the skill `name`, or with None the best one for the task, answer it.

    The governor lends its rules, budget and interceptors, and its backend is the fallback. Its
    own backend and history are left as they are.
    """
    manager = manager or (governor and governor._manager) or SkillsManager()
    library = library_of(manager)
    name = best_role(library, task) if name is None else name
    skill, body = library.layers.with_skill(name, lambda _, found: (found, body_of(found)))
    governor = governor or Governor(manager=manager)
    fields = {key.lower(): value for key, value in skill.header.fields.items()}
    tools = _listed_tools(fields)
    for tool in tools or ():
        if governor.why_hidden(tool) == "not registered":
            report.warn(
                "tool-problem",
                f"{skill.name} lists the tool {tool}, which nobody registered; it runs without",
            )
    chat = Chat([_own_backend(fields, governor.backend), governor.backend])
    prompt = visible(str(fields.get("role_prompt") or body))
    reply = governor._take(Turn(skill.name, prompt, task, (), chat, tools, on_text))
    return reply.context.response or ""


def best_role(library: Library, task: str) -> str:
    matches = library.route_for_model(task, 1)
    if not matches:
        raise SkillError(
            "not-found", "no skill matches that task", "Name the skill, or use other words."
        )
    return matches[0].name


def _listed_tools(fields: Fields) -> list[str] | None:
    """List a role's tools. None, for a role without the key, means all."""
    if "tools" not in fields:
        return None
    listed = fields["tools"]
    names = listed.replace(",", " ").split() if isinstance(listed, str) else listed
    return [str(name) for name in names] if isinstance(names, list | dict) else []


def _own_backend(fields: Fields, current: Backend) -> Backend:
    """Give the backend and model that a role's header asks for, or else the current ones."""
    name, model = (str(fields.get(key) or "").strip() for key in ("backend", "model"))
    if not name:
        # Without a backend, `model` may be another product's word, such as Claude Code's "opus".
        is_meant = "role_prompt" in fields or not current.model
        return replace(current, model=model) if model and is_meant else current
    if name.lower() == current.name.lower():
        return replace(current, model=model or current.model)
    return Backend(name, model)


class Answered(Result):
    skill: str
    answer: str


def ask(
    store: Store,
    name: str | None,
    task: str,
    *,
    backend: str | None = None,
    model: str | None = None,
    scene: StrPath | None = None,
    budget: float | None = None,
    on_text: Callable[[str], object] | None = None,
    _on_chosen: Callable[[str], object] = lambda _: None,
) -> Answered:
    """Have the skill `name`, or with None the best one for the task, answer it."""
    with manager_of(store) as manager:
        if name is None:
            _on_chosen(name := best_role(library_of(manager), task))
        governor = Governor(
            SkillRegistry(),
            scene=scene,
            budget=budget,
            manager=manager,
            backend=backend,
            model=model,
        )
        return Answered(skill=name, answer=dispatch(name, task, governor=governor, on_text=on_text))
